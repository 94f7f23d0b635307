"""What a planner reads off the model's outputs: the rounded estimate and the risk."""

import numpy as np

from rulstream.arrays import Doubles, Floats
from rulstream.errors import CannotStart, InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.model.outputs import ANOMALY


def estimates(outputs: Floats) -> Doubles:
    """[readings, 3]: rul, lower and upper, to a hundredth of a cycle."""
    return rounded(outputs[:, :ANOMALY])


def rounded(cycles: Floats) -> Doubles:
    return np.rint(cycles.astype(np.float64) * 100) / 100


def check_thresholds(warning_at: float, critical_at: float, cap: int) -> None:
    if not critical_at <= warning_at < cap:
        raise CannotStart(
            f"--critical-at ({critical_at:g}) must not be above --warning-at ({warning_at:g}), "
            f"which must be below the model's cap ({cap})"
        )


def usual_horizons(manifest: Manifest) -> list[int]:
    """10, 30 and 60 cycles for a cap of 130."""
    return sorted({max(1, round(manifest.cap * n / 13)) for n in (1, 3, 6)})


def failure_probability(manifest: Manifest, outputs: Floats, horizon: int) -> Doubles:
    """The chance, for each row of outputs, that the RUL is at most `horizon`."""
    if not 0 < horizon <= manifest.cap:
        raise InvalidInput(
            f"horizon: use 1 to {manifest.cap} cycles; the model can't see past its cap"
        )
    inner = outputs[:, manifest.quantiles].astype(np.float64)
    # Each tail ends as far beyond the outer quantile as that lies from its neighbour.
    first, last = 2 * inner[:, :1] - inner[:, 1:2], 2 * inner[:, -1:] - inner[:, -2:-1]
    knots = np.hstack([first, inner, last])
    # Lives are whole cycles; what the model puts at the cap may lie anywhere past it.
    point = min(horizon + 0.5, manifest.cap - 0.5)
    passed = (point - knots[:, :-1]) / np.maximum(np.diff(knots), 1e-6)
    chance: Doubles = passed.clip(0, 1) @ np.diff([0, *manifest.quantile_levels, 1])
    return chance
