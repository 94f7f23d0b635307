"""Copies of lives to learn from: put through a plant's hardships."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.networks.scaling import Scaling

# The shares of lives that meet each hardship.
LATE, SPARSE, OUTAGE, DEAD, AGELESS, UNKNOWN_WORD = 0.15, 0.15, 0.25, 0.3, 0.08, 0.08
SPARSEST = 25  # readings from one that arrives to the next
SHORTEST_OUTAGE, LONGEST_OUTAGE = 0.05, 1.5  # in caps


@dataclass(frozen=True)
class Copies(TrainingLives):
    """`values` holds each sensor's drift. `engines` holds the engine that each life copies."""

    context: Floats
    left: Ints
    """Each reading's cycles to its life's end, which a hardship may hide."""
    sources: Ints
    """For each life, a bit for every fold that it draws on."""
    origins: Ints
    """For each life, the place among the task's lives of the one that it copies."""

    def whole(self, lives: Flags) -> "Copies":
        """Only these lives."""
        rows = lives.repeat(self.lengths)
        return Copies(
            **vars(self.only(lives)),
            context=self.context[rows],
            left=self.left[rows],
            sources=self.sources[lives],
            origins=self.origins[lives],
        )


def scaled_lives(task: Task, scaling: Scaling) -> Copies:
    """The task's own lives, as they were."""
    history = task.history
    drift, context = scaling(history.values)
    return Copies(
        **vars(replace(history, values=drift)),
        context=context,
        left=history.remaining,
        sources=1 << task.folds,
        origins=np.arange(len(history.lengths)),
    )


class Arrivals(NamedTuple):
    """The readings of some copies that reach the service."""

    owners: Ints
    steps: Ints
    along: Doubles
    """From 0 at a life's first reading to 1 at its last."""


class Copier:
    def __init__(self, lives: Copies, cap: int, max_age: int, rng: np.random.Generator) -> None:
        self.lives, self._cap, self._max_age, self._rng = lives, cap, max_age, rng
        self._firsts = lives.cycles[lives.starts]
        self._spans = lives.last_cycles - self._firsts

    def draw(self, chosen: Ints) -> Copies:
        """These lives as they were, but for hardships."""
        lives = self.lives
        arrivals = self._arrivals(lives.lengths[chosen], self._spans[chosen])
        rows = lives.starts[chosen][arrivals.owners] + arrivals.steps
        return self._hardened(self._copies(chosen, arrivals, rows), arrivals)

    def _copies(self, chosen: Ints, arrivals: Arrivals, rows: Ints) -> Copies:
        lives = self.lives
        return Copies(
            lives.cycles[rows],
            lives.values.take(rows, 0),
            np.bincount(arrivals.owners),
            lives.failed[chosen],
            lives.engines[chosen],
            lives.context.take(rows, 0),
            lives.left[rows],
            lives.sources[chosen],
            lives.origins[chosen],
        )

    def _arrivals(self, lengths: Ints, spans: Ints) -> Arrivals:
        """Some lives are first seen late, some report seldom, and some fall silent at times."""
        count = len(lengths)
        start = (self._struck(LATE, count) * self._rng.random(count) * lengths).astype(np.int64)
        every = (SPARSEST ** (self._struck(SPARSE, count) * self._rng.random(count))).astype(int)
        arriving = (lengths - start - 1) // every + 1
        owners = np.arange(count).repeat(arriving)
        order = np.arange(len(owners)) - (arriving.cumsum() - arriving)[owners]
        steps = start[owners] + order * every[owners]

        caps = SHORTEST_OUTAGE * (LONGEST_OUTAGE / SHORTEST_OUTAGE) ** self._rng.random(count)
        silence = self._struck(OUTAGE, count) * caps * self._cap * lengths / (spans + 1)
        # Outages come again and again, since each teaches with only a few readings.
        period = silence + 1 + 2 * self._rng.random(count) ** 2 * self._cap * lengths / (spans + 1)
        phase = (steps + (self._rng.random(count) * period)[owners]) % period[owners]
        kept = (order == 0) | (phase >= silence[owners])
        owners, steps = owners[kept], steps[kept]
        return Arrivals(owners, steps, steps / np.maximum(lengths - 1, 1)[owners])

    def _hardened(self, copies: Copies, arrivals: Arrivals) -> Copies:
        """Any share of the sensors dies for a part of the life; an age or a setting is unknown."""
        rng, owners = self._rng, arrivals.owners
        count, sensors = len(copies.lengths), copies.values.shape[1]
        share = 1.2 * rng.random((count, 1)) ** 2 + 0.5 / sensors
        dying, since = rng.random((count, sensors)) < share, rng.uniform(-0.3, 1, count)
        until = np.where(
            self._struck(DEAD, count), since.clip(0) + 1.5 * rng.random(count) ** 2, -1
        )
        rows = np.flatnonzero((arrivals.along >= since[owners]) & (arrivals.along <= until[owners]))
        copies.values[rows] = np.where(dying[owners[rows]], np.nan, copies.values[rows])
        if (columns := copies.context.shape[1]) > 1:
            copies.context[self._struck(UNKNOWN_WORD, count)[owners]] = np.eye(columns)[0]
        shift = self._struck(AGELESS, count) * self._max_age
        return replace(copies, cycles=copies.cycles + shift[owners])

    def _struck(self, share: float, count: int) -> Flags:
        return self._rng.random(count) < share
