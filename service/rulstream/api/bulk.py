"""Many readings in one request, as JSON or as a table. A bad row costs only itself."""

import asyncio
import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from email.message import Message as Headers

import numpy as np
from starlette.requests import Request
from starlette.responses import Response

from rulstream.api.bodies import SMALL_BODY, read_body
from rulstream.api.bulk_json import parse_rows
from rulstream.api.dated_tables import of_another_period
from rulstream.api.replies import json_reply, problem_reply
from rulstream.api.validation import Validator
from rulstream.errors import Conflict, InvalidInput, TooLarge, Unavailable
from rulstream.fleet.fleet import Fleet
from rulstream.fleet.predictions import describe
from rulstream.lives.events import Event
from rulstream.messages.message import MOST_NOTED, unknown_text
from rulstream.messages.options import MessageOptions
from rulstream.messages.reader import Reader
from rulstream.model.bundle import Manifest
from rulstream.readings import JsonReading, Readings, as_readings
from rulstream.schemas import BulkReply, Prediction, Rejection
from rulstream.tables.hints import Hints, Limits
from rulstream.tables.periods import NOT_FROM_THE_START
from rulstream.tables.sending import TableOverhaul, life_by_life

LIMITS = Limits()
TABLE_TYPES = ("text/csv", "text/tab-separated-values")
# All the bodies in one worker may hold this much. Of them, AT_ONCE small ones and one large one
# are parsed and stored at a time.
WAITING_BYTES = 4 * LIMITS.size
AT_ONCE = 3
LARGE_BODY = LIMITS.size // 8
TURN_SECONDS = 0.005


@dataclass
class Parsed:
    parts: list[Readings] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    """Each reading's place in the request."""
    rejected: list[Rejection] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    overhauls: list[TableOverhaul] = field(default_factory=list)
    events: dict[str, list[Event]] = field(default_factory=dict)
    dated: bool = False
    """Whether the cycles were counted from each engine's first date in the request."""

    def reject(self, index: int, detail: str, status: int = InvalidInput.status) -> None:
        self.rejected.append({"index": index, "status": status, "detail": detail})


class BulkIntake:
    """Bounds the memory and the time that one worker's bulk requests take from the others."""

    def __init__(self, validator: Validator) -> None:
        self._validator = validator
        self._waiting_bytes = 0
        self._small, self._large = asyncio.Semaphore(AT_ONCE), asyncio.Semaphore(1)
        # One thread reads every table, as each thread would keep the memory that it has used.
        self._reader = ThreadPoolExecutor(1, "tables")

    async def post(self, fleet: Fleet, request: Request, hints: Hints, replace: bool) -> BulkReply:
        kind, held = Headers(), 0
        # The time to parse this header grows with the square of its length.
        kind["content-type"] = request.headers.get("content-type", "")[:200]

        def hold(size: int) -> None:
            nonlocal held
            held += size
            self._waiting_bytes += size
            if self._waiting_bytes > WAITING_BYTES:
                raise Unavailable("the service is overloaded: too many bulk requests are waiting")

        try:
            body = await read_body(request, LIMITS.size, hold)
            async with self._large if len(body) > LARGE_BODY else self._small:
                if kind.get_content_type() in TABLE_TYPES:
                    hints = dataclasses.replace(hints, encoding=kind.get_content_charset())
                    reading = self._reader.submit(_from_table, body, fleet.model.manifest, hints)
                    parsed = await asyncio.wrap_future(reading)
                else:
                    parsed = await self._from_json(body, hints)
                return await _store(fleet, parsed, replace)
        finally:
            self._waiting_bytes -= held

    async def _from_json(self, body: bytes, hints: Hints) -> Parsed:
        rows = await parse_rows(body, LIMITS.rows)
        patterns = (hints.tag_pattern,) if hints.tag_pattern else ()
        options = MessageOptions(
            hints.id, hints.cycle, hints.timezone, patterns, (*hints.good,), True
        )
        intake = _JsonRows(self._validator, options, rows)
        while not intake.done:
            # One message can't be read in turns, so a large one is read beside the event loop.
            if len(body) > len(rows) * SMALL_BODY:
                await asyncio.wrap_future(self._reader.submit(intake.take_turn))
            else:
                intake.take_turn()
                if not intake.done:
                    await asyncio.sleep(0)
        if intake.unknown:
            intake.parsed.notices.append(unknown_text(intake.unknown))
        return intake.parsed


