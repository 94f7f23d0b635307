"""The reasons for a status, and the warnings beside it, in words."""

import math
from typing import Any

from rulstream.arrays import Floats
from rulstream.model.bundle import Column
from rulstream.model.limit import Limit
from rulstream.model.outputs import (
    ABNORMAL,
    DEPARTED,
    EXPECTED,
    FAR,
    FINDINGS,
    FROZEN,
    IGNORED,
    LIMIT_EVIDENCE,
    LIMIT_FINDINGS,
    LOWER,
    MISSING,
    PAST_FOR,
    REPEATED,
    RUL,
    SINCE,
    SKIP,
    STANDING,
    TOO_FEW_SENSORS,
    UNKNOWN_SETTING,
    UNUSED,
    USED,
)
from rulstream.model.risk import rounded
from rulstream.model.runtime import Model
from rulstream.schemas import Reason, ReasonKind

OUTAGE_GAPS = 4  # a gap of so many usual ones is worth a warning


def unknown_age(cycle: int, age: int) -> str:
    if age > cycle > 0:
        return "no overhaul is known before these readings, so the age is unknown"
    return f"cycle {cycle} is far beyond any trained life: the age is unknown"


def add_estimate(verdict: dict[str, Any], evidence: float, warning_at: float) -> None:
    """Adds what the estimate itself says of an engine that is not healthy."""
    reasons, rul, lower = verdict["reasons"], verdict["rul"], verdict["lower"]
    if evidence <= warning_at:
        if rul < evidence or lower <= evidence:
            text = f"wear leaves about {rul:.0f} cycles, and perhaps only {lower or evidence:.0f}"
        else:
            text = f"while there was more to go on, wear left as few as {evidence:.0f} cycles"
        reasons.insert(_place_of_estimates(verdict), _reason("wear", text))
    elif verdict["status"] == "unknown" and lower is not None and lower <= warning_at:
        span = f"{lower:.0f} to {verdict['upper']:.0f} cycles"
        span += " or more" if verdict["capped"] else ""
        reasons.append(_reason("uncertain", f"the readings leave it open: {span}"))
    elif not reasons:
        reasons.append(_reason("uncertain", "the readings don't yet show that it is healthy"))


def _place_of_estimates(verdict: dict[str, Any]) -> int:
    """What decided the status comes first."""
    return len(verdict["reasons"]) if verdict["status"] == "abnormal" else 0


