"""What the limits' network reads: running line fits of a sensor's distance from its limit.

Distances are given in units of the distance that is left, and times in units of the life so far,
so one network serves every unit and pace. The fits take the median of each three values in a row,
which a stray reading does not move. The network also sees the latest three as they are.

All that lasts from one reading to the next is in the float32 state, so a life gives the same
features in one call as in many.
"""

import math
from typing import NamedTuple

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.kernels import inner_kernel, lean_kernel, plain
from rulstream.model.limit import LARGEST, Site

# The newest value's weight in each fit. The first fits weigh a value by this power of its age,
# and so stretch with the life. The others keep their length, for a fault that begins late.
POWERS = (0.0, 1.0, 3.0, 7.0, 15.0, 40.0)
WEIGHTS = (0.025, 0.08, 0.25, 0.6)
FITS = len(POWERS) + len(WEIGHTS)
STEADY_FIT = FITS - 2  # gives the distance that is left
MEMORY = 4096  # readings; the network has seen no longer life
DUTY_FADES = 0.01  # a reading; the heaviest recent load is expected to come again
MOST_LIVES = 10  # the network has seen no larger site
MOST_RATIO = 1e6

# How far a reading is trusted. AFRESH also forgets all that came before it.
TRUSTED, DOUBTED, AFRESH = range(3)

# The state. AGE and SILENT are the cycles from the first value to the last, and since the last.
COUNT, AGE, SILENT, GAP, LAST, BEFORE, EARLIER, OPENING = range(8)
NOISE, RECENT_NOISE, DUTY, LOAD, PAST_FOR, FIRST_FIT = range(8, 14)
LAG, MEAN, TIME_VARIANCE, COVARIANCE, DEVIATION, FIT_SIZE = range(6)
STATE_SIZE = FIRST_FIT + FITS * FIT_SIZE

# The features are those of the whole course, then those of each fit, then the site's.
COURSE_FEATURES, FIT_FEATURES, SITE_FEATURES = 11, 4, 14
OWN_FEATURES = COURSE_FEATURES + FIT_FEATURES * FITS
FEATURES = OWN_FEATURES + SITE_FEATURES
# What turns the network's answer into cycles, and what a person is shown.
SPACING, SPAN, UNSEEN_FOR, DISTANCE, CYCLES_PAST, CONTEXT_SIZE = range(6)


def site_numbers(site: Site | None) -> Doubles:
    if site is None:
        return np.zeros(len(Site.model_fields))
    return np.array(list(site.model_dump().values()), np.float64)


class Course(NamedTuple):
    """One sensor's readings, for engines laid end to end."""

    lengths: Ints
    gaps: Ints
    """The cycles since the reading before."""
    distances: Doubles
    """From the limit; NaN where missing."""
    loads: Doubles
    """How much of the distance the operating condition took."""
    trust: Ints

    @classmethod
    def of_lives(cls, cycles: Ints, distances: Doubles, lengths: Ints) -> "Course":
        """Whole lives, with one operating condition and nothing in doubt."""
        gaps, distances = np.diff(cycles, prepend=0), plain(distances, np.float64)
        return cls(lengths, gaps, distances, np.zeros(len(gaps)), np.full(len(gaps), TRUSTED))


def features_of(
    course: Course, site: Doubles, states: Floats, state_at: int = 0, wanted: Flags | None = None
) -> tuple[Floats, Doubles]:
    """The features and the context at the `wanted` readings. Carries `states` on, in place.

    An engine with no value yet has a SPAN of 0.
    """
    wanted = np.ones(len(course.gaps), bool) if wanted is None else wanted
    count = np.count_nonzero(wanted)
    features, context = np.zeros((count, FEATURES), np.float32), np.zeros((count, CONTEXT_SIZE))
    _run(*course, site, states, state_at, wanted, features, context)
    return np.arcsinh(features, out=features), context


