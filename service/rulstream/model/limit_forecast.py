"""The limits' opinion: how long until each is reached. The soonest end of any opinion counts."""

import math

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.errors import CannotStart
from rulstream.kernels import lean_kernel, plain
from rulstream.model.bundle import Manifest
from rulstream.model.limit_features import (
    AFRESH,
    CYCLES_PAST,
    DISTANCE,
    DOUBTED,
    STATE_SIZE,
    TRUSTED,
    Course,
    features_of,
    site_numbers,
)
from rulstream.model.limit_network import LEVELS, MEDIAN, shipped_network
from rulstream.model.outputs import (
    ABNORMAL,
    DEPARTED,
    DOUBT,
    EVIDENCE,
    FIRST_QUANTILE,
    FROZEN,
    LEVEL,
    LIMIT_EVIDENCE,
    LIMIT_FINDINGS,
    LOWER,
    MISSING,
    PAST_FOR,
    RUL,
    STANDING,
    UPPER,
)
from rulstream.model.risk import rounded
from rulstream.model.screening import Conditions
from rulstream.model.watch import Answer, Answers
from rulstream.schemas import LimitForecast

Q05, Q95 = LEVELS.index(0.05), LEVELS.index(0.95)
FIRST_FINDING = FIRST_QUANTILE + len(LEVELS)
# A wide interval alone is no evidence. So what lies below this share of a limit's median raises no
# alarm, and does not widen the interval of a wear model, which knows the equipment better.
EVIDENT_SHARE = 0.5


class Loads:
    """How much nearer its limit each reading's settings put a healthy sensor."""

    def __init__(self, manifest: Manifest) -> None:
        self._conditions = known = Conditions(manifest.conditions, manifest.setting_scales)
        sensors = [_place(manifest, limit.sensor) for limit in manifest.limits]
        directions = np.array([limit.direction for limit in manifest.limits], np.float64)
        self._levels = (known.healthy - known.healthy[0])[:, sensors] * directions
        self._slopes = known.slopes[:, :, sensors] * directions

    def at(self, values: Floats) -> Doubles:
        """[limits, readings]; NaN where a setting is missing."""
        count = self._conditions.setting_count
        if not count:
            return np.zeros((self._levels.shape[1], len(values)))
        nearest = self._conditions.nearest(values)
        away = values[:, :count] - self._conditions.centres[nearest]
        loads = self._levels[nearest] + np.einsum("rs,rsn->rn", away, self._slopes[nearest])
        return np.ascontiguousarray(loads.T)


def _place(manifest: Manifest, sensor: str) -> int:
    return [column.name for column in manifest.sensors].index(sensor)


class Forecaster:
    def __init__(self, manifest: Manifest, state_at: int) -> None:
        if tuple(manifest.quantile_levels) != LEVELS:
            raise CannotStart(f"a bundle with limits needs the quantile levels {LEVELS}")
        self.network, self.state_size = shipped_network(), STATE_SIZE * len(manifest.limits)
        self._limits, self._loads, self._state_at = manifest.limits, Loads(manifest), state_at
        self._sensors = [_place(manifest, limit.sensor) for limit in manifest.limits]
        self._sites = [site_numbers(limit.site) for limit in manifest.limits]
        self._settings, self._cap = len(manifest.settings), float(manifest.cap)
        self._least_share = EVIDENT_SHARE if manifest.has_wear_model else 0.0
        self._standings = manifest.sensor_columns(STANDING).start
        self._findings = manifest.limit_columns.start
        self._no_answers = np.zeros((0, len(manifest.sensors)), np.int8)

    def advance(
        self,
        cycles: Ints,
        values: Floats,
        lengths: Ints,
        previous: Ints,
        states: Floats,
        answers: Answers | None,
        outputs: Floats,
    ) -> None:
        """Adds to the `outputs` of the other opinions, and carries `states` on, both in place."""
        gaps, trust = np.empty((2, len(cycles)), np.int64)
        cycles, previous = (plain(one, np.int64) for one in (cycles, previous))
        _find_gaps(cycles, lengths, previous, gaps)
        answers = self._no_answers if answers is None else plain(answers, np.int8)
        for n, (limit, loads) in enumerate(zip(self._limits, self._loads.at(values), strict=True)):
            sensor = self._sensors[n]
            distances = limit.distances(values[:, self._settings + sensor])
            _judge(outputs, self._standings, answers, sensor, distances, trust)
            course = Course(lengths, gaps, distances, loads, trust)
            at = self._state_at + n * STATE_SIZE
            features, context = features_of(course, self._sites[n], states, at)
            quantiles = self.network.quantiles(features, context)
            at = self._findings + n * LIMIT_FINDINGS
            fixed = limit.value, limit.direction, self._cap, self._least_share
            _add_opinion(quantiles, context, *fixed, at, outputs)
        _conclude(self._cap, outputs)


