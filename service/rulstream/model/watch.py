"""The watch: which sensors differ from what is expected of them.

A sensor has three residuals, in spreads: from the healthy level at its settings, from what the
other sensors tell of it, and from the engine's own past. Each is seen as it is now and averaged at
two speeds, and one more average tells how rough the sensor is. A sensor is abnormal while any of
these views goes further than training allows. The anomaly score is how far, with 1 at that limit.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.kernels import inner_kernel, kernel
from rulstream.model.bundle import Manifest
from rulstream.model.normal import VIEWS, Watch
from rulstream.model.outputs import (
    ABNORMAL,
    ANOMALY,
    BELIEVED,
    DEPARTED,
    DOUBT,
    EXPECTED,
    FAR,
    FINDINGS,
    FROZEN,
    IGNORED,
    MISSING,
    REPEATED,
    SINCE,
    SKIP,
    STANDING,
    TOO_FEW_SENSORS,
    TOWARDS_LIMIT,
    UNKNOWN_SETTING,
    UNUSED,
    UPSET,
    USED,
)
from rulstream.model.screening import Conditions

Answers = NDArray[np.int8]


class Answer(IntEnum):
    """What a person has said of a sensor, for each reading; 0 is nothing."""

    IGNORE = 1
    """At every reading while it is known to be broken."""
    RELEARN = 2
    """At the reading from which its level is the new normal."""


# The views: each residual now, fast and slow, and the roughness.
LEVEL, OTHERS, PAST, RESIDUALS = range(4)
FAST, SLOW, ROUGH = 3, 6, 9
FAST_WEIGHT, SLOW_WEIGHT = 1 / 4, 1 / 16
# An average that passes its limit is held this far past it, so it neither flickers nor winds up.
HELD_AT = 1.3
# So far from healthy, in spreads, a sensor is never called healthy, even if wear goes further.
FAR_NOW, FAR_ON_AVERAGE = 8.0, 4.0
LEARNING_READINGS = 20
READINGS_REMEMBERED = 16
LARGEST = 1e6  # spreads

# An engine's state has a row of sensors for each average and each of these, then the rest.
AVERAGES = VIEWS - FAST
PAST_LEVEL, PAST_READINGS, SHIFT, TO_LEARN, LAST_VALUE, STILL_FOR, OUT_FOR, ROWS = range(
    AVERAGES, AVERAGES + 8
)
UNUSED_FOR, FIRST_FINGERPRINT = range(2)

# The rows of the scratch space.
DRIFT, PULL, PRECISION, SCORE, KIND, ASIDE, VIEWED = range(7)
SWEPT = VIEWED + VIEWS


class Tables(NamedTuple):
    """A manifest's numbers as the kernels take them. The first axis is mostly the condition."""

    pull: Doubles
    offset: Doubles
    centres: Floats
    low: Floats
    high: Floats
    slopes: Floats
    healthy: Floats
    spread: Doubles
    mean: Doubles
    precision: Doubles
    below: Doubles
    above: Doubles
    flicker: Doubles
    frozen_after: Doubles
    towards: Doubles
    """[below or above, sensor]: 1 where an engineer's limit lies on that side."""
    memory: float
    usual_gap: float
    repeats: bool
    findings: int


class Watched(NamedTuple):
    outputs: Floats
    """With the watch's findings, and no estimate yet."""
    believed: Floats
    """The readings that the wear model may see, as its graph takes them."""
    lengths: Ints
    """How many of those each life has."""