def paces(features: Floats) -> Floats:
    """The share of the distance left that the recent slope covers in as long again as the life."""
    slopes = features[:, COURSE_FEATURES + FIT_FEATURES * POWERS.index(3.0) + 1]
    return (np.sinh(slopes) / -3).astype(np.float32)


@lean_kernel
def _run(
    lengths: Ints,
    gaps: Ints,
    distances: Doubles,
    loads: Doubles,
    trust: Ints,
    site: Doubles,
    states: Floats,
    state_at: int,
    wanted: Flags,
    features: Floats,
    context: Doubles,
) -> None:
    row = written = 0
    for engine in range(len(lengths)):
        state = states[engine, state_at : state_at + STATE_SIZE]
        for _ in range(lengths[engine]):
            if trust[row] == AFRESH:
                for n in range(STATE_SIZE):
                    state[n] = 0
            if state[COUNT]:
                state[SILENT] += gaps[row]
            if state[PAST_FOR]:
                state[PAST_FOR] += gaps[row]
            if not math.isnan(distances[row]):
                _read(state, distances[row], loads[row], trust[row] == DOUBTED)
            if wanted[row]:
                if state[COUNT]:
                    _describe(state, site, features[written], context[written])
                written += 1
            row += 1


@inner_kernel
def _read(state: Floats, distance: float, load: float, doubted: bool) -> None:
    if distance >= 0:
        state[PAST_FOR] = 0
    elif not state[PAST_FOR]:
        state[PAST_FOR] = 1
    if math.isnan(load):  # without its settings, a reading is taken to be like the last
        load = state[LOAD]
    # How far past the limit a value lies says nothing of the way there.
    value = float(np.float32(min(max(distance, 0.0), LARGEST) + load))
    # A probe that froze or dropped out must not put the limit further off.
    if not (doubted and state[COUNT] and value >= state[LAST]):
        state[LOAD] = load
        _take(state, value)


@inner_kernel
def _take(state: Floats, value: float) -> None:
    if not state[COUNT]:
        state[LAST] = state[BEFORE] = value
        state[DUTY] = state[LOAD]
    state[DUTY] = max(state[LOAD], state[DUTY] + DUTY_FADES * (state[LOAD] - state[DUTY]))
    state[EARLIER], state[BEFORE] = state[BEFORE], state[LAST]
    state[LAST] = value
    state[COUNT] += 1

    earlier, before, last = float(state[EARLIER]), float(state[BEFORE]), float(state[LAST])
    median = max(min(earlier, before), min(max(earlier, before), last))
    count = min(max(state[COUNT] - 2.0, 1.0), MEMORY)
    if count == 1:
        state[OPENING] = median
    if state[COUNT] > 2:
        # A stray reading may only nudge the noise.
        bend = min(abs(earlier - 2 * before + last), 5 * state[NOISE] + abs(median - state[DUTY]))
        state[NOISE] += (bend - state[NOISE]) * max(1 / count, 0.01)
        state[RECENT_NOISE] += (bend - state[RECENT_NOISE]) * max(1 / count, 0.15)
    for fit in range(FITS):
        if fit < len(POWERS):
            weight = (POWERS[fit] + 1) / (POWERS[fit] + count)
        else:
            weight = max(WEIGHTS[fit - len(POWERS)], 1 / count)
        _add(state, FIRST_FIT + fit * FIT_SIZE, weight, median)
    state[AGE] += state[SILENT]
    state[GAP], state[SILENT] = state[SILENT], 0


@inner_kernel
def _add(state: Floats, fit: int, weight: float, value: float) -> None:
    """A median belongs to the middle one of its readings, and LAG counts back from that."""
    later, change = float(state[fit + LAG]) + state[GAP], value - state[fit + MEAN]
    kept, deviation = 1 - weight, float(state[fit + DEVIATION])
    state[fit + LAG] = kept * later
    state[fit + MEAN] = kept * state[fit + MEAN] + weight * value
    state[fit + TIME_VARIANCE] = kept * (state[fit + TIME_VARIANCE] + weight * later**2)
    state[fit + COVARIANCE] = kept * (state[fit + COVARIANCE] + weight * later * change)
    state[fit + DEVIATION] = math.sqrt(kept * (deviation**2 + weight * change**2))


