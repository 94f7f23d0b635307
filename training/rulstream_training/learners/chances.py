"""The learner that is a network: it gives each stretch of the RUL a chance."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from rulstream.arrays import Ints
from rulstream_training.graph import Value, ints
from rulstream_training.learners.examples import Examples, Learner
from rulstream_training.learners.perceptrons import Perceptrons

WIDTH = 48
SPARSITY = 0.15  # for each channel: the more there are, the more will fit by chance
# In caps. They lie closer near failure, and the last stands for the cap or more.
KNOTS = np.linspace(0, 1, 24) ** 1.4


def fit_chances(
    examples: Examples,
    groups: Ints,
    columns: Ints,
    steps: int,
    folds: int,
    device: str,
    rng: np.random.Generator,
) -> Learner:
    """Reads `columns`, each of one of `groups`, and answers with a mean and a deviation."""
    places = np.interp(examples.left, KNOTS, np.arange(len(KNOTS))).astype(np.float32)
    shares = np.maximum(1 - np.abs(places[:, None] - np.arange(len(KNOTS), dtype=np.float32)), 0)
    start, unknown = np.log(shares[examples.known].mean(axis=0) + 1e-3), ~examples.known
    shares[unknown] = examples.left[unknown, None] < KNOTS
    networks = Perceptrons([len(columns), WIDTH, WIDTH], start, folds, device, rng)
    targets, censored = networks.tensor(shares), networks.tensor(unknown[:, None]) > 0
    any_censored = unknown.any()

    def loss(logits: Tensor, rows: Tensor) -> Tensor:
        """The log likelihood: a censored life may end at any knot that it has not passed."""
        logs, wanted = logits.log_softmax(-1), targets.index_select(0, rows)
        if any_censored:
            possible = wanted * logs.detach().clamp(min=-30).exp()
            possible /= possible.sum(-1, keepdim=True)
            wanted = torch.where(censored.index_select(0, rows), possible, wanted)
        return -(wanted * logs).sum()

    given = replace(examples, inputs=examples.inputs.take(columns, 1))
    sparsity = SPARSITY * (len(np.unique(groups[columns])) - 2)
    networks.fit(given, loss, steps, groups[columns], sparsity)

    def nodes(inputs: Value, fold: int | None) -> Value:
        chances = networks.nodes(inputs.take(columns), fold).op("Softmax")
        # Measured from the cap, where the deviation is least, so that rounding can't swamp it.
        short, square = (chances @ np.column_stack([1 - KNOTS, (1 - KNOTS) ** 2])).split([1, 1])
        deviation = (square - short * short + 1e-4).op("Sqrt")
        return inputs.graph.concat([1 - short, deviation]).op("ReduceMean", ints(0), keepdims=0)

    return nodes
