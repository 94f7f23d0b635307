"""Whether one model's errors are lower than another's on the same lives, and how surely."""

import math
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Doubles, Ints

RISK = 0.05  # of naming a better model where all are as good
DRAWS, DRAWS_AT_ONCE = 10_000, 100


@dataclass(frozen=True)
class Lead:
    """How much lower one model's RMSE is than another's, and the range that the lives allow."""

    size: float
    low: float
    high: float


def lead(ours: Doubles, theirs: Doubles, lengths: Ints, risk: float = RISK) -> Lead:
    """From each life's sum of squared errors. A life's readings err together, so it counts once.

    The range is that of the lead over random halves of the lives (Hartigan's subsamples, 1969). It
    leaves out zero just when a paired sign-flip test does, so unlike a bootstrap it is not too sure
    of a handful of lives.
    """
    totals, rng = np.column_stack([ours, theirs, lengths]), np.random.default_rng(0)
    shape = (DRAWS_AT_ONCE, len(lengths))
    halves = [rng.integers(2, size=shape) @ totals for _ in range(DRAWS // DRAWS_AT_ONCE)]
    sums = np.vstack([totals.sum(axis=0), *halves])
    errors = np.sqrt(sums[:, :2] / sums[:, 2:].clip(min=1))
    leads = errors[:, 1] - errors[:, 0]
    low, high = np.quantile(leads, [risk / 2, 1 - risk / 2])
    return Lead(float(leads[0]), float(low), float(high))


def fewest_lives(risk: float = RISK) -> int:
    """With fewer, even a lead on every life could be chance."""
    return math.ceil(math.log2(2 / risk))
