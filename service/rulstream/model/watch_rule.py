"""The watch's rule: which sensors differ from what is expected of them.

A sensor has three residuals, in spreads: from the healthy level at its settings, from what the
other sensors tell of it, and from the engine's own past. Each is seen as it is now and averaged at
two speeds, and one more average tells how rough the sensor is. A sensor is abnormal while any of
these views goes further than training allows. The anomaly score is how far, with 1 at that limit.

Where each engine has levels of its own, its sensors tell of each other by their moves from those.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.kernels import inner_kernel, kernel
from rulstream.model import outputs as out
from rulstream.model.normal import VIEWS


class Answer(IntEnum):
    """What a person has said of a sensor, at a reading; 0 is nothing."""

    IGNORE = 1
    """At every reading while it is known to be broken."""
    RELEARN = 2
    """At the reading after which its level is the new normal."""


# The views: the three residuals now, then fast, then slow, and the roughness.
LEVEL, OTHERS, PAST = range(3)
FAST, SLOW, ROUGH = 3, 6, 9
FAST_WEIGHT, ROUGH_WEIGHT, SLOW_WEIGHT = (np.float32(1 / n) for n in (4, 8, 16))
# An average that passes its limit is held this far past it, so it neither flickers nor winds up.
# An erratic sensor has some good readings by chance, so its roughness may go further.
HELD_AT, ROUGH_HELD_AT = 1.3, 2.0
# Wear may go further, but an engine is never healthy with a sensor this many spreads from healthy,
# once or for longer, or this rough.
FAR_ONCE, FAR_FOR_LONGER, FAR_ROUGH = 8.0, 3.5, 2.0
JUMP = 1.5  # times its limit, from one reading to the next
FEW_READINGS = 8  # a past of so many counts half
LEARNING_READINGS = 12
LEFT_UNTOLD = 0.5  # of a sensor's variance
READINGS_REMEMBERED = 16
LARGEST = 1e6  # spreads

# An engine's state is a row of sensors for each average and for each of these. After the rows come
# the cycles since the wear model saw a reading, and the fingerprints of the last readings.
# SHIFT is a new normal's distance from the old, in the sensor's own unit.
# OUT_FOR counts the cycles for which a sensor has been abnormal, or below 0 those of being FAR.
PAST_LEVEL, PAST_READINGS, SHIFT, TO_LEARN, LAST_VALUE, STILL_FOR, OUT_FOR = range(7, 14)
OWN_LEVEL, OWN_READINGS = 14, 15  # only where engines have levels of their own

HEALTHY, SPREAD, MEAN = range(3)
LOW, HIGH, PER_LOW, PER_HIGH = range(4)
FLICKER, FROZEN_AFTER, LIMITED_SIDES = range(3)


class Tables(NamedTuple):
    closeness: Doubles
    """[condition, settings + 1]: see `Conditions.nearest`."""
    plausible: Floats
    """[condition, LOW or HIGH, column]"""
    centres: Floats
    slopes: Floats
    levels: Doubles
    """[condition, HEALTHY to MEAN, sensor]"""
    precision: Doubles
    limits: Floats
    """[LOW to PER_HIGH, views * sensors]: each view's limits, and their reciprocals."""
    habits: Floats
    """[FLICKER to LIMITED_SIDES + 1, sensor]"""
    memory: float
    usual_gap: float
    repeats: bool
    rows: int
    """Of an engine's state."""
    findings: int
    """Their first column in the outputs."""


class Work(NamedTuple):
    """One reading's figures, each with a value for every sensor."""

    standing: Ints
    drift: Doubles
    pull: Doubles
    precision: Doubles
    """Negative for a sensor that is put aside."""
    sweeps: Doubles
    views: Floats
    ratios: Floats
    score: Floats


def state_rows(own_levels: bool) -> int:
    return OWN_READINGS + 1 if own_levels else OWN_LEVEL


