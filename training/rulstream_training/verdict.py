"""How a model did on held-out engines, beside a baseline that knows only their age."""

from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Ints
from rulstream_training.calibration import (
    FEWEST_ENGINES,
    Answer,
    HeldOut,
    calibrate,
    covered,
)
from rulstream_training.evaluation.metrics import root_mean_square

CLEARLY_BETTER = 0.9
PARTS = 5


@dataclass(frozen=True)
class Verdict:
    """Over every reading of the held-out engines' failed lives, in cycles, against capped RUL."""

    engines: int
    rmse: float
    age_only_rmse: float
    coverage: float
    width: float

    @property
    def cautions(self) -> list[str]:
        cautions = []
        if self.rmse > CLEARLY_BETTER * self.age_only_rmse:
            cautions.append(
                "The model is no better than knowing the age alone: don't plan on its numbers."
            )
        if self.engines < FEWEST_ENGINES:
            cautions.append(
                f"There are too few lives to calibrate: {self.engines} held-out engines failed, "
                f"and 90% intervals need {FEWEST_ENGINES}. Read them as rough."
            )
        return cautions


def judge(held: HeldOut, age_only: np.ndarray, cap: int) -> Verdict:
    """Each engine's intervals are calibrated without it, or their coverage could not fail."""
    engines, places = np.unique(held.engines, return_inverse=True)
    inside, widths = np.zeros(len(places)), np.zeros(len(places))
    for part in range(min(PARTS, len(engines))):
        rows = places % PARTS == part
        some, calibration = held.only(rows), calibrate(held.only(~rows | rows.all()), cap)
        answers = Answer(calibration, cap)(some.forecasts, some.strangeness)
        inside[rows], widths[rows] = covered(some, calibration, cap), answers[:, 2] - answers[:, 1]
    rul, truth = (held.forecasts[:, 0].clamp(0, 1) * cap).numpy(), held.truth.numpy()
    ours, by_age = (round(root_mean_square(one - truth), 2) for one in (rul, age_only))
    coverage, width = round(float(inside.mean()), 3), round(float(widths.mean()), 1)
    return Verdict(len(engines), ours, by_age, coverage, width)


def rul_by_age(failures: Ints, cycles: Ints, cap: int) -> np.ndarray:
    """At each of `cycles`, the mean capped RUL of the lives that got so far."""
    ends = np.sort(failures)
    totals = np.append(0, ends.cumsum())
    alive, far = np.searchsorted(ends, cycles), np.searchsorted(ends, cycles + cap)
    left = totals[far] - totals[alive] - (far - alive) * cycles + (len(ends) - far) * cap
    return np.asarray(left / np.maximum(len(ends) - alive, 1))
