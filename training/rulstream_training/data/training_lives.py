"""The lives that a model learns from, and their division by engine."""

from dataclasses import dataclass, replace

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.model.bundle import AGE_UNKNOWN
from rulstream_training.data.packed_lives import PackedLives

STRETCH = 23  # readings; a prime, so that no sample keeps to one time of the day or week


@dataclass(frozen=True)
class TrainingLives(PackedLives):
    failed: Flags
    """For each life. One that did not fail is censored: it would have lasted longer."""
    engines: Ints
    """For each life, a number that the lives of one engine share."""

    @property
    def remaining(self) -> Ints:
        """Each row's cycles to its life's last reading: the RUL, or less if that is censored."""
        return self.cycles_to_last

    @property
    def failed_engines(self) -> int:
        return len(np.unique(self.engines[self.failed]))

    def of_known_age(self, max_age: int) -> "TrainingLives":
        """A life of unknown age has its cycles put past `max_age`, and is left out here.

        If no other failed, all stay, as if each had been new when it was first seen.
        """
        known = self.cycles[self.starts] <= max_age
        if self.failed[known].any():
            return self.only(known)
        return replace(self, cycles=self.cycles - AGE_UNKNOWN * max_age * ~known[self.owners])

    def only(self, lives: Flags) -> "TrainingLives":
        return self.keep(lives.repeat(self.lengths))

    def keep(self, rows: Flags) -> "TrainingLives":
        """Only these readings; a life that has none left is dropped."""
        lengths = np.bincount(self.owners[rows], minlength=len(self.lengths))
        left = lengths > 0
        return TrainingLives(
            self.cycles[rows],
            self.values[rows],
            lengths[left],
            self.failed[left],
            self.engines[left],
        )

    def sample(self, most_values: int) -> "TrainingLives":
        """Evenly spaced stretches of readings, with about so many values in all."""
        every = self.values.size // most_values + 1
        if every == 1:
            return self
        return self.keep(np.arange(len(self.cycles)) // STRETCH % every == 0)

    def folds(self, count: int, seed: int) -> Ints:
        """Each life's fold. An engine's lives share one, and failures are dealt out evenly."""
        _, engines = np.unique(self.engines, return_inverse=True)
        has_failed = np.bincount(engines, self.failed) > 0
        shuffled = np.random.default_rng(seed).permutation(len(has_failed))
        order = shuffled[np.argsort(~has_failed[shuffled], kind="stable")]
        folds: Ints = order.argsort()[engines] % count
        return folds
