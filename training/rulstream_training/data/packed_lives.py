"""Lives laid end to end, as `Model.score_lives` takes them, and the rows that each has."""

from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Floats, Ints


@dataclass(frozen=True)
class PackedLives:
    """Each life is in cycle order."""

    cycles: Ints
    values: Floats
    """[readings, settings + sensors], NaN where a sensor is missing."""
    lengths: Ints

    @property
    def owners(self) -> Ints:
        """The life of each row."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    @property
    def lasts(self) -> Ints:
        """The row of each life's last reading."""
        return self.starts + self.lengths - 1

    @property
    def last_cycles(self) -> Ints:
        return self.cycles[self.lasts]

    @property
    def spans(self) -> Ints:
        """The cycles over which each life was seen."""
        return self.last_cycles - self.cycles[self.starts] + 1

    @property
    def cycles_to_last(self) -> Ints:
        return self.last_cycles.repeat(self.lengths) - self.cycles

    def readings(self) -> Floats:
        """[readings, 2 + settings + sensors] as a graph takes them: cycle, gap, values."""
        gaps = np.diff(self.cycles, prepend=0)
        gaps[self.starts] = self.cycles[self.starts]
        return np.column_stack([self.cycles, gaps, self.values]).astype(np.float32)
