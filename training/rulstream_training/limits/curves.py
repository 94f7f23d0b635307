"""Made-up sensors on their way to a limit. They are all that the limits' network learns from.

A curve is a distance from the limit: about 1 when new, and below 0 when past. The shares below
are a belief about equipment in general, not measurements.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

from rulstream.arrays import Doubles, Ints
from rulstream_training.limits.history import first_stay_past

TYPICAL_LIFE, LIFE_SPREAD, SHORTEST_LIFE = 260, 1.7, 5  # readings, log-normal
TRAITS = 64
# The share of a site's machines that never wear. No history rules out a first failure.
SOUND_SHARES = (0.0, 0.0, 0.03, 0.2, 0.6, 0.88)
STRANGERS = 0.06  # lives that have nothing in common with their site's


@dataclass(frozen=True)
class Curve:
    cycles: Ints
    distances: Doubles
    """The readings, up to and with the one at which it stays past the limit, if that was seen."""
    end: float
    """The cycle from which it stays past the limit, which may lie far beyond the readings."""
    sound: bool


class Traits:
    """One life's random choices, in a fixed order, so that a site's lives make similar ones."""

    def __init__(self, shares: Doubles) -> None:
        self._shares: Iterator[float] = iter(shares.tolist())

    def between(self, low: float = 0, high: float = 1) -> float:
        return low + (high - low) * next(self._shares)

    def scale(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.between())

    def sometimes(self, chance: float, low: float, high: float) -> float:
        """A scale, or else 0."""
        happens, size = self.between() < chance, self.scale(low, high)
        return size if happens else 0.0


def made_up_fleet(rng: np.random.Generator, size: int = 12) -> list[Curve]:
    """The lives of one site, which may be nearly alike or hardly at all."""
    shared, sound_share = rng.standard_normal(TRAITS), rng.choice(SOUND_SHARES)
    difference = math.exp(rng.uniform(math.log(0.04), math.log(0.7)))
    watched_for = int(math.exp(rng.uniform(math.log(200), math.log(5000))))
    curves = []
    for _ in range(size):
        own = 1 if rng.random() < STRANGERS else difference
        normal = math.sqrt(1 - own**2) * shared + own * rng.standard_normal(TRAITS)
        curves.append(_curve(Traits(ndtr(normal)), rng.random() < sound_share, watched_for, rng))
    return curves


def _curve(traits: Traits, sound: bool, watched_for: int, rng: np.random.Generator) -> Curve:
    life = SHORTEST_LIFE + TYPICAL_LIFE * math.exp(LIFE_SPREAD * ndtri(traits.between()))
    # What is inspected rather than logged has few readings, and careful ones.
    inspected = traits.sometimes(0.15, SHORTEST_LIFE, 40)
    life = inspected or life
    count = watched_for if sound else min(watched_for, int(1.6 * life) + 5)
    ages = _wandering_ages(traits, count, life, rng)
    worn = _wear(traits, np.minimum(ages, 1.7))
    if sound:
        worn = rng.uniform(-0.2, 0.3) * (rng.random() < 0.15) * -np.expm1(-3 * ages)
    run_in, settles = traits.sometimes(0.3, 0.03, 0.5), traits.scale(0.005, 0.12)
    run_in *= 1 if traits.between() < 0.55 else -1
    worn = run_in * -np.expm1(-ages / settles) + (1 - run_in) * worn
    distances = 1 - worn - _disturbances(traits, worn.clip(0, 1), life, sound, rng)
    if traits.between() < 0.3:  # it is stopped at the first true value past the limit
        distances[np.minimum.accumulate(distances) < 0] = -1
    distances = _mishaps(distances, rng) * math.exp(traits.between(-0.3, 0.3))

    # A machine may be first seen in mid-life.
    first = int(rng.uniform(0, 0.8) * min(life, count)) if rng.random() < 0.12 else 0
    distances = distances[first:]
    last = first_stay_past(distances < 0, to_the_end=False)
    if last >= 0:
        end, distances = last + 1.0, distances[: last + 1]
    elif sound:
        end = len(distances) + math.exp(rng.normal(math.log(30_000), 1.5))
    else:
        end = len(distances) + max(1 - ages[-1], 0.05) * life
    seen = _seen(len(distances), rng)
    return Curve(seen + 1, distances[seen], end, sound)


def _wandering_ages(traits: Traits, count: int, life: float, rng: np.random.Generator) -> Doubles:
    """Each reading's share of the life, at a pace that changes with the work."""
    slow = traits.sometimes(0.88, 0.035, 0.6) * _wander(count, life * traits.scale(0.05, 1), rng)
    quick = traits.sometimes(0.4, 0.1, 1) * _wander(count, traits.scale(0.3, 5), rng)
    paces = np.exp(slow + quick - quick.var() / 2)
    ages: Doubles = (paces.cumsum() - paces[0]) / life
    return ages