@kernel
def watch_lives(
    tables: Tables,
    cycles: Ints,
    values: Floats,
    lengths: Ints,
    previous: Ints,
    states: Floats,
    answers: NDArray[np.int8],
    views: Floats,
    outputs: Floats,
    believed: Floats,
    used: Ints,
) -> int:
    """Fills the last four arguments, and returns how many readings the wear model may see."""
    sensors = tables.habits.shape[1]
    rows, viewed = np.empty((3 + sensors, sensors)), np.empty((3, VIEWS * sensors), np.float32)
    standing, unanswered = np.empty(sensors, np.int64), np.zeros(sensors, np.int8)
    work = Work(standing, rows[0], rows[1], rows[2], rows[3:], viewed[0], viewed[1], viewed[2])
    row = count = 0
    for life in range(len(lengths)):
        state, before = states[life], previous[life]
        for _ in range(lengths[life]):
            gap, before = float(cycles[row] - before), cycles[row]
            said = answers[row] if len(answers) else unanswered
            believed[count, 0], believed[count, 1] = before, state[tables.rows * sensors] + gap
            if _watch(tables, values[row], said, gap, state, work, outputs[row], believed[count]):
                used[life], count = used[life] + 1, count + 1
            if len(views):
                for n in range(VIEWS * sensors):
                    views[row, n] = work.views[n] if standing[n % sensors] == out.BELIEVED else 0
            row += 1
    return count


@inner_kernel
def _watch(
    tables: Tables,
    reading: Floats,
    said: NDArray[np.int8],
    gap: float,
    state: Floats,
    work: Work,
    output: Floats,
    passed: Floats,
) -> bool:
    """One reading. Returns whether the wear model may see what is left of it in `passed`."""
    sensors, findings = len(said), output[tables.findings :]
    settings, unused_at = len(reading) - sensors, tables.rows * sensors
    memory, values = state[:unused_at].reshape(-1, sensors), reading[settings:]
    found = findings[out.FINDINGS : out.FINDINGS + out.SENSOR_FINDINGS * sensors].reshape(
        -1, sensors
    )
    for n in range(len(reading)):
        passed[2 + n] = reading[n]

    skip, condition = out.USED, _nearest(tables.closeness, reading)
    if not tables.repeats and _is_repeat(values, state[unused_at + 1 :]):
        skip = out.REPEATED
    levels, plausible = tables.levels[condition], tables.plausible[condition]
    for n in range(sensors):
        work.drift[n] = values[n] - levels[HEALTHY, n]
    for setting in range(settings):
        if not plausible[LOW, setting] <= reading[setting] <= plausible[HIGH, setting]:
            skip = out.UNKNOWN_SETTING
        away = reading[setting] - tables.centres[condition, setting]
        for n in range(sensors):
            work.drift[n] -= away * tables.slopes[condition, setting, n]
    _sort_sensors(tables, values, said, gap, skip != out.USED, memory, work)
    for n in range(sensors):
        drift = (work.drift[n] - memory[SHIFT, n]) / levels[SPREAD, n]
        work.drift[n] = min(max(drift, -LARGEST), LARGEST)
    _compare(tables, condition, gap, state, work)

    anomaly, trusted, heeded, abnormal, towards = 0.0, 0, 0, 0, 0
    for n in range(sensors):
        standing, out_for, residual = work.standing[n], memory[OUT_FOR, n], work.drift[n]
        is_trusted = nears_limit = False
        if standing == out.BELIEVED:
            standing, residual = _judge(tables, n, levels[SPREAD, n], gap, memory, work)
            is_trusted = work.score[n] <= 1
            nears_limit = not is_trusted and standing != out.DEPARTED
            if is_trusted or standing == out.DEPARTED:
                anomaly = max(anomaly, work.score[n])
            if not is_trusted and out_for * memory[OUT_FOR, n] <= 0:
                # What upsets one sensor may have touched the others, too little to show.
                skip = out.UPSET
        elif out_for:  # and nothing has shown that it is mended
            memory[OUT_FOR, n] += math.copysign(gap, out_for)
            if out_for < 0:
                standing = out.FAR
            elif not _is_towards_limit(tables, n, memory[LEVEL, n]):
                standing, anomaly = out.DEPARTED, max(anomaly, HELD_AT)
        found[out.STANDING, n] = standing
        found[out.EXPECTED, n] = values[n] - residual * levels[SPREAD, n]
        if is_trusted:
            passed[2 + settings + n] -= memory[SHIFT, n]
            trusted, heeded = trusted + 1, heeded + 1
        else:
            passed[2 + settings + n] = np.nan
            heeded += standing != out.IGNORED and not nears_limit
        if standing != out.BELIEVED:
            since = memory[STILL_FOR, n] if standing == out.FROZEN else abs(memory[OUT_FOR, n]) - 1
            found[out.SINCE, n] = max(since, 0)
            findings[out.DOUBT] = max(findings[out.DOUBT], standing == out.FAR)
            abnormal += standing == out.DEPARTED
            towards += nears_limit
    output[out.ANOMALY], findings[out.ABNORMAL] = anomaly, abnormal
    # Where a third of the sensors depart, the others are probably off too.
    if skip == out.USED and (trusted + towards <= 2 * abnormal or 3 * trusted < heeded):
        skip = out.TOO_FEW_SENSORS

    if skip == out.USED:
        # A life that is first seen in mid-life has had no outage.
        findings[out.UNUSED], state[unused_at] = passed[1] - 1 if passed[1] < passed[0] else 0, 0
        return True
    # One lost reading is no cause for doubt, but one that can't be judged is.
    if skip == out.UNKNOWN_SETTING or (skip != out.UPSET and state[unused_at]):
        findings[out.DOUBT] = 1
    state[unused_at] += gap
    findings[out.SKIP], findings[out.UNUSED] = skip, state[unused_at]
    return False


