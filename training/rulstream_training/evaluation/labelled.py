"""Lives with the truth beside each reading."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Flags, Floats, Ints
from rulstream.model import Model

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Labelled:
    """Lives laid end to end, each in cycle order, as `Model.score_lives` takes them."""

    cycles: Ints
    values: Floats
    lengths: Ints
    remaining: Doubles
    """The true RUL at each reading, in cycles, not capped."""

    @classmethod
    def ending_with(
        cls, cycles: Ints, values: Floats, lengths: Ints, left: Doubles | float = 0.0
    ) -> "Labelled":
        """Lives that had `left` cycles to go at their last readings: none, if run to failure."""
        failures = cycles[lengths.cumsum() - 1] + np.asarray(left, np.float64)
        return cls(cycles, values, lengths, failures.repeat(lengths) - cycles)

    @property
    def lasts(self) -> Ints:
        """The row of each life's last reading."""
        return np.cumsum(self.lengths, dtype=np.int64) - 1

    @property
    def owners(self) -> Ints:
        """The life of each row."""
        return np.arange(len(self.lengths)).repeat(self.lengths)

    @property
    def cycles_to_last(self) -> Ints:
        return self.cycles[self.lasts].repeat(self.lengths) - self.cycles

    @property
    def ran_to_failure(self) -> Flags:
        return self.remaining[self.lasts] < 1

    def rows_of(self, life: int) -> slice:
        end = int(self.lengths[: life + 1].sum())
        return slice(end - int(self.lengths[life]), end)

    def keep(self, rows: Flags) -> "Labelled":
        """Only these readings; a life that has none left is dropped."""
        lengths = np.bincount(self.owners[rows])
        return Labelled(
            self.cycles[rows], self.values[rows], lengths[lengths > 0], self.remaining[rows]
        )

    def with_values(self, values: Floats) -> "Labelled":
        return replace(self, values=values)

    def scored_by(self, model: Model) -> Floats:
        return model.score_lives(self.cycles, self.values, self.lengths)
