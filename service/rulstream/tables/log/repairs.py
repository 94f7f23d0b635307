"""Maintenance logs as the repairs that end lives, each of them once."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulstream.arrays import Doubles
from rulstream.errors import InvalidInput
from rulstream.lives.events import ABOUT_A_SENSOR
from rulstream.lives.timeline import Overhauls
from rulstream.model.bundle import Manifest
from rulstream.tables.columns.header import Header
from rulstream.tables.hints import SECONDS_IN, Hints, Source
from rulstream.tables.layout.kept import answered, with_kept
from rulstream.tables.log import entries
from rulstream.tables.log.kinds import FAILED, PLANNED, meanings
from rulstream.tables.parsing.formats import blaming, read_table, source_name
from rulstream.tables.parsing.table import listed
from rulstream.tables.questions import Question, option
from rulstream.tables.rows.records import Records, add_event

_COLUMN_OPTIONS = ("log_id", "log_date", "log_kind", "log_where")


class Entry(NamedTuple):
    engine: int
    at: float
    planned: bool
    earliest: float
    words: tuple[str, str]
    place: str
    order: str


@dataclass(frozen=True)
class Log:
    overhauls: Overhauls
    """By engine, a place in the readings' ids, and time. A bare day counts at its last second."""
    earliest: Doubles
    """When each may have happened at the earliest."""
    words: list[tuple[str, str]]
    """As in `Meaning`."""


def read_logs(fleet: Records, hints: Hints, model: Manifest | None) -> Log | None:
    """The fleet gains the logs' notices, layout and events about sensors."""
    if not hints.events:
        return None
    kept = model.layout if model else {}
    found = sorted(one for log in hints.events for one in _entries(log, fleet, hints, kept))
    within = hints.same_repair or kept.get("same_repair") or _usual_window(found, model)
    repairs: list[Entry] = []
    repeats = []
    for one in found:
        last = repairs[-1] if repairs and repairs[-1].engine == one.engine else None
        is_near = last and (
            one.at - last.at <= within * fleet.clock.dated or "" != one.order == last.order
        )
        # A failure soon after a planned overhaul is news, and no second entry of that.
        if last and is_near and (one.planned or not last.planned):
            repeats.append(one.place)
        else:
            repairs.append(one)
    if repeats:
        fleet.notices.append(
            f"Taken for part of the repair just before: {listed(repeats)}. See --same-repair."
        )
    failed = np.array([not one.planned for one in repairs], bool)
    fleet.notices.append(
        f"{failed.sum():,} failures and {(~failed).sum():,} planned overhauls were read."
    )
    engines, at, earliest = (
        np.array([(e.engine, e.at, e.earliest) for e in repairs]).reshape(-1, 3).T
    )
    return Log(
        Overhauls(engines.astype(np.int64), at, failed), earliest, [e.words for e in repairs]
    )


def _usual_window(found: list[Entry], model: Manifest | None) -> float:
    """A tenth of a life, and at most a week."""
    if model and model.timing:
        lives = [model.cap * model.timing.step_seconds]
    else:
        lives = [b.at - a.at for a, b in pairwise(found) if a.engine == b.engine]
    return min(SECONDS_IN["w"], float(np.quantile(lives, 0.75)) / 10) if lives else 0


def _entries(source: Source, fleet: Records, given: Hints, kept: dict[str, Any]) -> list[Entry]:
    """Any bad row stops the reading, as it may hide a repair."""
    table, name = read_table(source, Hints(encoding=given.encoding)), source_name(source)
    with blaming(source):
        if not table.names:
            raise InvalidInput("a log needs a header, such as engine_id,date,type")
        header = Header(table.names)
        if len(given.events) > 1 and not (given.log_id and given.log_id in fleet.engine_ids):
            # An option that names a column is for the logs that have it.
            kept = {**kept, **answered(given, *_COLUMN_OPTIONS)}
            given = replace(given, log_id=None, log_date=None, log_kind=None, log_where={})
        hints = with_kept(given, kept, header)
        fleet.layout |= answered(hints, *_COLUMN_OPTIONS, "log_blank_id", "same_repair")
        fleet.layout |= answered(hints, "event", "component")
        ragged = set(table.faults)
        chosen = entries.chosen_rows(table, header, hints, kept.get("component", ()))
        engines = entries.engines_of(table, header, hints, fleet.engine_ids)
        earliest, at = entries.times_of(table, header, hints, fleet.clock.dated)
        chosen &= engines != entries.UNKNOWN
        chosen &= (engines != entries.BLANK) | (np.isfinite(at) & (hints.log_blank_id != "ignore"))
        chosen = entries.done_rows(table, header, chosen)
        if faulty := sorted(ragged | (set(table.faults) & set(table.rows[chosen].tolist()))):
            raise InvalidInput(table.faults[faulty[0]])
        if undated := table.rows[chosen & np.isnan(at)].tolist():
            table.notices.append(f"Not finished, and so no repair: row {listed(undated)}.")
        chosen &= np.isfinite(at)
        if blank := table.rows[chosen & (engines == entries.BLANK)].tolist():
            raise Question(
                f"row {listed(blank)} names no engine, as where a spreadsheet's cells were merged",
                *(option("log_blank_id", one) for one in ("above", "ignore")),
            )
        table, rows = table.without(~chosen), np.flatnonzero(chosen)
        columns = map(header.take, (["sensor", "tag"], ["order", "work order", "wonum"]))
        sensors, orders = ([""] * len(table) if n is None else table.texts(n) for n in columns)
        found = []
        for n, (kind, words) in enumerate(meanings(table, header, hints, Path(name).name)):
            row, place = rows[n], f"{name}, row {table.rows[n]}"
            if kind in ABOUT_A_SENSOR:
                add_event(fleet, engines[row], kind, sensors[n], earliest[row], None)
            elif kind in (FAILED, PLANNED):
                found.append(
                    Entry(
                        engines[row],
                        at[row],
                        kind == PLANNED,
                        earliest[row],
                        words,
                        place,
                        orders[n],
                    )
                )
    fleet.notices += [f"{name}: {notice}" for notice in table.notices]
    return found