class Account:
    """Adds to the `reasons` and `warnings` of one reading's verdict."""

    def __init__(
        self, model: Model, cycle: int, values: Floats, outputs: Floats, verdict: dict[str, Any]
    ) -> None:
        self._model, self._manifest, self._cycle = model, model.manifest, cycle
        self._values, self._outputs, self._verdict = values, outputs, verdict
        self._findings: list[float] = outputs[self._manifest.quantiles.stop :].tolist()

    def add_findings(self, age: int) -> None:
        """What the watch found. Each is a warning, and a reason if it bears on the status."""
        manifest, skip = self._manifest, self._findings[SKIP]
        if skip == UNKNOWN_SETTING:
            self._name_settings()
        self._name_sensors(judged=skip not in (UNKNOWN_SETTING, REPEATED))
        unused = int(self._findings[UNUSED])
        basis = self._cycle - unused
        rest = ""
        if manifest.has_wear_model:
            rest = ": the estimate has no reading to rest on"
            if basis > 0 and unused < age:
                rest = f": the estimate is that of cycle {basis}, aged"
        if skip == REPEATED:
            text = f"the reading repeats earlier values{rest}"
            self._warn(_reason("frozen", text, since=max(basis + 1, 1)))
        elif skip == TOO_FEW_SENSORS and (rest or not self._findings[ABNORMAL]):
            text = f"too few values can be believed{rest}"
            self._warn(_reason("missing", text, since=max(basis + 1, 1)))
        elif skip == USED and unused >= OUTAGE_GAPS * self._model.watch.usual_gap:
            text = f"cycles {basis} to {self._cycle - 1} had no usable reading"
            self._warn(_reason("missing", text, since=basis))

    def add_limits(self, warning_at: float) -> list[float]:
        """A reason for each limit that is near. Returns the cycles that count for each."""
        limits = self._outputs[self._manifest.limit_columns].reshape(-1, LIMIT_FINDINGS)
        near = rounded(limits[:, LIMIT_EVIDENCE]).tolist()
        place = _place_of_estimates(self._verdict)
        for n in sorted(range(len(near)), key=near.__getitem__, reverse=True):
            if near[n] <= warning_at:
                reason = self._limit_reason(self._manifest.limits[n], limits[n])
                self._verdict["reasons"].insert(place, reason)
        return list(near)

    def _limit_reason(self, limit: Limit, findings: Floats) -> Reason:
        """Its `expected` is the limit."""
        manifest, since = self._manifest, None
        place = manifest.column_names.index(limit.sensor)
        value, unit = (
            _shown(self._values[place]),
            (manifest.settings + manifest.sensors)[place].unit,
        )
        its_limit = f"its limit of {limit.value:.10g} {unit}".rstrip()
        if findings[PAST_FOR]:
            since = self._cycle - int(findings[PAST_FOR]) + 1
            text = f"{limit.sensor} has been past {its_limit} since cycle {since}"
        else:
            text = f"{limit.sensor} will reach {its_limit} in about {findings[RUL]:.0f} cycles"
            if round(findings[LOWER]) < round(findings[RUL]):
                text += f", and perhaps in {findings[LOWER]:.0f}"
        text += "; its value is missing now" if value is None else f"; it reads {value:.5g}"
        return _reason("limit", text, limit.sensor, value, limit.value, since)

    def _name_settings(self) -> None:
        conditions = self._model.conditions
        (usable,), (nearest,) = (
            find(self._values[None]) for find in (conditions.usable, conditions.nearest)
        )
        for n, column in enumerate(self._manifest.settings):
            if usable[n]:
                continue
            value, usual = _shown(self._values[n]), _shown(conditions.centres[nearest, n])
            if value is None:
                cause = "is missing"
            elif column.levels and 0 <= value < len(column.levels):
                cause = f"is {column.levels[int(value)]}, unlike any running engine in training"
                value = usual = None
            elif column.levels:
                cause, value, usual = f"is none of {', '.join(column.levels)}", None, None
            else:
                cause = "is outside every trained operating condition"
            text = f"{column.name} {cause}, so the sensors can't be judged"
            since = max(self._cycle - int(self._findings[UNUSED]) + 1, 1)
            self._warn(_reason("setting", text, column.name, value, usual, since))

    def _name_sensors(self, judged: bool) -> None:
        manifest, values = self._manifest, self._values[len(self._manifest.settings) :]
        count = len(values)
        standings, sinces, expectations = [
            self._findings[FINDINGS + block * count :] for block in (STANDING, SINCE, EXPECTED)
        ]
        named = [n for n in range(count) if standings[n]]
        for n in sorted(named, key=lambda n: (standings[n] != DEPARTED, -sinces[n])):
            column, standing = manifest.sensors[n], standings[n]
            name, value, since = column.name, _shown(values.item(n)), self._cycle - int(sinces[n])
            expected = _shown(expectations[n]) if judged else None
            if standing == DEPARTED:
                text = f"{name} has been abnormal since cycle {since}"
                if value is None or expected is None:
                    text += ", and nothing has shown since that it is mended"
                else:
                    text += f": it reads {_against(column, value, expected)} was expected"
                self._warn(_reason("departure", text, name, value, expected, since))
            elif standing == FAR:
                text = f"{name} has been far from healthy since cycle {since}"
                if value is not None and expected is not None:
                    text += f": it reads {_against(column, value, expected)} is usual"
                self._explain(_reason("departure", text, name, value, expected, since))
            elif standing == FROZEN:
                text = f"{name} has not changed since cycle {since}, and is ignored"
                self._warn(_reason("frozen", text, name, value, expected, since))
            elif standing == MISSING and value is None:
                self._warn(_reason("missing", f"{name} is missing, and was ignored", name))
            elif standing == MISSING and judged:
                text = f"{name} reads {value:g}, which stands for no value, and was ignored"
                self._warn(_reason("missing", text, name, value))
            elif standing == IGNORED:
                self._verdict["warnings"].append(f"{name} is ignored, as an event has asked")

    def _warn(self, reason: Reason) -> None:
        self._verdict["warnings"].append(reason["text"])
        if reason["kind"] == "departure" or self._verdict["status"] == "unknown":
            self._explain(reason)

    def _explain(self, reason: Reason) -> None:
        if self._verdict["status"] != "healthy":
            self._verdict["reasons"].append(reason)


def _reason(
    kind: ReasonKind,
    text: str,
    sensor: str | None = None,
    value: float | None = None,
    expected: float | None = None,
    since: int | None = None,
) -> Reason:
    return {
        "kind": kind,
        "sensor": sensor,
        "value": value,
        "expected": expected,
        "since": since,
        "text": text,
    }


def _shown(value: float) -> float | None:
    """With the digits that a float32 holds."""
    return float(f"{value:.7g}") if math.isfinite(value) else None


def _against(column: Column, value: float, expected: float) -> str:
    """Both numbers, with just enough digits to tell them apart."""
    size, apart = max(abs(value), abs(expected)), abs(value - expected)
    digits = min(7, max(3, 2 + math.ceil(math.log10(size / apart)))) if apart else 7
    shown, usual = (f"{float(f'{one:.{digits}g}'):.7g}" for one in (value, expected))
    return f"{shown}{' ' + column.unit if column.unit else ''} where {usual}"
