"""Whether each life ended in a failure, and reasons to doubt that."""

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.tables.columns.outcomes import Outcome, is_named_like_a_flag
from rulstream.tables.parsing.table import quote
from rulstream.tables.rows.records import Records


def failed_lives(records: Records) -> Flags:
    """For each row in order, whether its life failed. One that no row speaks of is taken to."""
    lives, outcomes = records.lives(), records.outcomes
    unsaid = np.bincount(lives, _is_last(lives) & (outcomes == Outcome.UNSAID)) > 0
    censored = np.bincount(lives, outcomes == Outcome.CENSORED) > 0
    marked = np.bincount(lives, outcomes >= Outcome.FAILED_LIFE) > 0
    failed: Flags = (marked | (unsaid & ~censored))[lives]
    return failed


def _is_last(lives: Ints) -> Flags:
    last: Flags = np.diff(lives, append=-1) != 0
    return last


def flag_lookalikes(records: Records) -> dict[str, str]:
    """For rows in order: the columns that look like a failure flag, each with the reason."""
    lives = records.lives()
    last, found = _is_last(lives), {}
    for name, marks in records.marks.items():
        for marked in (marks, ~marks):
            stays = not (marked[:-1] & ~marked[1:] & ~last[:-1]).any()
            turns = int((~marked[:-1] & marked[1:] & ~last[:-1]).sum())
            if turns and not (marked & ~last).any():
                found[name] = "it changes only on the last rows of lives"
            elif stays and turns > 1 and 2 * marked.sum() < len(marked) and not records.flag_name:
                found.setdefault(name, "it changes once, towards the end of a life")
        if is_named_like_a_flag(name) and marks.any() and not records.flag_name:
            found.setdefault(name, "it has such a name, and few values")
    return found


def fixed_marks(records: Records) -> list[str]:
    """For rows in order: the columns that mark some lives as a whole, as a flag or a maker may."""
    within = ~_is_last(records.lives())[:-1]
    return [
        name
        for name, marks in records.marks.items()
        if marks.any() and not marks.all() and not (np.diff(marks) & within).any()
    ]


def doubt_of_failures(records: Records, ends: bool = True) -> str | None:
    """For rows in order: why, with no flag, the lives can't be taken to have all failed."""
    if records.flag_name or not len(records):
        return None
    for name, reason in flag_lookalikes(records).items():
        return f"{doubt_about(name, reason)}; if not, leave it out, or in training --keep it"
    if ends and records.clock.dated:
        lives = records.lives()
        lasts = records.times[_is_last(lives)]
        step = np.ptp(records.times[lives == np.bincount(lives).argmax()]) / records.cycles.max()
        if len(lasts) > 2 and (together := (lasts >= lasts.max() - step).sum()) > 0.8 * len(lasts):
            return (
                f"{together:,} of {len(lasts):,} lives end together, at "
                f"{records.time(int(records.times.argmax()))}, as if the data ends there and they "
                "ran on. Give the maintenance log with --events, or add a column `failed`"
            )
    return None


def doubt_about(name: str, reason: str) -> str:
    return (
        f"column {quote(name)} looks like a failure flag, as {reason}. If it is 1 where a life "
        "failed, name it with --failed"
    )
