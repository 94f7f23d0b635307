"""Lives with the truth beside each reading."""

from dataclasses import dataclass, replace

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.runtime import Model
from rulstream_training.data.packed_lives import PackedLives
from rulstream_training.data.training_lives import TrainingLives


@dataclass(frozen=True)
class Labelled(PackedLives):
    remaining: Doubles
    """The true RUL at each reading, in cycles, not capped. NaN where a life runs on."""

    @classmethod
    def ending_with(
        cls, cycles: Ints, values: Floats, lengths: Ints, left: Doubles | float = 0.0
    ) -> "Labelled":
        """Lives that had `left` cycles to go at their last readings: none, if run to failure."""
        failures = cycles[lengths.cumsum() - 1] + np.asarray(left, np.float64)
        return cls(cycles, values, lengths, failures.repeat(lengths) - cycles)

    @classmethod
    def of(cls, history: TrainingLives) -> "Labelled":
        left = np.where(history.failed, 0, np.nan)
        return cls.ending_with(history.cycles, history.values, history.lengths, left)

    @property
    def ran_to_failure(self) -> Flags:
        return self.remaining[self.lasts] < 1

    def rows_of(self, life: int) -> slice:
        return slice(self.starts[life], self.lasts[life] + 1)

    def keep(self, rows: Flags) -> "Labelled":
        """Only these readings; a life that has none left is dropped."""
        lengths = np.bincount(self.owners[rows])
        return Labelled(
            self.cycles[rows], self.values[rows], lengths[lengths > 0], self.remaining[rows]
        )

    def pick(self, lives: Ints) -> "Labelled":
        """These lives in this order. One may be named several times."""
        lengths = self.lengths[lives]
        rows = np.arange(lengths.sum()) + np.repeat(
            self.lasts[lives] + 1 - lengths.cumsum(), lengths
        )
        return Labelled(self.cycles[rows], self.values[rows], lengths, self.remaining[rows])

    def with_values(self, values: Floats) -> "Labelled":
        return replace(self, values=values)

    def scored_by(self, model: Model) -> Floats:
        return model.score_lives(self.cycles, self.values, self.lengths)