@lean_kernel
def _find_gaps(cycles: Ints, lengths: Ints, previous: Ints, gaps: Ints) -> None:
    row = 0
    for life, before in enumerate(previous):
        for _ in range(lengths[life]):
            gaps[row], before = cycles[row] - before, cycles[row]
            row += 1


@lean_kernel
def _judge(
    outputs: Floats, standings: int, answers: Answers, sensor: int, distances: Doubles, trust: Ints
) -> None:
    """Fills `trust` from what the watch found and what a person said."""
    for row in range(len(trust)):
        standing = outputs[row, standings + sensor]
        if len(answers) and answers[row, sensor]:
            trust[row] = AFRESH
            if answers[row, sensor] == Answer.IGNORE:
                distances[row] = np.nan
        elif standing == MISSING or standing == FROZEN or standing == DEPARTED:  # noqa: SIM109
            trust[row] = DOUBTED
        else:
            trust[row] = TRUSTED


@lean_kernel
def _add_opinion(
    quantiles: Doubles,
    context: Doubles,
    limit: float,
    direction: int,
    cap: float,
    least_share: float,
    findings_at: int,
    outputs: Floats,
) -> None:
    for row, output in enumerate(outputs):
        own, cycles = output[findings_at:], quantiles[row]
        if math.isnan(cycles[MEDIAN]):  # no value yet, so no opinion
            own[RUL] = own[LOWER] = own[UPPER] = own[LEVEL] = np.nan
            own[LIMIT_EVIDENCE] = np.inf
            continue
        own[RUL], own[LOWER] = min(cycles[MEDIAN], cap), min(cycles[Q05], cap)
        own[UPPER] = min(cycles[Q95], cap)
        own[LEVEL] = limit - direction * context[row, DISTANCE]
        own[PAST_FOR] = context[row, CYCLES_PAST]
        if own[PAST_FOR]:
            own[LIMIT_EVIDENCE] = -1
        else:
            own[LIMIT_EVIDENCE] = min(max(cycles[Q05], EVIDENT_SHARE * cycles[MEDIAN]), cap)

        # With no other opinion yet, the outputs are NaN, which `fmin` passes over.
        least = least_share * cycles[MEDIAN]
        for n in range(UPPER + 1):
            output[n] = np.fmin(output[n], min(max(own[n], least), cap))
        for n in range(len(cycles)):
            at = FIRST_QUANTILE + n
            output[at] = np.fmin(output[at], min(max(cycles[n], least), cap))
        at = FIRST_FINDING + EVIDENCE
        output[at] = min(output[at], own[LIMIT_EVIDENCE])


@lean_kernel
def _conclude(cap: float, outputs: Floats) -> None:
    for output in outputs:
        if math.isnan(output[RUL]):  # nothing has an opinion, so any life is as likely
            output[RUL], output[LOWER], output[UPPER] = cap / 2, 0, cap
            output[FIRST_FINDING + DOUBT] = 1
            for n, level in enumerate(LEVELS):
                output[FIRST_QUANTILE + n] = cap * level
        if output[FIRST_FINDING + ABNORMAL]:
            output[LOWER] = 0


def forecasts(manifest: Manifest, output: Floats) -> list[LimitForecast]:
    """Each limit's own forecast, from the outputs at one reading."""
    found: list[LimitForecast] = []
    findings = output[manifest.limit_columns].reshape(-1, LIMIT_FINDINGS)
    for limit, own in zip(manifest.limits, findings, strict=True):
        known = not np.isnan(own[RUL])
        rul, lower, upper = rounded(own[: UPPER + 1]).tolist() if known else [None] * 3
        found.append(
            {
                "sensor": limit.sensor,
                "comparison": limit.comparison,
                "value": limit.value,
                "level": float(f"{own[LEVEL]:.6g}") if known else None,
                "rul": rul,
                "lower": lower,
                "upper": upper,
            }
        )
    return found