@inner_kernel
def _nearest(closeness: Doubles, reading: Floats) -> int:
    nearest, closest = 0, -np.inf
    for condition in range(len(closeness)):
        close = -closeness[condition, -1]
        for n in range(closeness.shape[1] - 1):
            close += reading[n] * closeness[condition, n]
        if close > closest:
            nearest, closest = condition, close
    return nearest


@inner_kernel
def _is_repeat(values: Floats, recent: Floats) -> bool:
    """Whether the sensors read exactly as in a recent reading, as from a frozen gateway."""
    code, present = 0, False
    for n, bits in enumerate(values.view(np.int32)):
        if not math.isnan(values[n]):
            code, present = code * 1_000_003 + bits, True
    fingerprint = np.float32(1 + ((code * 0x2545F4914F6CDD1D >> 40) & 0x7F_FFFF))
    repeats = recent[READINGS_REMEMBERED - 1] == fingerprint
    for n in range(READINGS_REMEMBERED - 1, 0, -1):
        repeats |= recent[n - 1] == fingerprint
        recent[n] = recent[n - 1]
    recent[0] = fingerprint
    return bool(repeats and present)


@inner_kernel
def _sort_sensors(
    tables: Tables,
    values: Floats,
    said: NDArray[np.int8],
    gap: float,
    skipped: bool,
    memory: Floats,
    work: Work,
) -> None:
    """Tells the sensors that can be judged from those that are ignored, missing or frozen."""
    for n in range(len(values)):
        if said[n]:
            # A new normal is learned from the next reading on, as this one may still be broken.
            for row in range(OWN_LEVEL):
                if row != PAST_LEVEL:
                    memory[row, n] = 0
            memory[TO_LEARN, n] = LEARNING_READINGS if said[n] == Answer.RELEARN else 0
            work.standing[n] = out.IGNORED
        elif skipped or math.isnan(values[n]):
            work.standing[n] = out.MISSING
        elif abs(values[n] - memory[LAST_VALUE, n]) > tables.habits[FLICKER, n]:
            work.standing[n], memory[LAST_VALUE, n], memory[STILL_FOR, n] = (
                out.BELIEVED,
                values[n],
                0,
            )
        else:
            memory[STILL_FOR, n] += min(gap, tables.usual_gap)
            is_still = memory[STILL_FOR, n] > tables.habits[FROZEN_AFTER, n]
            # Frozen at an abnormal level, it stays abnormal.
            work.standing[n] = out.FROZEN if is_still and not memory[OUT_FOR, n] else out.BELIEVED


@inner_kernel
def _compare(tables: Tables, condition: int, gap: float, state: Floats, work: Work) -> None:
    """Scores each sensor against the sound ones. A departure makes its neighbours look wrong too,
    so the worst is put aside and the rest are scored again."""
    sensors, precision, judged = len(work.drift), tables.precision[condition], False
    for n in range(sensors):
        work.pull[n], work.precision[n] = 0, precision[n, n]
    for n in range(sensors):
        if work.standing[n] == out.BELIEVED:
            judged, centred = True, work.drift[n] - tables.levels[condition, MEAN, n]
            if tables.rows > OWN_LEVEL:
                centred -= state[OWN_LEVEL * sensors + n]
            for other in range(sensors):
                work.pull[other] += centred * precision[n, other]
    if not judged:
        return
    aside = 0
    for n in range(sensors):
        is_out = state[OUT_FOR * sensors + n] > 0 or state[TO_LEARN * sensors + n]
        if is_out or work.standing[n] != out.BELIEVED or _is_new(tables, state, sensors, n):
            aside = _put_aside(precision, n, aside, work)
    for _ in range(sensors + 1):
        _view(tables, precision, gap, state, work)
        worst, most = -1, 0.0
        for n in range(sensors):
            if work.score[n] > 1 and work.precision[n] > 0:
                blame = 0.0
                for view in range(VIEWS):
                    blame += work.ratios[view * sensors + n] ** 2
                if blame > most:
                    worst, most = n, blame
        if worst < 0:
            break
        aside = _put_aside(precision, worst, aside, work)


