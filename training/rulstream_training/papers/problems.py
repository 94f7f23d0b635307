"""What the AE-GRU paper's two networks learn from: scaled readings, and windows of them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rulstream.arrays import Ints
from rulstream_training.papers.fitting import Fit
from rulstream_training.papers.windowed import Autoencoder, WindowedNetwork, window_rows

Rows = Sequence[tuple[Ints, Ints]]


def autoencoder_fit(network: Autoencoder, readings: Tensor, rows: Rows, seed: int) -> Fit:
    """`readings` is [members, readings, inputs]."""
    network.to(readings.device)
    members = torch.arange(len(rows), device=readings.device)[:, None]
    return Fit(network, lambda batch: network(readings[members, batch]), rows, seed)


def windowed_fit(
    network: WindowedNetwork, inputs: Tensor, remaining: Ints, lengths: Ints, rows: Rows, seed: int
) -> Fit:
    """`inputs` is [members, readings, inputs], for lives of `lengths` laid end to end."""
    network.to(inputs.device)
    targets = torch.as_tensor(remaining).clamp(max=network.cap).to(inputs)
    members = torch.arange(len(rows), device=inputs.device)[:, None]
    windows = torch.as_tensor(window_rows(lengths, network.steps), device=inputs.device)
    padded = torch.nn.functional.pad(inputs, (0, 0, 0, 1))  # the row that PADDING points at

    def errors(batch: Tensor) -> Tensor:
        rul: Tensor = network(padded[members, windows[:, batch]])
        return (rul - targets[batch]).square()

    return Fit(network, errors, rows, seed)
