"""What keeps an engine from being healthy, though its last reading may be.

The service and `predict` share these rules and words.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.model.outputs import ABNORMAL, EVIDENCE, STANDING, TOWARDS_LIMIT
from rulstream.model.runtime import Model

JUMP_SPREADS = 3
# A life that no overhaul opened may be one wrong reading's. It is not healthy until its overhaul is
# reported, unless it has a dated reading among these first cycles.
FIRST_CYCLES = 3
UNREPORTED = (
    "the readings show that a new life has begun, but no overhaul was reported: report it, and "
    "say whether the engine had failed"
)


def far_out(
    model: Model, means: Floats, before: Floats, score: Callable[[Ints], Floats]
) -> tuple[Ints, Ints, Floats]:
    """Of steps too thin to be shown, those in which a sensor has jumped since the reading `before`
    and is abnormal or past its limit; with that sensor's place and value.

    `score` gives the model's outputs at some of the steps.
    """
    manifest, conditions = model.manifest, model.conditions
    sensors = slice(len(manifest.settings), len(manifest.column_names))
    means = means[:, sensors]
    jumps = np.abs(means - before[:, sensors]) / conditions.spread.min(axis=0)
    if not len(steps := (jumps > JUMP_SPREADS).any(axis=1).nonzero()[0]):
        return steps, steps, means[steps, 0]
    # The step's settings may not have come yet, so a level that fits any condition passes.
    drifts = np.abs(means[steps, None] - conditions.healthy) / conditions.spread
    jumps, outputs = np.minimum(jumps[steps], drifts.min(axis=1)), score(steps)
    findings = outputs[:, manifest.quantiles.stop :]
    departed = outputs[:, manifest.sensor_columns(STANDING)] >= TOWARDS_LIMIT
    jumps = np.where(departed & (jumps > JUMP_SPREADS), jumps, 0)
    far = jumps.any(axis=1) & ((findings[:, ABNORMAL] > 0) | (findings[:, EVIDENCE] < 0))
    steps, places = steps[far], jumps[far].argmax(axis=1)
    return steps, places, means[steps, places]


def add_doubt(
    prediction: dict[str, Any], text: str, sensor: str | None = None, value: float | None = None
) -> None:
    reason = {"kind": "uncertain", "sensor": sensor, "value": value, "expected": None}
    prediction["reasons"].append(reason | {"since": None, "text": text})
    prediction["warnings"].append(text)


def add_far_out(prediction: dict[str, Any], sensor: str, value: float) -> None:
    value = float(f"{value:.6g}")
    text = f"{sensor} has jumped to {value:g} in the latest step, which is not yet half full"
    add_doubt(prediction, text, sensor, value)


def add_unreported(prediction: dict[str, Any]) -> None:
    if prediction["status"] == "unknown":
        add_doubt(prediction, UNREPORTED)
    else:
        prediction["warnings"].append(UNREPORTED)
