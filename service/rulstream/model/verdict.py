"""The verdict: an engine's status and the reasons for it, read off the outputs at one reading.

The service and `predict` share these words.
"""

import math
from typing import Any

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.kernels import inner_kernel, kernel, plain
from rulstream.model.bundle import STATUSES, Manifest
from rulstream.model.outputs import ABNORMAL, ANOMALY, DOUBT, EVIDENCE, FINDINGS, LOWER, SKIP
from rulstream.model.reasons import Account, add_estimate, unknown_age
from rulstream.model.runtime import Model

HEALTHY, UNKNOWN, WARNING, ABNORMAL_STATUS, CRITICAL = range(len(STATUSES))


def statuses(manifest: Manifest, outputs: Floats, warning_at: float, critical_at: float) -> Ints:
    """For each row of outputs, an index into `STATUSES`."""
    thresholds = float(warning_at), float(critical_at)
    return _statuses(plain(outputs, np.float32), manifest.quantiles.stop, *thresholds)


@kernel
def _statuses(outputs: Floats, findings: int, warning_at: float, critical_at: float) -> Ints:
    found = np.empty(len(outputs), np.int64)
    for row, output in enumerate(outputs):
        evidence = _as_served(output[findings + EVIDENCE])
        if evidence <= critical_at:
            found[row] = CRITICAL
        elif output[findings + ABNORMAL]:
            found[row] = ABNORMAL_STATUS
        elif evidence <= warning_at:
            found[row] = WARNING
        elif output[findings + DOUBT] or _as_served(output[LOWER]) <= warning_at:
            found[row] = UNKNOWN
        else:
            found[row] = HEALTHY
    return found


@inner_kernel
def _as_served(figure: float) -> float:
    served: float = np.rint(np.float64(figure) * 100) / 100
    return served


@kernel
def _read_off(
    outputs: Floats, findings: int, sensors: int, warning_at: float, critical_at: float
) -> tuple[Doubles, Ints, Flags]:
    """Each row's estimate, anomaly and evidence; its status; and whether the watch has a remark."""
    figures, remarks = np.empty((len(outputs), ANOMALY + 2)), np.zeros(len(outputs), np.bool_)
    for row, output in enumerate(outputs):
        for n in range(ANOMALY + 1):
            figures[row, n] = _as_served(output[n])
        figures[row, ANOMALY + 1] = _as_served(output[findings + EVIDENCE])
        for finding in output[findings + SKIP : findings + FINDINGS + sensors]:
            remarks[row] |= finding != 0
    return figures, _statuses(outputs, findings, warning_at, critical_at), remarks


def doubt(manifest: Manifest, outputs: Floats, rows: Ints | Flags) -> None:
    """In place: keeps these rows from being healthy."""
    outputs[rows, manifest.quantiles.stop + DOUBT] = 1


def verdicts(
    model: Model,
    cycles: Ints,
    values: Floats,
    outputs: Floats,
    warning_at: float,
    critical_at: float,
    ages: Ints | None = None,
) -> list[dict[str, Any]]:
    """The model's part of a prediction, for each row.

    `ages` are what the model was given, where that is not `cycles`.
    """
    manifest, found = model.manifest, []
    cap, has_rul, has_limits = manifest.cap, manifest.has_rul, bool(manifest.limits)
    oldest = manifest.max_age if manifest.has_wear_model else math.inf
    layout, thresholds = (manifest.quantiles.stop, len(manifest.sensors)), (warning_at, critical_at)
    figures, levels, remarks = _read_off(
        plain(outputs, np.float32), *layout, *map(float, thresholds)
    )
    given = figures, levels, remarks, cycles, cycles if ages is None else ages
    for row, ((rul, lower, upper, anomaly, evidence), level, has_remark, cycle, age) in enumerate(
        zip(*[column.tolist() for column in given], strict=True)
    ):
        verdict = {
            "rul": rul if has_rul else None,
            "lower": lower if has_rul else None,
            "upper": upper if has_rul else None,
            "capped": upper >= cap,
            "status": STATUSES[level],
            "anomaly": anomaly,
            "reasons": [],
            "warnings": [],
        }
        found.append(verdict)
        if has_remark or (has_limits and level != HEALTHY):
            account = Account(model, cycle, values[row], outputs[row], verdict)
            if has_remark:
                account.add_findings(age)
            if has_limits and evidence in account.add_limits(warning_at):
                evidence = math.inf  # it is a limit's, which has given its reason
        if age > oldest:
            verdict["warnings"].append(unknown_age(cycle, age))
        if level != HEALTHY:
            add_estimate(verdict, evidence, warning_at if has_rul else -math.inf)
    return found
