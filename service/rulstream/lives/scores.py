"""How good the answers that were issued in a life were, once a failure has told its end."""

from typing import NamedTuple

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.model.bundle import RUL
from rulstream.model.coverage import covered


class LiveScores(NamedTuple):
    """Totals, so that those of many lives add up."""

    scored_lives: int = 0
    scored_cycles: int = 0
    squared_error: float = 0.0
    covered_cycles: int = 0


def score_failed_life(remaining: Ints, estimates: Floats, cap: int) -> LiveScores:
    """Rows with no RUL don't count."""
    given = ~np.isnan(estimates[:, RUL])
    truth, estimates = np.minimum(remaining[given], cap), estimates[given]
    squared_error = float(np.square(estimates[:, RUL] - truth).sum())
    inside = int(covered(estimates, truth, cap).sum())
    return LiveScores(int(given.any()), len(truth), squared_error, inside)
