"""Whether each life ended in a failure, and reasons to doubt that."""

import numpy as np

from rulstream.arrays import Flags
from rulstream.tables.columns.outcomes import FEW_MARKS, Ending
from rulstream.tables.rows.records import Records


def failed_lives(records: Records) -> Flags:
    """For each row in order, whether its life failed. One that no row speaks of is taken to."""
    lives, outcomes = records.lives(), records.outcomes
    unsaid = np.bincount(lives, (np.diff(lives, append=-1) != 0) & (outcomes == Ending.UNSAID)) > 0
    censored = np.bincount(lives, outcomes == Ending.CENSORED) > 0
    marked = np.bincount(lives, outcomes >= Ending.FAILED_LIFE) > 0
    failed: Flags = (marked | (unsaid & ~censored))[lives]
    return failed


def flag_lookalikes(records: Records) -> dict[str, str]:
    """For rows in order: the inputs that look like a failure flag, each with the reason."""
    last, found = np.diff(records.lives(), append=-1) != 0, {}
    for one, values in zip(records.inputs, records.values.T, strict=True):
        if len(np.unique(values[:: 1 + len(values) // 1000])) > FEW_MARKS:
            continue
        kinds, codes = np.unique(values, return_inverse=True)
        marked = codes != np.bincount(codes).argmax()
        stays = not (marked[:-1] & ~marked[1:] & ~last[:-1]).any()
        turns = int((~marked[:-1] & marked[1:] & ~last[:-1]).sum()) * (len(kinds) <= FEW_MARKS)
        if turns and not (marked & ~last).any():
            found[one.name] = "it changes only on the last rows of lives"
        elif stays and turns > 1 and not records.flag_name:
            found[one.name] = "it changes once, towards the end of a life"
    return found


def doubt_of_failures(records: Records) -> str | None:
    """For rows in order: why, with no flag, the lives can't be taken to have all failed."""
    if not records.clock.dated or not len(records):
        return None
    lives = records.lives()
    ends = records.times[np.diff(lives, append=-1) != 0]
    step = np.ptp(records.times[lives == np.bincount(lives).argmax()]) / records.cycles.max()
    if len(ends) > 2 and (together := (ends >= ends.max() - step).sum()) > 0.8 * len(ends):
        return (
            f"{together:,} of {len(ends):,} lives end together, at "
            f"{records.time(int(records.times.argmax()))}, as if the data ends there and they "
            "ran on. Give the maintenance log with --events, or add a column `failed`"
        )
    return None
