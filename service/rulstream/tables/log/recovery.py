"""Checking a log against the sensors: after a repair, they read as new again."""

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats
from rulstream.tables.log.kinds import IGNORED, kinds_question
from rulstream.tables.log.repairs import Log
from rulstream.tables.parsing.table import listed, quote
from rulstream.tables.rows.records import UNCUT, Records

READINGS, FEWEST_ENTRIES = 5, 3
SURE = 3  # standard errors


def check_recovery(records: Records, log: Log) -> None:
    """Asks about each kind of entry that leaves over half of the wear. Rows are in order."""
    starts = np.flatnonzero(np.diff(records.lives(), prepend=-1))
    ends, times = np.append(starts[1:], len(records)), records.extra.get(UNCUT, records.times)
    entries, sides = [], []
    for start, cut, end in zip(starts[:-1], starts[1:], ends[1:], strict=True):
        own = np.arange(*log.overhauls.engines.searchsorted(records.engines[cut] + np.arange(2)))
        between = own[
            (log.overhauls.at[own] >= times[cut - 1]) & (log.overhauls.at[own] < times[cut])
        ]
        if len(between) and records.engines[start] == records.engines[cut]:
            entries.append(between[0])
            sides.append(
                [slice(max(start, cut - READINGS), cut), slice(cut, min(end, cut + READINGS))]
            )
    failed = log.overhauls.failed[entries]
    if failed.sum() < FEWEST_ENTRIES:
        return
    before, after = _wear(records, sides, failed)
    if not _is_positive((before - after)[failed]):
        return  # The sensors show no wear, so they can't show a repair.
    unasked, doubted = np.ones(len(entries), bool), []
    for words in np.array([log.words[n] for n in entries]).T:
        for word in sorted(set(words.tolist()) - {""}):
            if _is_positive((after - before / 2)[unasked & (words == word)]):
                doubted.append(word)
                unasked &= words != word
    if doubted:
        raise kinds_question(
            f"the sensors recover after failures, but not after the {(~unasked).sum():,} entries "
            f"{listed([*map(quote, doubted)])}",
            (f"{word}={IGNORED}" for word in doubted),
        )


def _wear(records: Records, sides: list[list[slice]], failed: Flags) -> tuple[Doubles, Doubles]:
    """Before and after each entry, along the change that failures bring, and 0 when new."""
    some = records.values[:: 1 + len(records) // 100_000].astype(np.float64)
    seen = np.isfinite(some).any(axis=0)
    centre, scale = np.nanmean(some[:, seen], axis=0), np.nanstd(some[:, seen], axis=0) + 1e-9

    def standard(values: Doubles | Floats) -> Doubles:
        return np.asarray(np.nan_to_num((values[:, seen] - centre) / scale))

    means = [[standard(records.values[rows]).mean(axis=0) for rows in pair] for pair in sides]
    before, after = np.array(means).transpose(1, 0, 2)
    # Load and mode move the sensors more than wear does, so their directions are weighed down.
    spread = np.atleast_2d(np.cov(standard(some).T)) + 0.01 * np.eye(seen.sum())
    changes = (before - after) * failed[:, None]
    # Each entry is measured along the others' change, or noise alone would pass for recovery.
    directions = np.linalg.solve(spread, (changes.sum(axis=0) - changes).T).T
    before, after = (before * directions).sum(axis=1), (after * directions).sum(axis=1)
    new = np.median(after[failed])
    return before - new, after - new


def _is_positive(values: Doubles) -> bool:
    count = len(values)
    return count >= FEWEST_ENTRIES and bool(values.mean() > SURE * values.std(ddof=1) / count**0.5)