class Watcher:
    def __init__(self, manifest: Manifest, watch: Watch) -> None:
        conditions = Conditions(manifest.conditions, manifest.setting_scales)
        sensors = len(manifest.sensors)
        self.state_size = ROWS * sensors + FIRST_FINGERPRINT + READINGS_REMEMBERED
        self._output_size = manifest.output_size
        self._no_answers = np.zeros((0, sensors), np.int8)
        self._no_views = np.zeros((0, VIEWS, sensors), np.float32)
        self._tables = Tables(
            np.ascontiguousarray(conditions.pull, np.float64),
            conditions.offset.astype(np.float64),
            conditions.centres,
            conditions.low,
            conditions.high,
            conditions.slopes,
            conditions.healthy,
            np.array([one.spread for one in watch.patterns]),
            np.array([one.mean for one in watch.patterns]),
            np.ascontiguousarray(np.linalg.inv([one.covariance for one in watch.patterns]), float),
            np.array(watch.below),
            np.array(watch.above),
            np.array(watch.flicker),
            np.array(watch.frozen_after),
            _limited_sides(manifest),
            watch.memory,
            watch.usual_gap,
            watch.repeats,
            manifest.quantiles.stop,
        )

    def advance(
        self,
        cycles: Ints,
        values: Floats,
        lengths: Ints,
        previous: Ints,
        states: Floats,
        answers: Answers | None = None,
        views: Floats | None = None,
    ) -> Watched:
        """Carries `states` on, in place, and fills `views` if it is given."""
        outputs = np.zeros((len(cycles), self._output_size), np.float32)
        believed = np.empty((len(cycles), 2 + values.shape[1]), np.float32)
        used = np.zeros(len(lengths), np.int64)
        count = _watch_lives(
            self._tables,
            np.ascontiguousarray(cycles, np.int64),
            np.ascontiguousarray(values, np.float32),
            lengths,
            np.ascontiguousarray(previous, np.int64),
            states,
            self._no_answers if answers is None else np.ascontiguousarray(answers, np.int8),
            self._no_views if views is None else views,
            outputs,
            believed,
            used,
        )
        return Watched(outputs, believed[:count], used)


def _limited_sides(manifest: Manifest) -> Doubles:
    sides = np.zeros((2, len(manifest.sensors)))
    names = [column.name for column in manifest.sensors]
    for limit in manifest.limits:
        if limit.sensor in names:
            sides[int(limit.direction > 0), names.index(limit.sensor)] = 1
    return sides


@kernel
def _watch_lives(
    tables: Tables,
    cycles: Ints,
    values: Floats,
    lengths: Ints,
    previous: Ints,
    states: Floats,
    answers: Answers,
    views: Floats,
    outputs: Floats,
    believed: Floats,
    used: Ints,
) -> int:
    sensors, settings = tables.healthy.shape[1], tables.centres.shape[1]
    work = np.empty((SWEPT + sensors, sensors))
    unanswered = np.zeros(sensors, np.int8)
    row = count = 0
    for life in range(len(lengths)):
        memory = states[life, : ROWS * sensors].reshape(ROWS, sensors)
        rest, before = states[life, ROWS * sensors :], previous[life]
        for _ in range(lengths[life]):
            gap, before = float(cycles[row] - before), cycles[row]
            reading, found, passed = values[row], outputs[row], believed[count]
            passed[0], passed[1] = cycles[row], rest[UNUSED_FOR] + gap
            for n in range(len(reading)):
                passed[2 + n] = reading[n]
            said = answers[row] if len(answers) else unanswered
            skip = _watch_reading(
                tables, reading, said, gap, memory, rest, work, found, passed[2 + settings :]
            )
            findings = found[tables.findings :]
            if skip == USED:
                # A life that is first seen in mid-life has had no outage.
                findings[UNUSED] = passed[1] - 1 if passed[1] < passed[0] else 0
                used[life], count, rest[UNUSED_FOR] = used[life] + 1, count + 1, 0
            else:
                # One lost reading is no cause for doubt, but one that can't be judged is.
                if skip == UNKNOWN_SETTING or (skip != UPSET and rest[UNUSED_FOR]):
                    findings[DOUBT] = 1
                rest[UNUSED_FOR] += gap
                findings[SKIP], findings[UNUSED] = skip, rest[UNUSED_FOR]
            if len(views):
                for view in range(VIEWS):
                    for n in range(sensors):
                        seen = work[KIND, n] == BELIEVED
                        views[row, view, n] = work[VIEWED + view, n] if seen else np.nan
            row += 1
    return count


