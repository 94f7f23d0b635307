"""The shipped network that turns a sensor's course into quantiles of the time to its limit."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.kernels import lean_kernel
from rulstream.model.bundle import shipped_folder
from rulstream.model.device import cpu_session
from rulstream.model.limit import Site
from rulstream.model.limit_features import (
    CYCLES_PAST,
    SPACING,
    SPAN,
    STATE_SIZE,
    UNSEEN_FOR,
    Course,
    features_of,
    site_numbers,
)

LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
ROWS_AT_ONCE = 512  # whose layers stay in the CPU's cache
MOST_LOG = 30
MEDIAN = LEVELS.index(0.5)
# On a perfectly smooth signal the network is surer than it is right. So the quantiles lie at least
# as far from the median as those of an error of 15%.
LEAST_OFFSETS = tuple(NormalDist(0, 0.15).inv_cdf(level) for level in LEVELS)


class LimitNetwork:
    """It runs on the CPU on any device: a copy to a GPU would take longer than it does."""

    def __init__(self, graph: bytes) -> None:
        self.graph, self._session = graph, cpu_session(graph)

    def quantiles(self, features: Floats, context: Doubles) -> Doubles:
        """[readings, LEVELS], in cycles: 0 past the limit, and NaN before the first value."""
        cycles = np.empty((len(features), len(LEVELS)))
        for first in range(0, len(features), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            cycles[rows] = self._session.run(["quantiles"], {"features": features[rows]})[0]
        _in_cycles(cycles, context)
        return cycles


@lean_kernel
def _in_cycles(quantiles: Doubles, context: Doubles) -> None:
    """The network gives logarithms of shares of the life so far. Changes them in place."""
    for row, known in enumerate(context):
        median = quantiles[row, MEDIAN]
        for n, least in enumerate(LEAST_OFFSETS):
            if not known[SPAN]:
                quantiles[row, n] = np.nan
            elif known[CYCLES_PAST]:
                quantiles[row, n] = 0
            else:
                offset = math.copysign(max(abs(quantiles[row, n] - median), abs(least)), least)
                cycles = math.exp(min(median + offset, MOST_LOG)) * known[SPAN] - known[SPACING]
                # The limit comes no later for not being watched.
                quantiles[row, n] = max(cycles - known[UNSEEN_FOR], 0)


@cache
def shipped_network() -> LimitNetwork:
    return LimitNetwork((shipped_folder().parent / "limits" / "network.onnx").read_bytes())


def time_to_limit(
    cycles: Ints, distances: Doubles, lengths: Ints, site: Site | None = None
) -> Doubles:
    """[readings, LEVELS]: the cycles until `distances` stays below 0, for lives laid end to end."""
    states = np.zeros((len(lengths), STATE_SIZE), np.float32)
    course = Course.of_lives(cycles, distances, lengths)
    return shipped_network().quantiles(*features_of(course, site_numbers(site), states))
