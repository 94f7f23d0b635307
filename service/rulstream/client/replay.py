"""A table's readings and events into a running service, so that it ends with `predict`'s answer."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from rulstream.arrays import Ints
from rulstream.client import calls
from rulstream.client.batches import empty_reply, send_batches
from rulstream.client.exchange import Exchange, Plan
from rulstream.errors import Conflict, InvalidInput, NotFound
from rulstream.lives.events import Event
from rulstream.readings import timestamp
from rulstream.schemas import BulkReply, Prediction, Rejection
from rulstream.tables.hints import Hints, Source
from rulstream.tables.intake import FileReadings, read_readings
from rulstream.tables.keywords import errors_in_keywords, in_keywords, sources_of, split
from rulstream.tables.periods import NOT_FROM_THE_START, same_period
from rulstream.tables.sending import TableOverhaul, life_by_life
from rulstream.tables.writing import csv_bytes, reading_columns

CELLS_PER_REQUEST = 260_000  # 10,000 turbofan readings


@dataclass
class Replayed:
    reply: BulkReply = field(default_factory=empty_reply)
    """Each of its `rejected` has its index among the table's rows."""
    overhauls: int = 0
    refused_events: list[str] = field(default_factory=list)


def nested_readings(frame: Any) -> list[calls.Reading]:
    """The rows of a table that has each reading's values together, in a column `sensors`."""
    if "sensors" not in list(getattr(frame, "column_names", frame.columns)):
        return []
    rows: list[calls.Reading] = pa.table(frame).to_pylist()
    return rows


def send_frame(
    service: Exchange, frame: object, replace: bool, options: dict[str, Any]
) -> Plan[BulkReply]:
    with errors_in_keywords():
        hints, _ = split(options, own=())
        found = yield from read_for(service, sources_of(frame), hints)
    outcome = yield from replay(service, found, replace)
    return outcome.reply | {"notices": [*map(in_keywords, found.notices), *outcome.refused_events]}


def read_for(service: Exchange, sources: Sequence[Source], hints: Hints) -> Plan[FileReadings]:
    """Sorted by engine and age: a life longer than the window must arrive in order."""
    manifest = yield from calls.manifest(service)
    found = read_readings(sources, manifest, hints, raw=True).accepted(manifest)
    if found.times is None:
        return found
    return found.without((yield from _of_another_period(service, found)))


def replay(
    service: Exchange,
    found: FileReadings,
    replace: bool,
    advance: Callable[[int], object] | None = None,
) -> Plan[Replayed]:
    outcome, timed = Replayed(), bool(found.manifest.timing)
    total, latest = outcome.reply, dict[str, Prediction]()
    total["rejected"] = [
        Rejection(index=bad.index, status=InvalidInput.status, detail=bad.detail)
        for bad in found.bad
    ]
    for rows, overhauls in life_by_life(found.readings, found.overhauls, timed):
        reply = yield from _send(service, found, rows, replace, advance)
        total["accepted"] += reply["accepted"]
        total["duplicates"] += reply["duplicates"]
        for one in reply["rejected"]:
            position = int(rows[one["index"]])
            one["index"] = int(found.indices[position])
            one["detail"] = f"{found.place(position)}: {one['detail']}"
            total["rejected"].append(one)
        latest |= {one["engine_id"]: one for one in reply["predictions"]}
        for overhaul in overhauls:
            yield from _report_overhaul(service, overhaul, timed, outcome)
            latest.pop(overhaul.engine_id, None)
    for engine_id, events in found.events.items():
        for event in events:
            yield from _report_event(service, engine_id, event, outcome)
        with suppress(NotFound):
            latest[engine_id] = yield from calls.rul(service, engine_id)
    total["predictions"] = list(latest.values())
    total["rejected"].sort(key=lambda one: one["index"])
    return outcome


def _report_overhaul(
    service: Exchange, overhaul: TableOverhaul, timed: bool, outcome: Replayed
) -> Plan[None]:
    engine_id, at, failed = overhaul
    cycle, time = (None, timestamp(at)) if timed else (int(at), None)
    try:
        yield from calls.overhaul(service, engine_id, failed=failed, cycle=cycle, time=time)
        outcome.overhauls += 1
    except (Conflict, InvalidInput) as error:
        place = time or f"cycle {cycle}"
        outcome.refused_events.append(f"the overhaul of engine {engine_id!r} at {place}: {error}")


def _report_event(service: Exchange, engine_id: str, event: Event, outcome: Replayed) -> Plan[None]:
    try:
        yield from calls.add_event(
            service,
            engine_id,
            event.kind,
            cycle=event.cycle,
            time=None if event.time is None else timestamp(event.time),
            sensor=event.sensor,
            id=event.named().id,
        )
    except (Conflict, InvalidInput, NotFound) as error:
        outcome.refused_events.append(f"a {event.kind} of engine {engine_id!r}: {error}")


def _send(
    service: Exchange,
    found: FileReadings,
    rows: Ints,
    replace: bool,
    advance: Callable[[int], object] | None,
) -> Plan[BulkReply]:
    size = min(10_000, 1 + CELLS_PER_REQUEST // len(found.manifest.column_names))

    def write(first: int, most: int) -> tuple[bytes, int]:
        some = found.readings.take(rows[first : first + most])
        return csv_bytes(reading_columns(found.manifest, some)), len(some)

    with ThreadPoolExecutor(1) as writer:
        start_writing = lru_cache(2)(lambda first, most: writer.submit(write, first, most))

        def batch(first: int, most: int) -> tuple[bytes, int]:
            wanted = start_writing(first, most)
            start_writing(first + most, most)  # the next body, while the service has this one
            return wanted.result()

        return (yield from send_batches(service, batch, size, "text/csv", replace, advance))


def _of_another_period(service: Exchange, found: FileReadings) -> Plan[dict[int, str]]:
    """A dated table's cycles count from its own first row, so they must not land on a life that
    the service has from another period. These are the readings to hold back, by position."""
    engine_ids, lengths = found.engines()
    cycles = found.readings.cycles
    sensors = found.readings.values[:, len(found.manifest.settings) :]
    stored = set((yield from calls.engine_ids(service)))
    causes: dict[int, str] = {}
    for engine_id, end, length in zip(engine_ids, lengths.cumsum(), lengths, strict=True):
        if engine_id not in stored:
            continue
        rows = np.arange(end - length, end)
        with suppress(NotFound):
            past = (yield from calls.history(service, engine_id))["readings"]
            past_cycles = np.array([one["cycle"] for one in past], np.int64)
            past_sensors = np.array([one["sensors"] for one in past], np.float32)
            if not same_period(past_cycles, past_sensors, cycles[rows], sensors[rows]):
                causes |= dict.fromkeys(rows.tolist(), NOT_FROM_THE_START)
    return causes
