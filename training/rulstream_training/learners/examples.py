"""The readings that learners are fitted and judged on, and what a fitted learner is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream_training.compiled import evaluate
from rulstream_training.graph import Value

Learner = Callable[[Value, int | None], Value]
"""Writes the nodes that answer for some inputs: without that fold's engines, or with all."""


@dataclass(frozen=True)
class Examples:
    inputs: Floats
    cycles: Ints
    left: Floats
    """In caps, to the life's end. Where that was no failure, the RUL is more."""
    failed: Flags
    engines: Ints
    lives: Ints
    """The place, among the task's lives, of the one that the reading copies."""
    sources: Ints
    """A bit for every fold that the reading's life draws on."""

    @property
    def known(self) -> Flags:
        """Whether the capped RUL is known."""
        return self.failed | (self.left >= 1)

    def without(self, fold: int | None) -> Ints:
        """The rows that owe nothing to this fold."""
        return np.flatnonzero(self.sources & (0 if fold is None else 1 << fold) == 0)

    def take(self, rows: Ints | Flags) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Examples"]) -> "Examples":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(Examples))
        return Examples(*map(np.concatenate, columns))

    def held_out(self, learner: Learner) -> Floats:
        """Each real reading's answer from the learner that never saw its engine."""
        answers = []
        for source in np.unique(self.sources).tolist():
            nodes = partial(lambda fold, inputs: learner(inputs, fold), source.bit_length() - 1)
            answers.append(evaluate(nodes, self.inputs[self.sources == source]))
        order = np.argsort(self.sources, kind="stable").argsort()
        return np.concatenate(answers)[order]
