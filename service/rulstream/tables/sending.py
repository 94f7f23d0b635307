"""The order in which a table's readings and overhauls reach a service."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulstream.arrays import Ints
from rulstream.readings import Readings


class TableOverhaul(NamedTuple):
    engine_id: str
    at: float
    """Seconds since 1970 for a timed model, and else a cycle."""
    failed: bool


def life_by_life(
    readings: Readings, overhauls: Sequence[TableOverhaul], timed: bool
) -> Iterator[tuple[Ints, list[TableOverhaul]]]:
    """The rows of every engine's first life and the overhauls that end those, then the second's.

    In that order no life rolls out of a window before its overhaul is known.
    """
    ends: dict[str, list[TableOverhaul]] = defaultdict(list)
    for overhaul in sorted(overhauls):
        ends[overhaul.engine_id].append(overhaul)
    lives = np.zeros(len(readings), np.int64)
    if ends and len(readings):
        engine_ids, rows, lengths = readings.by_engine(np.arange(len(readings)))
        moments = readings.dates if timed else readings.cycles
        for engine_id, own in zip(engine_ids, np.split(rows, lengths.cumsum()[:-1]), strict=True):
            lives[own] = np.searchsorted([one.at for one in ends[engine_id]], moments[own])
    for life in range(1 + max(map(len, ends.values()), default=0)):
        yield np.flatnonzero(lives == life), [own[life] for own in ends.values() if life < len(own)]
