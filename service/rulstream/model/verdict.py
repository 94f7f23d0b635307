"""The verdict: an engine's status and the reasons for it, read off the outputs at one reading.

The service and `predict` share these words.
"""

from typing import Any

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream.kernels import kernel
from rulstream.model.bundle import STATUSES, Manifest
from rulstream.model.outputs import ABNORMAL, ANOMALY, DOUBT, EVIDENCE, LOWER, RUL, SKIP, STANDING
from rulstream.model.reasons import Account
from rulstream.model.risk import rounded
from rulstream.model.runtime import Model

HEALTHY, UNKNOWN, WARNING, ABNORMAL_STATUS, CRITICAL = range(len(STATUSES))


def statuses(manifest: Manifest, outputs: Floats, warning_at: float, critical_at: float) -> Ints:
    """For each row of outputs, an index into `STATUSES`."""
    outputs = np.ascontiguousarray(outputs)
    return _statuses(outputs, manifest.quantiles.stop, float(warning_at), float(critical_at))


@kernel
def _statuses(outputs: Floats, findings: int, warning_at: float, critical_at: float) -> Ints:
    found = np.empty(len(outputs), np.int64)
    for row, output in enumerate(outputs):
        # The thresholds apply to figures as they are served, to a hundredth.
        evidence = np.rint(np.float64(output[findings + EVIDENCE]) * 100) / 100
        lower = np.rint(np.float64(output[LOWER]) * 100) / 100
        if evidence <= critical_at:
            found[row] = CRITICAL
        elif output[findings + ABNORMAL]:
            found[row] = ABNORMAL_STATUS
        elif evidence <= warning_at:
            found[row] = WARNING
        elif output[findings + DOUBT] or lower <= warning_at:
            found[row] = UNKNOWN
        else:
            found[row] = HEALTHY
    return found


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
    manifest, cap = model.manifest, model.manifest.cap
    levels = statuses(manifest, outputs, warning_at, critical_at).tolist()
    found: list[dict[str, Any]] = [
        {
            "rul": rul,
            "lower": lower,
            "upper": upper,
            "capped": upper >= cap,
            "status": STATUSES[level],
            "anomaly": anomaly,
            "reasons": [],
            "warnings": [],
        }
        for (rul, lower, upper, anomaly), level in zip(
            rounded(outputs[:, RUL : ANOMALY + 1]).tolist(), levels, strict=True
        )
    ]
    if not manifest.has_rul:
        for one in found:
            one["rul"] = one["lower"] = one["upper"] = None

    # Most readings have nothing to remark on but their wear.
    first = manifest.quantiles.stop + SKIP
    remarkable = np.asarray(outputs[:, first : manifest.sensor_columns(STANDING).stop].any(axis=1))
    ages = cycles if ages is None else ages
    if manifest.has_wear_model:
        remarkable |= ages > manifest.max_age
    for row, (level, remark) in enumerate(zip(levels, remarkable.tolist(), strict=True)):
        if level != HEALTHY or remark:
            account = Account(model, int(cycles[row]), values[row], outputs[row], found[row])
            if remark:
                account.add_findings(int(ages[row]))
            account.conclude(warning_at)
    return found