@inner_kernel
def _watch_reading(
    tables: Tables,
    reading: Floats,
    said: Answers,
    gap: float,
    memory: Floats,
    rest: Floats,
    work: Doubles,
    found: Floats,
    passed: Floats,
) -> int:
    """Says why the wear model must skip the reading, if it must."""
    sensors, settings = len(passed), len(reading) - len(passed)
    skip, condition = USED, _nearest(tables, reading)
    for n in range(settings):
        if not tables.low[condition, n] <= reading[n] <= tables.high[condition, n]:
            skip = UNKNOWN_SETTING
    if not tables.repeats and _is_repeat(reading[settings:], rest) and skip == USED:
        skip = REPEATED

    first = tables.findings + FINDINGS
    expected = found[first + EXPECTED * sensors : first + (EXPECTED + 1) * sensors]
    for n in range(sensors):
        expected[n] = tables.healthy[condition, n]
    for setting in range(settings):
        away = reading[setting] - tables.centres[condition, setting]
        for n in range(sensors):
            expected[n] += away * tables.slopes[condition, setting, n]
    _sort_sensors(tables, reading[settings:], said, gap, skip != USED, memory, work)
    for n in range(sensors):
        drift = (reading[settings + n] - expected[n]) / tables.spread[condition, n]
        work[DRIFT, n] = min(max(drift - memory[SHIFT, n], -LARGEST), LARGEST)
    _compare(tables, condition, gap, memory, work)

    anomaly, abnormal, trusted, heeded = 0.0, 0, 0, 0
    for n in range(sensors):
        kind, spread = work[KIND, n], tables.spread[condition, n]
        was_out = memory[OUT_FOR, n] > 0
        if kind == BELIEVED:
            residual = _remember(tables, n, gap, memory, work)
            passed[n] -= memory[SHIFT, n] * spread
            expected[n] = reading[settings + n] - residual * spread
            if work[SCORE, n] > 1:
                kind = TOWARDS_LIMIT if _is_towards_limit(tables, n, residual, work) else DEPARTED
                if not was_out:
                    skip = UPSET
            elif _is_far(tables, n, work):
                kind, found[tables.findings + DOUBT] = FAR, 1
            if kind != TOWARDS_LIMIT:
                anomaly = max(anomaly, work[SCORE, n])
        elif was_out:
            # Nothing has shown that it is mended.
            memory[OUT_FOR, n] += gap
            kind, anomaly = DEPARTED, max(anomaly, HELD_AT)
        since = memory[STILL_FOR, n] if kind == FROZEN else max(memory[OUT_FOR, n] - 1, 0)
        found[first + STANDING * sensors + n], found[first + SINCE * sensors + n] = kind, since
        abnormal += kind == DEPARTED
        heeded += kind != IGNORED
        if kind <= FAR:
            trusted += 1
        else:
            passed[n] = np.nan
    found[ANOMALY], found[tables.findings + ABNORMAL] = anomaly, abnormal
    if skip == USED and (trusted == 0 or 3 * trusted < heeded):
        return TOO_FEW_SENSORS
    return skip


@inner_kernel
def _nearest(tables: Tables, reading: Floats) -> int:
    nearest, closest = 0, -np.inf
    for condition in range(len(tables.offset)):
        closeness = -tables.offset[condition]
        for n in range(len(tables.pull)):
            closeness += reading[n] * tables.pull[n, condition]
        if closeness > closest:
            nearest, closest = condition, closeness
    return nearest


@inner_kernel
def _is_repeat(sensors: Floats, rest: Floats) -> bool:
    """Whether the sensors read exactly as in a recent reading, as from a frozen gateway."""
    code = 0
    for bits in sensors.view(np.int32):
        code = (code * 1_000_003 + bits) & 0xFFFF_FFFF_FFFF
        code ^= code >> 24
    fingerprint, repeats = 1 + (code & 0xFF_FFFF), False  # which a float32 holds exactly
    for n in range(FIRST_FINGERPRINT + READINGS_REMEMBERED - 1, FIRST_FINGERPRINT - 1, -1):
        repeats |= rest[n] == fingerprint
        rest[n] = rest[n - 1] if n > FIRST_FINGERPRINT else fingerprint
    return repeats


