"""Which times the service refuses, because the sender's clock must be wrong."""

import numpy as np

from rulstream.arrays import Doubles
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.readings import timestamp

LEAST_LEEWAY = 600
YEAR_1971 = 365 * 24 * 3600


def wrong_times(manifest: Manifest, times: Doubles, now: float) -> dict[int, InvalidInput]:
    """By row: those more than a step, and ten minutes, ahead of `now`, and those of 1970."""
    latest = now + max(LEAST_LEEWAY, manifest.timing.step_seconds if manifest.timing else 0)
    found = {}
    for row in np.flatnonzero((times > latest) | (np.abs(times) < YEAR_1971)).tolist():
        given = timestamp(float(times[row]))
        if times[row] > latest:
            cause = f"{given} is ahead of the service's clock, which says {timestamp(int(now))}"
        else:
            cause = f"{given} is what a clock shows that was never set"
        found[row] = InvalidInput(f"time: {cause}. Check the sender's clock and zone.")
    return found
