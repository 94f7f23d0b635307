"""From forecasts to the answers that are served, with intervals calibrated on held-out engines.

A forecast is [..., 1 + quantiles]: the mean of the capped RUL, then its quantiles, in caps.
The scales found here are applied to the model trained on all engines, so the guarantee of coverage
is approximate.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model import limit_network
from rulstream.model.coverage import covered
from rulstream_training.compiled import evaluate
from rulstream_training.graph import Value

LEVELS = limit_network.LEVELS  # so that a wear model's quantiles and a limit's can be compared
Q05, Q10, MEDIAN, Q95 = (LEVELS.index(level) for level in (0.05, 0.1, 0.5, 0.95))
MISS_RATE = 0.1
FEWEST_ENGINES = 10
NEAR, FAR = 0.25, 0.6  # the medians, in caps, at which each of the two scales holds alone
SCALES, REACHES = np.geomspace(0.5, 8, 128), np.geomspace(1, 6, 64)
MOST_ROWS = 40_000


@dataclass(frozen=True)
class Calibration:
    near: float = 1.0
    far: float = 1.0
    """How much wider than its forecast the distribution is, near failure and far from it."""
    reach: float = 1.0
    """How much further still the lower end reaches, far from failure."""
    least: float = 0.0
    """The share of the estimate by which the interval extends to each side, at least."""


@dataclass(frozen=True)
class HeldOut:
    """Readings whose capped RUL is known, each scored by a model that never saw its engine."""

    forecasts: Floats
    truth: Floats
    """Capped, in cycles."""
    engines: Ints
    lives: Ints
    """Each reading's place among the task's lives."""
    cycles: Ints
    hard: Flags
    """Whether the reading is from a copy of its life that was put through hardships."""

    def only(self, rows: Flags | slice) -> "HeldOut":
        return HeldOut(*(getattr(self, field.name)[rows] for field in fields(self)))

    def answers(self, calibration: Calibration, cap: int) -> Floats:
        nodes = partial(answer, calibration=calibration, cap=cap)
        return evaluate(nodes, self.forecasts, at_once=4096)


def answer(forecast: Value, calibration: Calibration, cap: int) -> Value:
    """The nodes from a forecast to a graph's `prediction`. Its fourth column is unused, and 0."""
    near, far = calibration.near, calibration.far
    mean, *quantiles = np.eye(1 + len(LEVELS))
    median = quantiles[MEDIAN]
    # An interval that reaches the cap can't miss above, so it may miss a tenth below: as the
    # 95% quantile passes the cap, the lower end slides from the 5% quantile to the 10% one.
    wanted = np.stack([quantiles[Q05], quantiles[Q10], quantiles[Q95], *quantiles], 1)
    away = wanted - median[:, None]
    # The scale runs on a line from `near` to `far`, and all else is linear in the forecast.
    fars = far * np.array([calibration.reach] * 2 + [1] * (1 + len(LEVELS)))
    slope = cap * (fars - near) / (FAR - NEAR) * away
    level = cap * (median[:, None] + near * away) - NEAR * slope
    means = cap * np.outer(mean, [1, 1 - calibration.least, 1 + calibration.least])
    terms = forecast @ np.hstack([means, median[:, None], level, slope])
    rul, below, above, middle, levels, slopes = terms.split([1] * 4 + [wanted.shape[1]] * 2)
    least, most, upper, scaled = (levels + slopes * middle.clip(NEAR, FAR)).split(
        [1, 1, 1, len(LEVELS)]
    )
    lower = (least + upper - cap).maximum(least).minimum(most, below)
    estimate = forecast.graph.concat([rul, lower, upper.maximum(above)]).clip(0, cap)
    return forecast.graph.concat([estimate, middle * 0, scaled])


def calibrate(held: HeldOut, cap: int) -> Calibration:
    """Conformal risk control: every engine counts once, however many readings it has."""
    count = len(np.unique(held.engines[held.truth < cap]))
    allowed = max(MISS_RATE - (1 - MISS_RATE) / max(count, 1), MISS_RATE / 3)
    calibration = Calibration(least=round(1 / (count + 1), 3) if count < FEWEST_ENGINES else 0)
    held = held.only(~held.hard)
    held = held.only(slice(None, None, len(held.truth) // MOST_ROWS + 1))
    near = held.forecasts[:, 1 + MEDIAN] < (NEAR + FAR) / 2
    # Engines plainly beyond the cap are always covered, and would hide the misses of the rest.
    far = ~near & (held.forecasts[:, 1 + Q10] < 1)

    def holds(some: HeldOut, trial: Calibration) -> bool:
        missed = ~covered(some.answers(trial, cap), some.truth, cap)
        return by_engine(missed, some.engines) <= allowed

    def reaches(some: HeldOut, trial: Calibration) -> bool:
        """Only the lower end moves, so it is enough that it causes at most half the misses."""
        answers = some.answers(trial, cap)
        missed = ~covered(answers, some.truth, cap)
        movable = (some.truth < answers[:, 1]) & (some.forecasts[:, 1 + MEDIAN] > NEAR)
        late = by_engine(missed & movable, some.engines)
        return late <= allowed / 2 or by_engine(missed, some.engines) <= allowed

    for name, rows in [("near", near), ("far", far)] * 2:
        calibration = _least(calibration, name, SCALES, held.only(rows), holds)
    # A failure that gives little notice is rare among all readings, but it is what people plan for.
    return _least(calibration, "reach", REACHES, held.only(held.truth < cap), reaches)


def _least(
    calibration: Calibration,
    name: str,
    values: Doubles,
    held: HeldOut,
    enough: Callable[[HeldOut, Calibration], bool],
) -> Calibration:
    """With the least of `values` for that field that is enough, or else the last."""
    if not len(held.truth):
        return calibration
    trials = [replace(calibration, **{name: value}) for value in values.round(3).tolist()]
    return trials[bisect_left(trials, True, hi=len(trials) - 1, key=partial(enough, held))]


def by_engine(values: Flags, engines: Ints) -> float:
    """The mean over engines of each one's mean."""
    counts = np.bincount(engines)
    return float((np.bincount(engines, values)[counts > 0] / counts[counts > 0]).mean())