@inner_kernel
def _sort_sensors(
    tables: Tables,
    sensors: Floats,
    said: Answers,
    gap: float,
    skipped: bool,
    memory: Floats,
    work: Doubles,
) -> None:
    """Tells the sensors that can be judged from those that are ignored, missing or frozen."""
    for n, value in enumerate(sensors):
        if said[n]:
            for row in range(ROWS):
                memory[row, n] = 0
            if said[n] == Answer.RELEARN:
                memory[TO_LEARN, n] = LEARNING_READINGS
        if said[n] == Answer.IGNORE:
            work[KIND, n] = IGNORED
        elif skipped or math.isnan(value):
            work[KIND, n] = MISSING
        else:
            if abs(value - memory[LAST_VALUE, n]) <= tables.flicker[n]:
                memory[STILL_FOR, n] += min(gap, tables.usual_gap)
            else:
                memory[LAST_VALUE, n], memory[STILL_FOR, n] = value, 0
            is_frozen = memory[STILL_FOR, n] > tables.frozen_after[n] and not memory[OUT_FOR, n]
            work[KIND, n] = FROZEN if is_frozen else BELIEVED


@inner_kernel
def _compare(tables: Tables, condition: int, gap: float, memory: Floats, work: Doubles) -> None:
    """Scores each sensor against the sound ones. A departure makes its neighbours look wrong too,
    so the worst is put aside and the rest are scored again."""
    sensors, precision = work.shape[1], tables.precision[condition]
    for n in range(sensors):
        work[PULL, n], work[PRECISION, n], work[ASIDE, n] = 0, precision[n, n], 0
    judged = 0
    for n in range(sensors):
        if work[KIND, n] == BELIEVED:
            judged, centred = judged + 1, work[DRIFT, n] - tables.mean[condition, n]
            for other in range(sensors):
                work[PULL, other] += centred * precision[n, other]
    if not judged:
        return
    aside = 0
    for n in range(sensors):
        if work[KIND, n] != BELIEVED or memory[OUT_FOR, n] or memory[TO_LEARN, n]:
            aside = _put_aside(precision, n, aside, work)
    for _ in range(sensors + 1):
        worst = _score(tables, precision, gap, memory, work)
        if worst < 0:
            break
        aside = _put_aside(precision, worst, aside, work)


@inner_kernel
def _put_aside(precision: Doubles, sensor: int, aside: int, work: Doubles) -> int:
    """Goodnight's sweep of the precision matrix, of which only the diagonal is kept up. Earlier
    sweeps stay as rows of `work`. Returns how many there now are."""
    swept, pivot, pull = work[SWEPT + aside], work[PRECISION, sensor], work[PULL, sensor]
    for n in range(len(swept)):
        swept[n] = precision[sensor, n]
    for earlier in work[SWEPT : SWEPT + aside]:
        share = earlier[sensor]
        for n in range(len(swept)):
            swept[n] -= share * earlier[n]
    swept[sensor] -= 1
    scale = 1 / math.sqrt(pivot)
    for n in range(len(swept)):
        swept[n] *= scale
        work[PULL, n] -= swept[n] * pull * scale
        work[PRECISION, n] -= swept[n] ** 2
    work[PRECISION, sensor], work[ASIDE, sensor] = -1 / pivot, 1
    return aside + 1


@inner_kernel
def _score(tables: Tables, precision: Doubles, gap: float, memory: Floats, work: Doubles) -> int:
    """Works out the views. Returns the worst abnormal sensor that is not yet aside, or -1."""
    sensors, views = work.shape[1], work[VIEWED:SWEPT]
    # Across a gap the sensors may have gone further from their past.
    nearness = 1 / (1 + 2 * max(gap - tables.usual_gap, 0) / tables.memory)
    for n in range(sensors):
        views[LEVEL, n] = work[DRIFT, n]
        # With fewer others to tell of a sensor, its residual is scaled down to the usual size.
        views[OTHERS, n] = work[PULL, n] / math.sqrt(abs(work[PRECISION, n]) * precision[n, n])
        known = memory[PAST_READINGS, n] / (memory[PAST_READINGS, n] + 1)
        views[PAST, n] = (work[DRIFT, n] - memory[PAST_LEVEL, n]) * known * nearness
        work[SCORE, n] = 0
    for now in range(RESIDUALS):
        for n in range(sensors):
            # A stray value counts as one at the limit, so it is soon forgotten.
            tame = min(max(views[now, n], -tables.below[now, n]), tables.above[now, n])
            fast, slow = memory[now, n], memory[SLOW - FAST + now, n]
            views[FAST + now, n] = fast + FAST_WEIGHT * (tame - fast)
            views[SLOW + now, n] = slow + SLOW_WEIGHT * (tame - slow)
    for n in range(sensors):
        change = min(abs(views[OTHERS, n] - memory[OTHERS, n]), tables.above[OTHERS, n])
        rough = memory[ROUGH - FAST, n]
        views[ROUGH, n] = rough + SLOW_WEIGHT * (change - rough)
    for view in range(VIEWS):
        for n in range(sensors):
            work[SCORE, n] = max(work[SCORE, n], _ratio(tables, view, n, views[view, n]))

    worst, most = -1, 0.0
    for n in range(sensors):
        if work[SCORE, n] > 1 and not work[ASIDE, n]:
            blame = 0.0
            for view in range(VIEWS):
                blame += _ratio(tables, view, n, views[view, n]) ** 2
            if blame > most:
                worst, most = n, blame
    return worst