class _JsonRows:
    """Rulstream's own readings are validated as they are, and others read as a gateway's."""

    def __init__(self, validator: Validator, options: MessageOptions, rows: list[object]) -> None:
        self._validator, self._reader = validator, Reader(validator.names, options)
        self._rows, self._next = rows, 0
        self.parsed = Parsed()
        self.unknown: dict[str, object] = {}

    @property
    def done(self) -> bool:
        return self._next == len(self._rows)

    def take_turn(self) -> None:
        rows, index, indices = self._rows, self._next, self.parsed.indices
        good: list[JsonReading] = []
        turn_ends = time.perf_counter() + TURN_SECONDS
        while index < len(rows) and time.perf_counter() < turn_ends:
            row, rows[index] = rows[index], None  # freeing them all at once would take long
            try:
                good.append(self._validator.parse_row(row))
                indices.append(index)
            except InvalidInput:
                good += self._from_gateway(row, index)
            index += 1
        self._next = index
        if good:
            self.parsed.parts.append(as_readings(good))

    def _from_gateway(self, sent: object, index: int) -> list[JsonReading]:
        readings, message = self._validator.parse_message(sent, self._reader)
        if message.causes:
            self.parsed.reject(index, message.cause)
        if readings and len(self.unknown) < MOST_NOTED:
            self.unknown |= message.unknown
        self.parsed.indices += [index] * len(readings)
        if len(self.parsed.indices) > LIMITS.rows:
            raise TooLarge(f"readings: over the limit of {LIMITS.rows:,} in one request")
        return readings


def bulk_reply(outcome: BulkReply) -> Response:
    """A sender that reads only the status must not take the loss of every row for a success."""
    rejected = outcome["rejected"]
    if outcome["accepted"] or outcome["duplicates"] or not rejected:
        return json_reply(outcome)
    statuses = {one["status"] for one in rejected}
    status = statuses.pop() if len(statuses) == 1 else InvalidInput.status
    detail = f"every reading was rejected, as `rejected` tells. The first: {rejected[0]['detail']}"
    return problem_reply(status, detail, outcome)


def _from_table(body: bytes, manifest: Manifest, hints: Hints) -> Parsed:
    from rulstream.tables.intake import read_readings  # large, and most services never need it

    found = read_readings(body, manifest, hints, limits=LIMITS)
    parsed = Parsed([found.readings], np.asarray(found.indices).tolist(), notices=found.notices)
    parsed.dated = manifest.timing is None and found.times is not None
    parsed.overhauls, parsed.events = found.overhauls, found.events
    for bad in found.bad:
        parsed.reject(bad.index, bad.detail)
    return parsed


async def _hold_back_other_periods(fleet: Fleet, parsed: Parsed) -> None:
    readings = Readings.join(parsed.parts)
    misfits = await of_another_period(fleet, readings)
    for row in misfits:
        parsed.reject(parsed.indices[row], NOT_FROM_THE_START, Conflict.status)
    fleet.counts.conflict.inc(len(misfits))
    kept = np.delete(np.arange(len(readings)), misfits)
    parsed.parts, parsed.indices = [readings.take(kept)], [parsed.indices[row] for row in kept]


async def _store(fleet: Fleet, parsed: Parsed, replace: bool) -> BulkReply:
    fleet.counts.invalid.inc(len(parsed.rejected))
    if parsed.dated and parsed.indices:
        await _hold_back_other_periods(fleet, parsed)
    reply: BulkReply = {
        "accepted": 0,
        "duplicates": 0,
        "rejected": parsed.rejected,
        "predictions": [],
        "notices": parsed.notices,
    }
    if parsed.indices:
        readings, latest = Readings.join(parsed.parts), dict[str, Prediction]()
        timed = bool(fleet.model.manifest.timing)
        for rows, overhauls in life_by_life(readings, parsed.overhauls, timed):
            if len(rows):
                some = readings if len(rows) == len(readings) else readings.take(rows)
                outcome = await fleet.ingest(some, replace=replace)
                reply["accepted"] += outcome.accepted
                reply["duplicates"] += outcome.duplicates
                latest |= outcome.predictions
                for row, error in outcome.rejected.items():
                    parsed.reject(parsed.indices[rows[row]], str(error), error.status)
            for overhaul in overhauls:
                # An engine whose every row was rejected is left as it was.
                if overhaul.engine_id in latest:
                    reply["notices"].append(await _record(fleet, overhaul, latest))
        for engine_id in parsed.events.keys() & latest.keys():
            for event in parsed.events[engine_id]:
                try:
                    await fleet.add_event(engine_id, event.named())
                except (Conflict, InvalidInput) as error:
                    reply["notices"].append(f"An event of {engine_id!r} was not recorded: {error}")
            (latest[engine_id],) = describe(fleet.engines, await fleet.current_heads([engine_id]))
        reply["predictions"] = list(latest.values())
    reply["rejected"].sort(key=lambda one: one["index"])
    return reply


async def _record(fleet: Fleet, overhaul: TableOverhaul, latest: dict[str, Prediction]) -> str:
    """Record an overhaul that a table marks, and say what became of it."""
    engine_id, at, failed = overhaul
    cycle, seconds = (None, at) if fleet.model.manifest.timing else (int(at), None)
    try:
        closed = await fleet.overhaul(engine_id, failed, cycle, seconds)
    except (Conflict, InvalidInput) as error:
        return f"An overhaul of engine {engine_id!r} was not recorded: {error}"
    (latest[engine_id],) = describe(fleet.engines, await fleet.current_heads([engine_id]))
    return f"The table ends life {closed['life']} of engine {engine_id!r}."
