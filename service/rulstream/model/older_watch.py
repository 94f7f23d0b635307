"""A watch for bundles of formats 1 and 2, which have none.

Their manifests keep enough of the training lives to simulate more. Real lives vary in more ways
than those do, so a change counts only if it is large beside the range that training showed.
"""

from typing import NamedTuple

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.model.normal import Watch
from rulstream.model.screening import Conditions
from rulstream.model.simulator import simulate_life
from rulstream.model.watch_fitting import MARGIN, UNLIMITED, fit_watch
from rulstream.model.watch_rule import FAST, LEVEL, SLOW

LIVES, MOST_READINGS = 32, 30_000
RANGES_PLAUSIBLE = 5  # the trained range, and twice that to each side
LEAST_SHARE = 0.15  # of the trained range
NOISY = 0.5  # of the spread early in life
FROZEN_AFTER = 20  # cycles


class Simulated(NamedTuple):
    cycles: Ints
    values: Floats
    lengths: Ints


def older_watch(manifest: Manifest) -> Watch:
    assert manifest.wear
    rng, conditions = (
        np.random.default_rng(0),
        Conditions(manifest.conditions, manifest.setting_scales),
    )
    count = int(np.clip(MOST_READINGS // np.median(manifest.wear.life_lengths), 4, LIVES))
    lives = [simulate_life(manifest, rng) for _ in range(count)]
    cycles = np.concatenate([np.arange(1, len(life) + 1) for life in lives])
    simulated = Simulated(cycles, np.vstack(lives), np.array([len(life) for life in lives]))

    low, high = (ends[:, conditions.setting_count :] for ends in (conditions.low, conditions.high))
    trained = (high - low).astype(np.float64) / RANGES_PLAUSIBLE
    watch = fit_watch(manifest, simulated, LEAST_SHARE * trained)
    spreads = np.array([one.spread for one in watch.patterns])
    for limits, room in (
        (watch.below, conditions.healthy - low),
        (watch.above, high - conditions.healthy),
    ):
        reached = MARGIN * ((room - 2 * trained) / spreads).max(axis=0)
        for view in LEVEL, FAST + LEVEL, SLOW + LEVEL:
            limits[view] = np.maximum(limits[view], reached).tolist()

    # Simulated values have no last digit, so they never stand still or repeat as real ones may.
    noisy = np.array(manifest.wear.noise) > NOISY
    watch.flicker = [0.0] * len(noisy)
    watch.frozen_after = np.where(noisy, FROZEN_AFTER, UNLIMITED).tolist()
    watch.repeats = int(np.count_nonzero(manifest.wear.noise)) <= max(2, len(noisy) // 2)
    return watch
