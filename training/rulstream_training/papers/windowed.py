"""The networks of Lu, Hsu and Huang, "An Autoencoder Gated Recurrent Unit for Remaining Useful
Life Prediction", Processes 8(9):1155, 2020.
"""

import numpy as np
from torch import Tensor, nn

from rulstream.arrays import Ints
from rulstream_training.papers.layers import RecurrentLayer, dense_layers

CAP = 130  # section 3.1.2
WIDTH, DENSE_WIDTH = 64, 8  # table 4
CODE_SIZE = 15  # table 5
AUTOENCODER_WIDTH = 64  # ours: the paper gives no sizes for its hidden layers
PADDING = -1


class WindowedNetwork(nn.Module):
    """Windows [steps, members, batch, inputs], oldest first, to RUL [members, batch] in cycles.

    `cell` is rnn, lstm, gru, or dnn for dense layers over the whole window.
    """

    def __init__(self, cell: str, steps: int, inputs: int, cap: int, members: int = 1) -> None:
        super().__init__()
        self.steps, self.cap, self.recurrent = steps, cap, cell != "dnn"
        if self.recurrent:
            layers = (RecurrentLayer(cell, members, size, WIDTH) for size in (inputs, WIDTH))
            self.body = nn.Sequential(*layers)
        else:
            self.body = dense_layers(members, steps * inputs, WIDTH, WIDTH).append(nn.ReLU())
        self.head = dense_layers(members, WIDTH, DENSE_WIDTH, DENSE_WIDTH, 1)

    def forward(self, windows: Tensor) -> Tensor:
        if self.recurrent:
            summary = self.body(windows)[-1]
        else:
            summary = self.body(windows.permute(1, 2, 0, 3).flatten(2))
        # Made to climb from 0 to the mean RUL, the cells saturate and can predict that mean for
        # longer than early stopping waits. So the last layer counts from the middle of the range.
        rul: Tensor = (self.head(summary).squeeze(-1) + 1) * (self.cap / 2)
        return rul


class Autoencoder(nn.Module):
    """Readings [members, batch, inputs] to their mean squared reconstruction error."""

    def __init__(self, inputs: int, code_size: int, members: int = 1) -> None:
        super().__init__()
        self.encoder = dense_layers(members, inputs, AUTOENCODER_WIDTH, code_size)
        self.decoder = dense_layers(members, code_size, AUTOENCODER_WIDTH, inputs)

    def forward(self, readings: Tensor) -> Tensor:
        errors: Tensor = (self.decoder(self.encoder(readings)) - readings).square().mean(-1)
        return errors


def window_rows(lengths: Ints, steps: int) -> Ints:
    """[steps, readings]: the rows of the window that ends at each, or PADDING before its life."""
    starts = (lengths.cumsum() - lengths).repeat(lengths)
    rows = np.arange(len(starts)) + np.arange(1 - steps, 1)[:, None]
    return np.where(rows >= starts, rows, PADDING)
