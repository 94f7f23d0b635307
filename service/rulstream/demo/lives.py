"""Made-up lives for any bundle, and the faults that the demo shows in them."""

import numpy as np

from rulstream.arrays import Floats
from rulstream.demo.pumps import BUNDLE_ID, pump_life
from rulstream.model.bundle import Manifest
from rulstream.model.runtime import Model
from rulstream.model.simulator import simulate_life

PLAIN_LENGTH = 200
PLAIN_NOISE = 0.02  # of the distance to a limit
DEPARTURE_SPREADS = 24


def made_up_life(manifest: Manifest, rng: np.random.Generator) -> Floats:
    """[cycles, settings + sensors], to a failure or a limit if the bundle knows of either."""
    if manifest.id == BUNDLE_ID:
        return pump_life(rng)
    if manifest.wear:
        return simulate_life(manifest, rng)
    usual = max(range(len(manifest.conditions)), key=lambda n: manifest.conditions[n].share)
    condition, names = manifest.conditions[usual], [sensor.name for sensor in manifest.sensors]
    sensors = np.tile(np.array(condition.healthy, np.float64), (PLAIN_LENGTH, 1))
    if manifest.watch:
        pattern = manifest.watch.patterns[usual]
        noise = rng.multivariate_normal(
            pattern.mean, pattern.covariance, PLAIN_LENGTH, check_valid="ignore"
        )
        sensors += noise * pattern.spread / 2
    for limit in manifest.limits:
        column = names.index(limit.sensor)
        if not manifest.has_history:
            sensors[:, column] = limit.value - limit.direction * (abs(limit.value) / 2 or 1)
        worn = np.linspace(0, 1 if limit is manifest.limits[0] else 0, PLAIN_LENGTH) ** 3
        room = limit.value - sensors[:, column].mean()
        sensors[:, column] += room * rng.normal(worn, 0 if manifest.has_history else PLAIN_NOISE)
    return np.hstack([np.tile(condition.centre, (PLAIN_LENGTH, 1)), sensors], dtype=np.float32)


def lose_a_sensor(manifest: Manifest, values: Floats, first: int) -> None:
    """In place, unless too few would be left."""
    if len(manifest.sensors) >= 3:
        values[first:, -1] = np.nan


def add_departure(model: Model, values: Floats, first: int) -> None:
    """In place: a sensor with no limit jumps, as it does in no known wear."""
    manifest = model.manifest
    limited = {limit.sensor for limit in manifest.limits}
    free = [n for n, sensor in enumerate(manifest.sensors) if sensor.name not in limited]
    if free:
        sensor = free[len(free) // 2]
        spread = max(pattern.spread[sensor] for pattern in model.watch.patterns)
        values[first:, len(manifest.settings) + sensor] += DEPARTURE_SPREADS * spread
