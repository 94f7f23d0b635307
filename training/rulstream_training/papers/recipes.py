"""The AE-GRU paper's networks as recipes. Their state is the window: the last codes."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from rulstream_training.data.task import Task
from rulstream_training.networks.forecast import ForecastLoss, Readout, fit_readout
from rulstream_training.networks.network import WearNetwork, scaled
from rulstream_training.networks.recurrent import Recurrent
from rulstream_training.networks.scaling import Scaling
from rulstream_training.papers.fitting import Fit
from rulstream_training.papers.problems import autoencoder_fit, windowed_fit
from rulstream_training.papers.windowed import CODE_SIZE, Autoencoder, WindowedNetwork

STEPS = 10
VALIDATION_FOLDS = 10  # ours: a tenth of the engines tell when to stop
QUANTILE_STEPS = 600


class PaperEncoder(nn.Module):
    """Reads the drift and the context, as the paper has no clock and no missing sensors."""

    def __init__(self, sensors: int, context: int) -> None:
        super().__init__()
        self._sizes = [2, sensors, sensors, context]
        self.autoencoder: Autoencoder | None = None

    def forward(self, readings: Tensor) -> Tensor:
        _, drift, _, context = readings.split_with_sizes(self._sizes, -1)
        code = torch.cat([drift, context], -1)
        if self.autoencoder:
            code = self.autoencoder.encoder(code)
        return code


class WindowForecaster(Recurrent):
    """The paper's estimate, and quantiles that are learned afterwards from that estimate alone."""

    def __init__(self, network: WindowedNetwork, code_size: int) -> None:
        super().__init__()
        self.network, self.quantiles = network, Readout(1, 32)
        self.state_size, self.stepped = (network.steps - 1) * code_size, True

    def forward(self, code: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        steps = self.network.steps
        codes = torch.cat([state.unflatten(-1, (steps - 1, -1)).transpose(0, 1), code])
        windows = torch.stack([codes[n : n + len(code)] for n in range(steps)])
        rul = self.network(windows.flatten(1, 2)[:, None]).view(len(code), -1, 1) / self.network.cap
        forecast = torch.cat([rul, self.quantiles(rul)[..., 1:]], -1)
        return forecast, codes[len(code) :].transpose(0, 1).flatten(1)


def fit(task: Task, cell: str, encoded: bool = False) -> WearNetwork:
    """The paper's loss has no place for censored lives, so they are left out."""
    history = task.history.only(task.history.failed)
    scaling = Scaling(replace(task, history=history))
    stopping = (history.folds(VALIDATION_FOLDS, task.seed) == 0)[history.owners]
    rows = [(np.flatnonzero(~stopping), np.flatnonzero(stopping))]
    readings = torch.as_tensor(scaled(scaling, history), device=task.device)[None]
    sensors = len(scaling.sensors)
    encoder = PaperEncoder(sensors, readings.shape[-1] - 2 - 2 * sensors)
    codes = encoder(readings)
    if encoded:
        encoder.autoencoder = Autoencoder(codes.shape[-1], CODE_SIZE)
        _until_stopped(autoencoder_fit(encoder.autoencoder, codes, rows, task.seed), task)
        codes = encoder(readings).detach()
    windowed = WindowedNetwork(cell, STEPS, codes.shape[-1], task.cap)
    _until_stopped(
        windowed_fit(windowed, codes, history.remaining, history.lengths, rows, task.seed), task
    )

    forecaster = WindowForecaster(windowed, codes.shape[-1])
    network = WearNetwork(scaling, encoder, forecaster).cpu()
    estimates, remaining = network.score(history)[:, :1], torch.as_tensor(history.remaining)
    labelled = estimates, remaining, torch.ones(len(remaining), dtype=torch.bool)
    fit_readout(
        forecaster.quantiles, ForecastLoss(task.cap, censored=False), labelled, QUANTILE_STEPS
    )
    return network


def _until_stopped(training: Fit, task: Task) -> None:
    with tqdm(desc="training", unit=" epochs", disable=None, leave=False) as bar:
        while not training.stopped.all() and training.epochs != task.epochs:
            training.run_epoch()
            bar.update()
    training.keep_best()
