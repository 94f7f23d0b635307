"""Simulated lives for a bundle with a wear model. They are no benchmark of that model."""

import numpy as np

from rulstream.arrays import Doubles, Floats
from rulstream.model.bundle import Manifest
from rulstream.model.screening import Conditions
from rulstream.model.wear import FaultMode, Wear, worn

# The real tails are shorter than a normal's, and an engine from far out would look like no other.
MOST_DEVIATIONS = 2.0


def simulate_life(
    manifest: Manifest,
    rng: np.random.Generator,
    length: int | None = None,
    mode: int | None = None,
) -> Floats:
    """Cycles 1 to `length` of an engine that fails at the last: [length, settings + sensors].

    The length and the fault mode, an index into `manifest.wear.modes`, are drawn unless given.
    """
    wear = manifest.wear
    assert wear, "only a bundle with a wear model knows its lives"
    conditions = Conditions(manifest.conditions, manifest.setting_scales)
    length = length or draw_length(wear, rng)
    fault = _draw_mode(wear, rng, length) if mode is None else wear.modes[mode]
    drift = _draw_trend(fault, rng, length)
    settings = _draw_settings(manifest, wear, conditions, rng, length)
    nearest = conditions.nearest(settings)
    if wear.departures:
        places = np.column_stack([drift @ np.transpose(wear.axes), np.ones(length)])
        drift += np.einsum("ra,ras->rs", places, np.array(wear.departures)[nearest])
    drift += rng.standard_normal(drift.shape) * wear.noise
    healthy, spread = conditions.healthy_at(settings)
    values = np.hstack([settings, healthy + drift * spread], dtype=np.float32)
    return values.clip(conditions.low[nearest], conditions.high[nearest])


def draw_length(wear: Wear, rng: np.random.Generator) -> int:
    levels = np.linspace(0, 1, len(wear.life_lengths))
    return max(1, round(float(np.interp(rng.random(), levels, wear.life_lengths))))


def _draw_mode(wear: Wear, rng: np.random.Generator, length: int) -> FaultMode:
    """One of the modes that have had a life this long, if any has."""
    modes = [mode for mode in wear.modes if mode.shortest <= length <= mode.longest] or wear.modes
    shares = np.array([mode.share for mode in modes])
    return modes[rng.choice(len(modes), p=shares / shares.sum())]


def _draw_trend(mode: FaultMode, rng: np.random.Generator, length: int) -> Doubles:
    along = np.interp(np.log(length), np.log([mode.shortest, mode.longest]), [0, 1])
    traits = np.array([1 - along, along]) @ [mode.traits_of_shortest, mode.traits_of_longest]
    for variation in mode.variations:
        traits += np.clip(rng.normal(), -MOST_DEVIATIONS, MOST_DEVIATIONS) * np.array(variation)
    start, end = traits[:-1].reshape(2, -1)
    progress = worn(np.arange(1.0, length + 1) / length, np.exp(traits[-1]))
    trend: Doubles = start + np.outer(progress, end - start)
    return trend


def _draw_settings(
    manifest: Manifest, wear: Wear, conditions: Conditions, rng: np.random.Generator, length: int
) -> Floats:
    count = conditions.setting_count
    if rng.random() < wear.steady_share:
        kept = wear.steady_settings[rng.integers(len(wear.steady_settings))]
        settings = np.tile(kept, (length, 1))
    else:
        shares = np.array([one.share for one in manifest.conditions])
        settings = conditions.centres[rng.choice(len(shares), length, p=shares / shares.sum())]
        if manifest.conditions[0].slopes:
            settings = settings + rng.uniform(-1, 1, settings.shape) * manifest.setting_scales
    nearest = conditions.nearest(settings)
    low, high = conditions.low[nearest, :count], conditions.high[nearest, :count]
    return settings.astype(np.float32).clip(low, high)
