"""Trains the limits' network on made-up examples, and writes it as ONNX."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from rulstream.arrays import Floats
from rulstream.model.limit_features import FEATURES, OWN_FEATURES
from rulstream.model.limit_network import LEVELS, MEDIAN
from rulstream_training.graph import Graph
from rulstream_training.limits.examples import CurveExamples
from rulstream_training.networks.descent import descend

WIDTHS = (FEATURES, 192, 128, 96)
BATCH = 1024
WITHOUT_HISTORY = 0.35  # of each batch
# Beyond three times the life so far, an error counts this much less.
FAR, FAR_WEIGHT = np.log(3), 0.25
# A late forecast costs more than an early one. So where wear is plain, a row counts for each
# quantile by this power of the share of its life that is over, which leans to the earlier end.
CAUTION = (0.0, 0.5, 0.75, 1.0, 1.25, 0.75, 0.4, 0.25, 0.0)
# Where little wear shows, the long lives count for more, or new machines would raise alarms.
PATIENCE = 0.5
LEAST_LIVED = 0.25, 0.05  # for each of the two, so that no row counts for nothing or for all
# Real equipment surprises more often than made-up curves, so each of LEVELS is aimed further out.
AIMS = (0.005, 0.035, 0.08, 0.23, 0.5, 0.76, 0.915, 0.96, 0.992)


class LimitPerceptron(nn.Module):
    def __init__(self, mean: Tensor, deviation: Tensor) -> None:
        super().__init__()
        self.mean, self.deviation = mean, deviation
        self.hidden = [nn.Linear(*sizes) for sizes in pairwise(WIDTHS)]
        self.median, self.steps = nn.Linear(WIDTHS[-1], 1), nn.Linear(WIDTHS[-1], len(LEVELS) - 1)
        self.layers = nn.ModuleList(self.hidden)  # so that their weights are trained
        # Each quantile is the median and the positive steps on the way to it, so none cross.
        step, level = np.arange(len(LEVELS) - 1)[:, None], np.arange(len(LEVELS))
        self.ladder = torch.tensor((step < level) * 1.0 - (step < MEDIAN), dtype=torch.float32)

    def forward(self, features: Tensor) -> Tensor:
        values = (features - self.mean) / self.deviation
        for layer in self.hidden:
            values = nn.functional.silu(layer(values))
        quantiles: Tensor = (
            self.median(values) + nn.functional.softplus(self.steps(values)) @ self.ladder
        )
        return quantiles

    def onnx(self) -> bytes:
        graph = Graph()
        values = (graph.input("features", ["rows", FEATURES]) - _array(self.mean)) / _array(
            self.deviation
        )
        for layer in self.hidden:
            values = values.op("Gemm", _array(layer.weight.T), _array(layer.bias))
            values = values * values.op("Sigmoid")
        median, steps = (
            values.op("Gemm", _array(layer.weight.T), _array(layer.bias))
            for layer in (self.median, self.steps)
        )
        quantiles = median + steps.op("Softplus") @ _array(self.ladder)
        model = graph.model({"quantiles": (quantiles, ["rows", len(LEVELS)])})
        return bytes(model.SerializeToString())


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()


def pinball(quantiles: Tensor, targets: Tensor, lived: Tensor, plain: Tensor) -> Tensor:
    errors = _near_first(targets)[:, None] - _near_first(quantiles)
    levels = torch.tensor(AIMS)
    early, late = (lived[:, None].clamp(min=least).log() for least in LEAST_LIVED)
    lean = plain[:, None] * early * torch.tensor(CAUTION) - (1 - plain[:, None]) * late * PATIENCE
    weights = lean.exp()
    return (weights * torch.maximum(levels * errors, (levels - 1) * errors)).mean()


def _near_first(logs: Tensor) -> Tensor:
    """A rising function, so the best quantiles stay the same."""
    return logs - (1 - FAR_WEIGHT) * torch.relu(logs - FAR)


def trained(examples: CurveExamples, steps: int, seed: int) -> LimitPerceptron:
    torch.manual_seed(seed)
    inputs, *answers = map(torch.from_numpy, examples)
    sample = inputs[torch.randint(len(inputs), (100_000,))]
    network = LimitPerceptron(sample.mean(dim=0), sample.std(dim=0).clamp(min=0.5))

    def loss() -> Tensor:
        rows = torch.randint(len(inputs), (BATCH,))
        batch = inputs.index_select(0, rows)
        batch[: int(WITHOUT_HISTORY * BATCH), OWN_FEATURES:] = 0
        return pinball(network(batch), *(one[rows] for one in answers))

    descend(list(network.parameters()), loss, steps)
    return network