@inner_kernel
def _line(state: Floats, number: int) -> tuple[float, float, float, float]:
    """A fit's distance now and slope, and the deviations that it explains and that it leaves."""
    fit = FIRST_FIT + number * FIT_SIZE
    variance = max(float(state[fit + TIME_VARIANCE]), 1e-9)
    slope = state[fit + COVARIANCE] / variance
    level = state[fit + MEAN] + slope * (state[fit + LAG] + state[GAP]) - state[DUTY]
    explained = slope * math.sqrt(variance)
    left = math.sqrt(max(float(state[fit + DEVIATION]) ** 2 - explained**2, 0.0))
    return level, slope, explained, left


@inner_kernel
def _describe(state: Floats, site: Doubles, features: Floats, context: Doubles) -> None:
    """Each factor puts the range that matters where the inverse sinh is still steep."""
    count, duty = float(state[COUNT]), float(state[DUTY])
    spacing = max(state[AGE] / max(count - 1, 1.0), 1.0)
    span = spacing * min(count, MEMORY)
    steady = _line(state, STEADY_FIT)[0]
    unit = abs(steady) + state[NOISE] / 2 + abs(state[FIRST_FIT + MEAN] - duty) / 100 + 1 / LARGEST

    features[0], features[1] = min(count, MEMORY), 10 / count
    features[2] = state[GAP] / spacing
    features[3] = state[FIRST_FIT + (STEADY_FIT - 1) * FIT_SIZE + LAG] / spacing
    features[4] = steady / unit
    features[5] = 10 * (state[LAST] - duty - steady) / unit
    features[6] = 2 * min(count, 50.0) * (state[LAST] - state[BEFORE]) / unit
    features[7] = 2 * min(count, 50.0) * (state[BEFORE] - state[EARLIER]) / unit
    features[8] = 5 * (state[OPENING] - duty - steady) / unit
    features[9], features[10] = 100 * state[NOISE] / unit, 100 * state[RECENT_NOISE] / unit
    for fit in range(FITS):
        level, slope, explained, left = _line(state, fit)
        at = COURSE_FEATURES + FIT_FEATURES * fit
        features[at] = 10 * (level - steady) / unit
        features[at + 1] = 3 * slope * span / unit
        features[at + 2] = 100 * left / unit
        features[at + 3] = 2 * explained / (left + abs(explained) / 100 + unit / 1e4)

    lives, length, opening, noise, swing, pace, fastest = site[:7]
    crossings, crossing_age, crossing_spread, half_way, near_end = site[7:]
    ours = features[OWN_FEATURES:]
    if lives:
        ours[0], ours[1], ours[2] = 1, min(lives, MOST_LIVES), 10 * length / span
        ours[3] = 5 * (opening - duty - steady) / unit
        ours[4], ours[5] = 100 * noise / unit, 30 * swing / unit
        ours[6], ours[7] = 10 * pace * span / unit, 10 * fastest * span / unit
    if crossings:
        ours[8], ours[9] = 1, min(crossings, MOST_LIVES)
        ours[10] = 3 * math.log((state[AGE] + spacing) / crossing_age)
        ours[11] = 10 * crossing_spread
        ours[12] = 5 * (half_way - duty - steady) / unit
        ours[13] = 5 * (near_end - duty - steady) / unit
    for n in range(FEATURES):
        features[n] = min(max(features[n], -MOST_RATIO), MOST_RATIO)

    context[SPACING], context[SPAN], context[UNSEEN_FOR] = spacing, span, state[SILENT]
    context[DISTANCE], context[CYCLES_PAST] = steady + duty - state[LOAD], state[PAST_FOR]