@inner_kernel
def _put_aside(precision: Doubles, sensor: int, aside: int, work: Work) -> int:
    """Stops a sensor from telling of the others, by the sweep operator on the precision matrix.
    Only its diagonal is kept up, and each sweep as a row. Returns how many there now are."""
    sweep, pivot, pull = work.sweeps[aside], work.precision[sensor], work.pull[sensor]
    for n in range(len(sweep)):
        sweep[n] = precision[sensor, n]
    for earlier in work.sweeps[:aside]:
        share = earlier[sensor]
        for n in range(len(sweep)):
            sweep[n] -= share * earlier[n]
    sweep[sensor] -= 1
    scale = 1 / math.sqrt(pivot)
    for n in range(len(sweep)):
        sweep[n] *= scale
        work.pull[n] -= sweep[n] * pull * scale
        work.precision[n] -= sweep[n] ** 2
    work.precision[sensor] = -1 / pivot
    return aside + 1


@inner_kernel
def _view(tables: Tables, precision: Doubles, gap: float, state: Floats, work: Work) -> None:
    """Works out every view, its ratio to its limit, and each sensor's largest ratio."""
    sensors, views, limits = len(work.drift), work.views, tables.limits
    past, readings = state[PAST_LEVEL * sensors :], state[PAST_READINGS * sensors :]
    others, own = views[OTHERS * sensors :], views[PAST * sensors :]
    # Across a gap the sensors may have gone further from their past.
    nearness = np.float32(1 / (1 + 2 * max(gap - tables.usual_gap, 0) / tables.memory))
    for n in range(sensors):
        views[n] = work.drift[n]
        # With fewer others to tell of a sensor, its residual is scaled down to the usual size.
        others[n] = work.pull[n] / math.sqrt(np.float32(abs(work.precision[n]) * precision[n, n]))
    for n in range(sensors if tables.rows > OWN_LEVEL else 0):
        if _is_new(tables, state, sensors, n):
            others[n] = 0
    for n in range(sensors):
        known = readings[n] / (readings[n] + np.float32(FEW_READINGS))
        own[n] = (views[n] - past[n]) * known * nearness
    fast, slow, was_slow = views[FAST * sensors :], views[SLOW * sensors :], state[3 * sensors :]
    for n in range(3 * sensors):
        # A wild value counts as one at the limit, so it is soon forgotten.
        tame = min(max(views[n], limits[LOW, n]), limits[HIGH, n])
        fast[n] = state[n] + FAST_WEIGHT * (tame - state[n])
        slow[n] = was_slow[n] + SLOW_WEIGHT * (tame - was_slow[n])
    rough, was_rough = views[ROUGH * sensors :], state[(ROUGH - FAST) * sensors :]
    was_others, of_others = state[OTHERS * sensors :], limits[:, OTHERS * sensors :]
    for n in range(sensors):
        most = min(max(-of_others[LOW, n], of_others[HIGH, n]), np.float32(3 * FAR_ROUGH))
        change = min(abs(others[n] - was_others[n]), abs(others[n]), most)
        rough[n] = was_rough[n] + ROUGH_WEIGHT * (change - was_rough[n])
        work.score[n] = 0
    for n in range(VIEWS * sensors):
        work.ratios[n] = max(views[n] * limits[PER_LOW, n], views[n] * limits[PER_HIGH, n])
    for view in range(VIEWS):
        ratios = work.ratios[view * sensors :]
        for n in range(sensors):
            work.score[n] = max(work.score[n], ratios[n])


