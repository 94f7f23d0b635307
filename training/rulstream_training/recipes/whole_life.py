"""The shipped recipe: a denoising autoencoder's code into a GRU that follows the whole life."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from rulstream_training.data.task import Task
from rulstream_training.networks.descent import descend
from rulstream_training.networks.forecast import ForecastLoss, Readout
from rulstream_training.networks.gru import Gru
from rulstream_training.networks.network import WearNetwork
from rulstream_training.networks.recurrent import Recurrent
from rulstream_training.networks.scaling import Scaling
from rulstream_training.synthesis.copies import scaled_lives
from rulstream_training.synthesis.maker import Maker

DEFAULT_LIVES = 60_000  # drawn in all, unless epochs are given
MANY_LIVES = 400_000
BATCHES_AT_ONCE = 4
RECONSTRUCTION_WEIGHT = 0.02
MOST_WEIGHT = 12
LARGEST_GRADIENT = 0.1
HIDDEN, CODE, MEMORY, READOUT = 48, 16, 64, 64  # widths
AVERAGED = 8  # of the code's values also get running means
CLOCK_SIZE, CLOCK_TOP = 4, 3.0

Layer = Callable[[int, int, float], Recurrent]


class Encoder(nn.Module):
    """A scaled reading's code, with its context and a clock. The decoder learns each sensor's
    drift without the noise, so that the code holds wear."""

    rates: Tensor
    starts: Tensor

    def __init__(self, sensors: int, context: int, cap: int, max_age: int) -> None:
        super().__init__()
        self._sizes, self.size = [2, sensors, sensors, context], CODE + context + CLOCK_SIZE
        self.straight = nn.Linear(sensors, CODE, bias=False)
        self.bent = _two_layers(2 * sensors + context + CLOCK_SIZE, HIDDEN, CODE)
        self.decoder = _two_layers(self.size, HIDDEN, sensors)
        # The clock: the age, whether that is unknown, and the gap on a short and on a long scale.
        rates = [[CLOCK_TOP / max_age, CLOCK_TOP, 0, 0], [0, 0, 1 / 3, CLOCK_TOP / cap]]
        self.register_buffer("rates", torch.tensor(rates))
        self.register_buffer("starts", torch.tensor([0, CLOCK_TOP * max_age, *rates[1][2:]]))

    def forward(self, scaled: Tensor) -> Tensor:
        times, drift, present, context = scaled.split_with_sizes(self._sizes, -1)
        clock = (times @ self.rates - self.starts).clamp(0.0, CLOCK_TOP)
        code = self.straight(drift) + self.bent(torch.cat([drift, 1 - present, context, clock], -1))
        return torch.cat([code, context, clock], -1)


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs, False))


class RunningMeans(nn.Module):
    """Three means over the life so far, each more weighted to its start than the last.

    They hold the engine's own baseline, slope and curvature, free of most noise, which a GRU
    learns to keep only slowly. Two more values rise to 1 with the number of readings.
    """

    fractions: Tensor
    contrasts: Tensor

    def __init__(self, size: int, cap: int) -> None:
        super().__init__()
        self._averaged, self.state_size, self.size = size, 3 * (size + 1), 3 * size + 2
        # Of the sums, the sums of those, and the sums of those again; the last of each is of ones.
        sums = torch.eye(self.state_size).view(3, size + 1, -1)
        totals, counts = sums[:, :-1].flatten(0, 1), sums[:, -1]
        fullness = [counts[1] + share * cap * counts[0] for share in (1 / 16, 1 / 2)]
        above = [*totals, counts[1], counts[1]]
        below = [*counts.repeat_interleave(size, 0), *fullness]
        self.register_buffer("fractions", torch.stack(above + below, 1))
        shapes = torch.kron(torch.tensor([[1.0, 3, 0], [0, -3, 6], [0, 0, -6]]), torch.eye(size))
        self.register_buffer("contrasts", torch.block_diag(shapes, 2 * torch.eye(2)))

    def forward(self, code: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        levels = [nn.functional.pad(code[..., : self._averaged], (0, 1), value=1)]
        for before in state.split_with_sizes([self._averaged + 1] * 3, -1):
            levels.append(levels[-1].cumsum(0) + before)
        sums = torch.cat(levels[1:], -1)
        above, below = (sums @ self.fractions).split_with_sizes([self.size] * 2, -1)
        return above / below @ self.contrasts, sums[-1]


class GruForecaster(Recurrent):
    def __init__(self, code_size: int, layer: Layer, cap: int) -> None:
        super().__init__()
        self.means = RunningMeans(AVERAGED, cap)
        features = code_size + self.means.size
        self.layer = layer(features, MEMORY, 0.7 * cap)
        self.readout = Readout(features + MEMORY, READOUT, 2, bias=False)
        self._sizes = [self.means.state_size, self.layer.state_size]
        self.state_size, self.stepped = sum(self._sizes), self.layer.stepped

    def forward(self, code: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        sums, memory = state.split_with_sizes(self._sizes, -1)
        means, sums = self.means(code, sums)
        features = torch.cat([code, means], -1)
        recalled, memory = self.layer(features, memory)
        return self.readout(torch.cat([features, recalled], -1)), torch.cat([sums, memory], -1)


class PaddedLives(NamedTuple):
    """[time, lives, ...]; each life's readings come first, then padding."""

    scaled: Tensor
    wear: Tensor
    remaining: Tensor
    failed: Tensor
    weights: Tensor
    """0 in the padding."""


