"""The AE-GRU paper's training: MSE, Nadam, batches of 128, and early stopping (section 4.2)."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rulstream.arrays import Ints

BATCH = 128
PATIENCE = 10
RATE = 2e-3  # Nadam's published default; the paper says that it keeps the defaults
ROWS_AT_ONCE = 2048

Errors = Callable[[Tensor], Tensor]
"""Rows [members, batch] to each one's squared error."""


class Fit:
    """A network in training. Each member has its own rows, optimiser moments and best epoch."""

    def __init__(
        self,
        network: nn.Module,
        errors: Errors,
        rows: Sequence[tuple[Ints, Ints]],
        seed: int,
    ) -> None:
        """`rows` holds, for each member, those to train on and those to stop on."""
        self.network, self._errors, self._seed = network, errors, seed
        self._training, self._validation = zip(*rows, strict=True)
        self.device = next(network.parameters()).device
        self._optimiser = torch.optim.NAdam(network.parameters(), RATE, foreach=True)
        self.epochs = 0
        self.best_epochs = torch.zeros(len(rows), dtype=torch.int64)
        self._best_errors = torch.full([len(rows)], torch.inf)
        self._best_weights = deepcopy(network.state_dict())

    @property
    def stopped(self) -> Tensor:
        return self.epochs - self.best_epochs >= PATIENCE

    def run_epoch(self) -> None:
        """Every member takes as many steps as the one with the fewest rows."""
        fewest = min(map(len, self._training))
        size = min(BATCH, fewest)
        order = [
            np.random.default_rng([self._seed, self.epochs]).permutation(rows)
            for rows in self._training
        ]
        rows = np.stack([one[: fewest // size * size] for one in order])
        for batch in torch.as_tensor(rows, device=self.device).split(size, 1):
            self._errors(batch).mean(1).sum().backward()
            self._optimiser.step()
            self._optimiser.zero_grad()

        errors = self.mean_errors(self._validation)
        better = (errors < self._best_errors) & ~self.stopped
        self.epochs += 1
        self.best_epochs[better], self._best_errors[better] = self.epochs, errors[better]
        chosen = better.to(self.device).view(-1, 1, 1)
        for name, weights in self.network.state_dict().items():
            self._best_weights[name] = torch.where(chosen, weights, self._best_weights[name])

    def keep_best(self) -> None:
        self.network.load_state_dict(self._best_weights)

    @torch.no_grad()
    def mean_errors(self, rows: Sequence[Ints]) -> Tensor:
        padded = nn.utils.rnn.pad_sequence([*map(torch.as_tensor, rows)], batch_first=True)
        parts = padded.to(self.device).split(ROWS_AT_ONCE, 1)
        errors = torch.cat([self._errors(part) for part in parts], 1).cpu()
        return torch.stack([one[: len(own)].mean() for one, own in zip(errors, rows, strict=True)])

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.network.state_dict(),
            "moments": self._optimiser.state_dict()["state"],
            "progress": (self.epochs, self.best_epochs, self._best_errors),
            "best": self._best_weights,
        }

    def resume(self, state: dict[str, Any]) -> None:
        """From `state()`, loaded onto the CPU, whichever device it was taken on."""
        self.network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state["moments"]})
        self.epochs, self.best_epochs, self._best_errors = state["progress"]
        self._best_weights = {name: one.to(self.device) for name, one in state["best"].items()}