@inner_kernel
def _judge(
    tables: Tables, n: int, spread: float, gap: float, memory: Floats, work: Work
) -> tuple[int, float]:
    """Keeps a sensor's views. Returns its standing, and how far it is from what was expected."""
    sensors, drift = len(work.drift), work.drift[n]
    views, ratios = work.views[n::sensors], work.ratios[n::sensors]
    from_others = work.pull[n] if work.precision[n] < 0 else work.pull[n] / work.precision[n]
    to_learn = memory[TO_LEARN, n]
    if to_learn == LEARNING_READINGS or (to_learn and work.score[n] <= 1):
        # The new level stands for what the others tell, or if that is little, for its last one.
        is_told = -work.precision[n] < LEFT_UNTOLD
        shift = from_others if is_told else drift - memory[PAST_LEVEL, n]
        memory[SHIFT, n] += spread * shift / (LEARNING_READINGS + 1 - to_learn)
        memory[TO_LEARN, n], memory[OUT_FOR, n] = to_learn - 1, 0
        work.score[n] = 0
        return out.BELIEVED, 0.0

    # A single stray value leaves a trace only in the roughness.
    may_be_stray = not memory[OUT_FOR, n] and max(ratios[LEVEL], ratios[OTHERS], ratios[PAST]) > 1
    for view in range(ROUGH if may_be_stray else FAST, VIEWS):
        memory[view - FAST, n] = views[view]
    if work.score[n] <= 1:
        if tables.rows > OWN_LEVEL and memory[OWN_READINGS, n] < LEARNING_READINGS:
            memory[OWN_READINGS, n] += 1
            memory[OWN_LEVEL, n] += from_others / memory[OWN_READINGS, n]
        memory[PAST_READINGS, n] += 1
        weight = max(1 / memory[PAST_READINGS, n], min(gap / tables.memory, 1))
        memory[PAST_LEVEL, n] += weight * (drift - memory[PAST_LEVEL, n])
        lasts = abs(drift) > FAR_FOR_LONGER and views[FAST + LEVEL] / drift > 1.5 * FAST_WEIGHT
        is_far = lasts or abs(drift) > FAR_ONCE or views[ROUGH] > FAR_ROUGH
        if is_far and not _is_towards_limit(tables, n, views[FAST + LEVEL]):
            memory[OUT_FOR, n] = -_longer(memory[OUT_FOR, n], gap)
            return out.FAR, drift
        memory[OUT_FOR, n] = 0
        return out.BELIEVED, from_others

    if not may_be_stray:
        _hold(memory[:, n], ratios)
    has_jumped = memory[OUT_FOR, n] < 0 or (not memory[OUT_FOR, n] and ratios[PAST] > JUMP)
    memory[OUT_FOR, n] = _longer(memory[OUT_FOR, n], gap)
    worst = ratios.argmax()
    residuals = drift, from_others, drift - memory[PAST_LEVEL, n]
    residual = from_others if worst == ROUGH else residuals[worst % 3]
    moves = memory[STILL_FOR, n] <= tables.habits[FROZEN_AFTER, n]
    if moves and _is_towards_limit(tables, n, views[FAST + LEVEL if worst == ROUGH else worst]):
        if has_jumped:  # The forecast follows trends, and sees none in a step.
            memory[OUT_FOR, n] *= -1
            return out.FAR, residual
        return out.TOWARDS_LIMIT, residual
    return out.DEPARTED, residual


@inner_kernel
def _hold(memory: Floats, ratios: Floats) -> None:
    """Keeps an abnormal sensor's averages a little past the limits that they have passed."""
    for view in range(FAST, VIEWS):
        most = ROUGH_HELD_AT if view == ROUGH else HELD_AT
        if ratios[view] > most:
            memory[view - FAST] *= most / ratios[view]
        elif 1 < ratios[view] < HELD_AT and memory[OUT_FOR] <= 0:
            memory[view - FAST] *= HELD_AT / ratios[view]
    if ratios[SLOW + OTHERS] > 1:
        # The others will tell when it is mended. Its own past will be out of date by then.
        memory[PAST_READINGS] = 0


@inner_kernel
def _is_new(tables: Tables, state: Floats, sensors: int, n: int) -> bool:
    """Whether the engine's own level of this sensor is still being learned."""
    return tables.rows > OWN_LEVEL and state[OWN_READINGS * sensors + n] < LEARNING_READINGS


@inner_kernel
def _longer(cycles: float, gap: float) -> float:
    return abs(cycles) + gap if cycles else 1.0


@inner_kernel
def _is_towards_limit(tables: Tables, n: int, residual: float) -> bool:
    return bool(tables.habits[LIMITED_SIDES + (residual > 0), n])
