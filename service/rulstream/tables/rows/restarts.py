"""A counter that starts again, so that only the order or dates of the rows part two lives."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulstream.arrays import Doubles, Ints
from rulstream.errors import Conflict
from rulstream.lives.jumps import BEYOND_BELIEF_CAPS
from rulstream.lives.placement import CountedLife, CountedReading, Placer
from rulstream.model.bundle import Manifest
from rulstream.tables.columns.outcomes import Ending
from rulstream.tables.grouping import by_time, changes, groups_of
from rulstream.tables.questions import Question, option
from rulstream.tables.rows.records import DATES, UNREPORTED, Records
from rulstream.tables.rows.repeats import disagree


def numbered_at_restarts(records: Records, allowed: bool) -> Records:
    """A restart is a fall to an engine's first cycle or below, with other values than it had."""
    if records.clock.dated or records.life_numbers.any():
        return records
    order = np.argsort(records.engines, kind="stable")
    engines, times = records.engines[order], records.times[order]
    steps, first = changes(engines, times), engines.searchsorted(engines)
    begins = (
        (steps < 0)
        & (times <= times[first])
        & (np.diff(records.file_numbers[order], prepend=0) == 0)
    )
    begins[:-1] &= ~(steps[1:] > -steps[:-1])  # One wrong row is followed by a leap back up.
    begins[begins] = disagree(records.values[order[begins]], records.values[order[first[begins]]])
    if not begins.any() or (steps < 0).sum() > 0.2 * len(steps):
        return records
    # Rows that only came late repeat no cycle, and follow no failure.
    moments = groups_of(engines, np.unique(times, return_inverse=True)[1])
    repeats = np.bincount(engines, np.bincount(moments)[moments] > 1) > 0
    begins &= repeats[engines] | np.roll(records.outcomes[order] >= Ending.FAILED_LIFE, 1)
    if not begins.any():
        return records
    if not allowed:
        row = order[begins.argmax()]
        raise Question(
            f"{records.place(row)}: the count of {records.engine(row)} starts again at "
            f"{records.time(row)}. A new life may begin there, or another engine",
            option("restarts"),
            option("id", "COLUMN"),
        )
    numbers = np.empty(len(order), np.int64)
    numbers[order] = begins.cumsum() - begins.cumsum()[first] + 1
    if records.id_name is not None:
        return replace(records, life_numbers=numbers)
    # With no ids, nothing says that two lives are of one engine.
    lives = groups_of(records.engines, numbers)
    firsts = np.unique(lives, return_index=True)[1]
    engine_ids = [f"{records.engine_ids[records.engines[n]]}-{numbers[n]}" for n in firsts]
    return replace(records, engine_ids=engine_ids, engines=lives)


def numbered_by_dates(records: Records, model: Manifest) -> Records:
    """A counter that falls back by its dates begins a life, as it does in the service."""
    extra = dict(records.extra)
    dates, records = extra.pop(DATES, None), replace(records, extra=extra)
    if dates is None or records.clock.dated or any(records.numbered):
        return records
    lives, rows = records.lives(), np.flatnonzero(records.sound & np.isfinite(dates))
    rows = rows[by_time(lives[rows], dates[rows])]
    falls = changes(lives[rows], records.times[rows]) < 0
    numbers, unreported = np.maximum(records.life_numbers, 1), np.zeros(len(records), bool)
    for life in np.unique(lives[rows][falls]):
        own = rows[slice(*lives[rows].searchsorted([life, life + 1]))]
        for start in _life_starts(records, own, dates, model):
            later = (lives == life) & (dates >= dates[own[start]])
            numbers += later | ((records.engines == records.engines[own[0]]) & (lives > life))
            unreported[later] = records.outcomes[own[start - 1]] < Ending.FAILED_LIFE
    if (numbers <= np.maximum(records.life_numbers, 1)).all():
        return records
    return replace(records.adding(UNREPORTED, unreported), life_numbers=numbers)


def _life_starts(records: Records, rows: Ints, dates: Doubles, model: Manifest) -> list[int]:
    """Places among one engine's rows, which are in order of date."""
    placer, starts = (
        Placer([CountedLife(far=BEYOND_BELIEF_CAPS * model.cap)], 1, False),
        list[int](),
    )
    cycles, times = records.times[rows].tolist(), dates[rows].tolist()
    for n, values in enumerate(records.values[rows]):
        with suppress(Conflict):  # Such a row is named later, as one that clashes.
            placer.place(CountedReading(cycles[n], times[n], hash(values.tobytes()), n), 0)
        if len(placer.lives) > len(starts) + 1:
            starts.append(n)
    return starts