@inner_kernel
def _ratio(tables: Tables, view: int, sensor: int, value: float) -> float:
    ratio: float = max(value / tables.above[view, sensor], -value / tables.below[view, sensor])
    return ratio


@inner_kernel
def _remember(tables: Tables, n: int, gap: float, memory: Floats, work: Doubles) -> float:
    """Keeps a judged sensor's views. Returns its distance from what was expected, in spreads."""
    drift: float = work[DRIFT, n]
    residual: float = work[PULL, n] if work[ASIDE, n] else work[PULL, n] / work[PRECISION, n]
    if memory[TO_LEARN, n]:
        memory[TO_LEARN, n] -= 1
        memory[SHIFT, n] += residual / (LEARNING_READINGS - memory[TO_LEARN, n])
        work[SCORE, n] = work[VIEWED + LEVEL, n] = work[VIEWED + FAST + LEVEL, n] = 0
        return 0.0

    for view in range(FAST, VIEWS):
        memory[view - FAST, n] = work[VIEWED + view, n]
    if work[SCORE, n] <= 1:
        memory[OUT_FOR, n] = 0
        memory[PAST_READINGS, n] += 1
        weight = max(1 / memory[PAST_READINGS, n], min(gap / tables.memory, 1))
        memory[PAST_LEVEL, n] += weight * (drift - memory[PAST_LEVEL, n])
        return drift if _is_far(tables, n, work) else residual

    for view in range(FAST, VIEWS):
        ratio = _ratio(tables, view, n, work[VIEWED + view, n])
        if ratio > (HELD_AT if memory[OUT_FOR, n] else 1):
            memory[view - FAST, n] *= HELD_AT / ratio
    memory[OUT_FOR, n] += gap if memory[OUT_FOR, n] else 1
    if _ratio(tables, SLOW + OTHERS, n, work[VIEWED + SLOW + OTHERS, n]) > 1:
        # The others will tell when it is mended. Its own past will be out of date by then.
        memory[PAST_READINGS, n] = 0
    rough = _ratio(tables, ROUGH, n, work[VIEWED + ROUGH, n])
    if max(rough, _worst_ratio(tables, OTHERS, n, work)) > 1:
        return residual
    return drift - memory[PAST_LEVEL, n] if _worst_ratio(tables, PAST, n, work) > 1 else drift


@inner_kernel
def _worst_ratio(tables: Tables, residual: int, n: int, work: Doubles) -> float:
    worst = 0.0
    for view in range(residual, ROUGH, RESIDUALS):
        worst = max(worst, _ratio(tables, view, n, work[VIEWED + view, n]))
    return worst


@inner_kernel
def _is_far(tables: Tables, n: int, work: Doubles) -> bool:
    now, average = work[VIEWED + LEVEL, n], work[VIEWED + FAST + LEVEL, n]
    if abs(now) <= FAR_NOW and abs(average) <= FAR_ON_AVERAGE:
        return False
    return not _is_towards_limit(tables, n, now, work)


@inner_kernel
def _is_towards_limit(tables: Tables, n: int, residual: float, work: Doubles) -> bool:
    return bool(tables.towards[int(residual > 0), n])
