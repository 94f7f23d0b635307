"""A counter that starts again, so that only the order of the rows parts two lives."""

from dataclasses import replace

import numpy as np

from rulstream.tables.columns.outcomes import Outcome
from rulstream.tables.grouping import changes, groups_of
from rulstream.tables.questions import Question, option
from rulstream.tables.rows.records import Records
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
    begins &= repeats[engines] | np.roll(records.outcomes[order] >= Outcome.FAILED_LIFE, 1)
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
