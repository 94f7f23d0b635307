"""Where lives end, by a table's own flag and life numbers, or by a maintenance log."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.lives.samples import starts_of
from rulstream.lives.timeline import Overhauls
from rulstream.tables.columns.outcomes import Ending
from rulstream.tables.grouping import by_time
from rulstream.tables.rows.records import Records


class Purpose(Enum):
    LEARN = auto()
    """Every life counts, and how it ended must not be in doubt."""
    SCORE = auto()
    SEND = auto()
    """The service will cut the readings into lives, and age them."""


@dataclass(frozen=True)
class Failures:
    ends: Ints
    """The last row before each failed machine ran again, by position."""
    final: Flags
    """Whether no row of the numbered life, or else of the engine, follows that row."""
    stood: Flags
    """For each row, whether it comes between a failure and that end."""


def flagged_failures(records: Records, purpose: Purpose) -> Failures:
    """A life ends at its first marked row, and the next begins at the first unmarked one."""
    stood = np.zeros(len(records), bool)
    if not (records.outcomes >= Ending.FAILED_LIFE).any():
        return Failures(np.zeros(0, np.int64), np.zeros(0, bool), stood)
    lives = records.lives()
    order = by_time(lives, records.times)
    lives, times, outcomes = lives[order], records.times[order], records.outcomes[order]
    said = np.flatnonzero(outcomes >= Ending.RUNNING)
    marked = outcomes[said] >= Ending.FAILED_LIFE
    runs = np.flatnonzero(starts_of(lives[said], marked))
    firsts, nexts = said[runs], np.append(said[runs[1:]], len(order))
    life_starts, life_ends = (lives.searchsorted(lives[firsts], side) for side in ("left", "right"))
    before = firsts - np.maximum(life_starts, np.roll(firsts, 1) * (runs > 0))
    firsts, before, life_ends, nexts = (a[marked[runs]] for a in (firsts, before, life_ends, nexts))
    ends, final = np.minimum(nexts, life_ends) - 1, nexts >= life_ends
    dated = outcomes[firsts] == Ending.FAILED_HERE
    if (doubtful := dated & ~final & (ends - firsts > before)).any():
        first = order[firsts[doubtful.argmax()]]
        doubt = (
            f"{records.place(first)}: from here, column {records.flag_name} marks more rows than "
            "came before, so it may mark whole lives. Number them in a column `life`"
        )
        if purpose is Purpose.LEARN:
            raise InvalidInput(f"{doubt}, or --ignore the column")
        records.notices.append(f"Warning: {doubt}. The column was not used.")
        return Failures(np.zeros(0, np.int64), np.zeros(0, bool), stood)
    for first, end in zip(
        firsts[dated & (ends > firsts)], ends[dated & (ends > firsts)], strict=True
    ):
        stood[order[first : end + 1]] = times[first : end + 1] > times[first]
    return Failures(order[ends], final, stood)


def stood_notices(count: int) -> list[str]:
    notice = f"A life ends at its first failed row, so {count:,} later rows were left out."
    return [notice] if count else []


def joined_overhauls(*parts: Overhauls) -> Overhauls:
    fields = ([one.engines, one.at, one.failed] for one in parts)
    return Overhauls(*map(np.concatenate, zip(*fields, strict=True)))


def some_overhauls(overhauls: Overhauls, wanted: Flags) -> Overhauls:
    return Overhauls(overhauls.engines[wanted], overhauls.at[wanted], overhauls.failed[wanted])
