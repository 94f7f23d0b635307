"""Small networks, one without each fold and a few on all engines, trained side by side."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from rulstream.arrays import Doubles, Ints
from rulstream_training.graph import Value
from rulstream_training.learners.examples import Examples
from rulstream_training.networks.descent import descend

ROWS_IN_A_STEP = 128
SERVED = 2
RATE = 0.012
LASSO_EVERY = 4  # steps

Loss = Callable[[Tensor, Tensor], Tensor]
"""The sum over outputs [networks x rows, outputs], given which examples those rows are."""


class Perceptrons:
    def __init__(
        self, sizes: list[int], start: Doubles, folds: int, device: str, rng: np.random.Generator
    ) -> None:
        """`sizes` are those of the inputs and the hidden layers. The outputs begin at `start`."""
        self._rng, self._folds, self._device = rng, folds, device
        count, layers = folds + SERVED, list(pairwise([*sizes, len(start)]))
        weights = [rng.normal(0, layer[0] ** -0.5, (count, *layer)) for layer in layers]
        biases = [np.zeros((count, 1, outputs)) for _, outputs in layers]
        weights[0] *= 0.5
        weights[-1] *= 0.1
        biases[-1] += start
        self._weights, self._biases = (
            [self.tensor(one).requires_grad_() for one in arrays] for arrays in (weights, biases)
        )

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)

    def fit(
        self,
        examples: Examples,
        loss: Loss,
        steps: int,
        groups: Ints | None = None,
        sparsity: float = 0,
    ) -> None:
        """A group lasso silences the `groups` of inputs that tell little, but never group -1.

        A few dozen lives are easily told apart by sensors that say nothing of their wear.
        """
        folds = [*range(self._folds), *[None] * SERVED]
        drawn = [self._rng.choice(examples.without(n), (steps, ROWS_IN_A_STEP)) for n in folds]
        batches = iter(torch.as_tensor(np.hstack(drawn), device=self._device))
        inputs = self.tensor(examples.inputs)

        def next_loss() -> Tensor:
            rows = next(batches)
            values = inputs.index_select(0, rows).view(len(folds), ROWS_IN_A_STEP, -1)
            for weights, biases in zip(self._weights, self._biases, strict=True):
                values = torch.baddbmm(biases, values, weights)
                if weights is not self._weights[-1]:
                    # This is tanh, for which torch's own kernel takes four times as long.
                    values = values.mul_(2).sigmoid_().mul(2).sub_(1)
            return loss(values.flatten(0, 1), rows)

        lasso = None if groups is None else self._lasso(groups, sparsity)
        descend(self._weights + self._biases, next_loss, steps, RATE, after_step=lasso)

    def nodes(self, inputs: Value, fold: int | None) -> Value:
        """[networks, rows, outputs]: of the network without that fold, or of those on all."""
        chosen = slice(self._folds, None) if fold is None else slice(fold, fold + 1)
        values = inputs
        for weights, biases in zip(self._weights, self._biases, strict=True):
            values = values @ weights[chosen].numpy(force=True) + biases[chosen].numpy(force=True)
            if weights is not self._weights[-1]:
                values = values.op("Tanh")
        return values

    def _lasso(self, groups: Ints, sparsity: float) -> Callable[[int, float], None]:
        members = self.tensor(np.equal.outer(groups, np.unique(groups[groups >= 0])))
        first = self._weights[0]

        def shrink(step: int, rate: float) -> None:
            if step % LASSO_EVERY == 0:
                norms = (first.square().sum(-1) @ members + 1e-9).sqrt()
                kept = 1 - (LASSO_EVERY * rate * sparsity / norms) @ members.T
                first.mul_(kept.clamp(min=0.01)[..., None])

        return shrink