def _wear(traits: Traits, ages: Doubles) -> Doubles:
    """From 0 at age 0 to 1 at age 1."""
    kind, first, second, third = (traits.between() for _ in range(4))
    abrupt, reached = traits.between() < 0.05, traits.between(0, 0.8)
    jump = traits.sometimes(0.35, 0.15, 0.95)
    if kind < 0.05:  # slows down, as a coating's growth does
        worn = np.expm1(-(0.2 + 2 * first) * ages) / math.expm1(-(0.2 + 2 * first))
    elif kind < 0.16:
        worn = ages
    elif kind < 0.26:
        worn = ages ** (0.45 * 8**first)
    elif kind < 0.36:
        worn = _exponential(ages, 0.4 * 18**first)
    elif kind < 0.59:  # runs away in a finite time, as a crack does by Paris's law
        burst, power = 1 + 0.02 * 30**first, 0.3 * 7**second
        worn = np.maximum(1 - ages / burst, 0.004) ** -power - 1
        steady = max(0, third - 0.6)
        worn = steady * ages + (1 - steady) * worn / ((1 - 1 / burst) ** -power - 1)
    elif kind < 0.83:  # steady wear, then a knee
        steady = 0.08 + 0.7 * first
        knee = _exponential(ages, 2.5 * 6**second)
        worn = steady * ages ** min(1, 0.5 + third) + (1 - steady) * knee
    elif kind < 0.96:  # little or nothing, until a fault begins
        onset, steady = 1 - 0.008 * 105**first**0.4, max(0, third - 0.4) * 0.7
        fault = (np.maximum(ages - onset, 0) / (1 - onset)) ** (0.9 + 1.6 * second)
        fault = jump * (ages > onset) + (1 - jump) * fault
        worn = steady * ages + (1 - steady) * fault
    else:  # an S
        curve = np.tanh((1.5 + 3 * first) * (np.append(ages, [0, 1]) - 0.5 - 0.4 * second))
        worn = 0.8 * (curve[:-2] - curve[-2]) / (curve[-1] - curve[-2]) + 0.2 * ages
    if abrupt:  # fails with no warning, part of the way there
        return np.where(ages < 1, reached * worn, 2)
    return np.asarray(worn)


def _exponential(ages: Doubles, steepness: float) -> Doubles:
    return np.expm1(steepness * ages) / math.expm1(steepness)


def _disturbances(
    traits: Traits, worn: Doubles, life: float, sound: bool, rng: np.random.Generator
) -> Doubles:
    """All that a sensor shows besides wear."""
    count = len(worn)
    noise = traits.scale(0.0004, 0.2)
    if traits.between() < (0.08 if sound else 0.04):  # a counter, or a computed value
        return np.zeros(count)
    if not sound:
        noise *= min(1, math.sqrt(life / 100))
    elif rng.random() < 0.75:  # what is flat is seldom also smooth
        noise = math.sqrt(noise * 0.1)
    growth = 1 + traits.sometimes(0.3, 0.5, 4) * worn * min(1, 0.04 / noise)
    white = rng.standard_t(3, count) * 0.6 if traits.between() < 0.2 else rng.standard_normal(count)
    total = noise * white
    total += noise * traits.sometimes(0.4, 0.2, 2) * _wander(count, traits.scale(1, 80), rng)
    total *= growth

    swing, period = traits.between(), traits.scale(4, 3000)
    period = 365 if traits.between() < 0.4 else period
    if traits.between() < (0.5 if sound else 0.14):  # seasons and shifts
        swing = min(0.4, noise * 0.5 * 30**swing)
        total += swing * np.sin(2 * np.pi * (np.arange(count) / period + rng.random()))
    step, stays = traits.sometimes(0.12, 0.01, 0.25), traits.scale(1, 60)
    if step:  # modes of operation that no setting tells
        total += step * (_wander(count, stays, rng) > 0.3)
    relief, rests = traits.sometimes(0.2, 0.01, 0.15), traits.scale(3, 30)
    fades = math.exp(-1 / max(1, life / rests * traits.scale(0.05, 0.6)))
    if relief:  # a rest or a wash brings something back, for a while
        reliefs = (rng.random(count) < min(0.3, rests / life)) * rng.exponential(relief, count)
        total -= lfilter([1], [1, -fades], reliefs)
    return np.asarray(total)


def _wander(count: int, memory: float, rng: np.random.Generator) -> Doubles:
    """Noise of deviation 1 that takes `memory` readings to forget itself."""
    kept = math.exp(-1 / memory)
    shocks = rng.standard_normal(count)
    shocks[1:] *= math.sqrt(1 - kept**2)
    return np.asarray(lfilter([1], [1, -kept], shocks))


def _mishaps(distances: Doubles, rng: np.random.Generator) -> Doubles:
    count = len(distances)
    if rng.random() < 0.25:  # stray readings
        strays = rng.integers(count, size=rng.binomial(count, 0.001 * 30 ** rng.random()))
        sizes = rng.choice([-1, -1, 1], len(strays)) * np.exp(rng.normal(-1, 1.8, len(strays)))
        distances[strays] += sizes
    if rng.random() < 0.04:  # a spell of wrong values
        start, length = rng.integers(count), int(2 * 20 ** rng.random())
        distances[start : start + length] = 0.02 + math.exp(rng.normal(0, 2.5))
    if rng.random() < 0.08:  # a lasting step, as from a new probe
        distances[rng.integers(count) :] += rng.normal(0, 0.2)
    if rng.random() < 0.15:  # few digits
        digit = 0.003 * 30 ** rng.random()
        distances = (np.floor(distances / digit) + 0.5) * digit
    return distances


def _seen(count: int, rng: np.random.Generator) -> Ints:
    """The readings that arrive. The first and the last always do."""
    seen = np.ones(count, bool)
    if rng.random() < 0.15:
        seen = rng.random(count) < rng.uniform(0.2, 1)
    if rng.random() < 0.15:
        start = rng.integers(count)
        seen[start : start + int(count * rng.uniform(0.02, 0.4))] = False
    seen[[0, -1]] = True
    return np.flatnonzero(seen)