def _batches(
    maker: Maker, size: int, device: str, rng: np.random.Generator
) -> Iterator[PaddedLives]:
    """Several are drawn at once, so that lives of like length can go together."""
    while True:
        chosen = rng.integers(len(maker.lives.lengths), size=BATCHES_AT_ONCE * size)
        lives, wear = maker.draw_with_wear(chosen)
        clock, present = lives.readings()[:, :2], np.isfinite(lives.values)
        scaled = np.hstack([clock, np.nan_to_num(lives.values), present, lives.context])
        # Readings after a gap are few, so each counts for some of those that were lost.
        weights = clock[:, 1].clip(1, MOST_WEIGHT)
        weights[lives.starts] = 1
        weights *= BATCHES_AT_ONCE / weights.sum()
        columns = scaled, wear, lives.left, lives.failed[lives.owners]
        for some in rng.permutation(lives.lengths.argsort().reshape(-1, size)):
            steps = np.arange(lives.lengths[some].max())[:, None]
            rows = lives.starts[some] + np.minimum(steps, lives.lengths[some] - 1)
            parts = [*(one[rows] for one in columns), weights[rows] * (steps < lives.lengths[some])]
            yield PaddedLives(*(torch.as_tensor(part, device=device) for part in parts))


def fit(task: Task, layer: Layer = Gru) -> WearNetwork:
    scaling, rng = Scaling(task), np.random.default_rng(task.seed)
    lives, lent = scaled_lives(task, scaling), scaling.condition_columns.tolist()
    maker = Maker(lives, scaling.conditions, task.cap, task.max_age, rng, lent)
    encoder = Encoder(lives.values.shape[1], lives.context.shape[1], task.cap, task.max_age)
    forecaster = GruForecaster(encoder.size, layer, task.cap)
    network = WearNetwork(scaling, encoder, forecaster).to(task.device)
    forecast_loss = ForecastLoss(task.cap, not lives.failed.all()).to(task.device)
    count = task.epochs * len(lives.lengths) if task.epochs else DEFAULT_LIVES
    size = 128 if count >= MANY_LIVES else 32
    steps, batches = max(2, count // size), _batches(maker, size, task.device, rng)

    with tqdm(total=steps, desc="training", disable=None, leave=False) as bar:

        def loss() -> Tensor:
            bar.update()
            batch = next(batches)
            code = encoder(batch.scaled)
            forecast, _ = forecaster(code, code.new_zeros(size, forecaster.state_size))
            losses: Tensor = forecast_loss(forecast, batch.remaining, batch.failed)
            errors: Tensor = (encoder.decoder(code) - batch.wear).square().mean(-1)
            return ((losses + RECONSTRUCTION_WEIGHT * errors) * batch.weights).sum()

        descend(list(network.parameters()), loss, steps, largest_gradient=LARGEST_GRADIENT)
    return network
