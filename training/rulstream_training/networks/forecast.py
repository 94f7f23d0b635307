"""A forecast is [..., 1 + quantiles]: the mean of the capped RUL, then its quantiles, in caps."""

import torch
from torch import Tensor, nn

from rulstream_training.calibration import LEVELS
from rulstream_training.networks.descent import descend

# Quantiles are learned a little past the cap, to tell when an interval's upper end lies beyond it.
BEYOND = 1.15
LARGEST_STEP = 0.6  # from one quantile to the next
QUANTILE_WEIGHT = 0.3
ROWS_IN_A_STEP = 512


class Readout(nn.Module):
    """Features to a forecast, whose quantiles can't cross."""

    sums: Tensor

    def __init__(self, features: int, width: int, depth: int = 1, bias: bool = True) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs in [features] + [width] * (depth - 1):
            layers += [nn.Linear(inputs, width, bias), nn.ReLU()]
        self.hidden, self.last = nn.Sequential(*layers), nn.Linear(width, 1 + len(LEVELS))
        with torch.no_grad():
            self.last.weight *= 0.1
            self.last.bias.fill_(0.5)
            self.last.bias[2:] = -2.5
        # Each quantile is the median, less or plus the steps between them.
        middle, place = LEVELS.index(0.5), torch.arange(len(LEVELS))
        step = torch.arange(len(LEVELS) - 1)[:, None]
        rises = LARGEST_STEP * ((step < place).float() - (step < middle).float())
        quantiles = torch.cat([torch.ones(1, len(LEVELS)), rises])
        self.register_buffer("sums", torch.block_diag(torch.ones(1, 1), quantiles))

    def forward(self, features: Tensor) -> Tensor:
        centres, steps = self.last(self.hidden(features)).split([2, len(LEVELS) - 1], -1)
        return torch.cat([centres, steps.sigmoid()], -1) @ self.sums


class ForecastLoss(nn.Module):
    """Squared error of the mean, and pinball loss of the quantiles."""

    levels: Tensor
    bounds: Tensor

    def __init__(self, cap: int, censored: bool) -> None:
        super().__init__()
        self._cap, self._censored = cap, censored
        self.register_buffer("levels", torch.tensor(LEVELS))
        self.register_buffer("bounds", torch.tensor([0, *LEVELS, 1]))

    def forward(self, forecast: Tensor, remaining: Tensor, failed: Tensor) -> Tensor:
        """Each forecast's loss. Where a life has not `failed`, the RUL is more than `remaining`."""
        truth = remaining[..., None] / self._cap
        mean, quantiles = forecast[..., :1], forecast[..., 1:]
        if self._censored:
            truth = torch.where(failed[..., None], truth, self._guess(quantiles.detach(), truth))
        # An estimate past the limit is right wherever the truth is past it too.
        errors = (mean - truth.clamp(max=1)).masked_fill((mean > 1) & (truth >= 1), 0)
        misses = (truth.clamp(max=BEYOND) - quantiles).masked_fill(
            (quantiles > BEYOND) & (truth >= BEYOND), 0
        )
        pinball = torch.maximum(self.levels * misses, (self.levels - 1) * misses)
        return errors[..., 0].square() + QUANTILE_WEIGHT * pinball.mean(-1)

    def _guess(self, quantiles: Tensor, least: Tensor) -> Tensor:
        """A draw from the forecast itself, given that the life lasted this long (stochastic EM)."""
        first = 2 * quantiles[..., :1] - quantiles[..., 1:2]
        last = 2 * quantiles[..., -1:] - quantiles[..., -2:-1]
        knots, shares = torch.cat([first, quantiles, last], -1), self.bounds.diff()
        widths = knots.diff().clamp(min=1e-6)
        passed = (((least - knots[..., :-1]) / widths).clamp(0, 1) @ shares)[..., None]
        level = passed + (1 - passed) * torch.rand_like(passed)
        drawn = first + (((level - self.bounds[:-1]) / shares).clamp(0, 1) * widths).sum(-1, True)
        return drawn.maximum(least + 1 / self._cap)


def fit_readout(
    readout: nn.Module, loss: ForecastLoss, rows: tuple[Tensor, Tensor, Tensor], steps: int
) -> None:
    """`rows` holds each reading's features, its `remaining` and its `failed`."""
    features, remaining, failed = rows

    def sample_loss() -> Tensor:
        some = torch.randint(len(features), [ROWS_IN_A_STEP], device=features.device)
        losses: Tensor = loss(readout(features[some]), remaining[some], failed[some])
        return losses.mean()

    descend(list(readout.parameters()), sample_loss, steps)
