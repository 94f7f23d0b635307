"""Heads, as the predictions that users see."""

import numpy as np

from rulstream.fleet.engines import Engines
from rulstream.fleet.heads import Heads
from rulstream.lives.jumps import set_aside_text
from rulstream.model.bundle import STATUSES
from rulstream.model.risk import estimates
from rulstream.model.verdict import verdicts
from rulstream.readings import timestamp
from rulstream.schemas import Prediction


def describe(engines: Engines, heads: Heads) -> list[Prediction]:
    manifest, last = engines.model.manifest, heads.last
    rounded = estimates(last.estimates)
    cap, model = manifest.cap, manifest.id
    predictions: list[Prediction] = [
        {
            "engine_id": engine_id,
            "cycle": cycle,
            "time": None if time != time else timestamp(time),
            "rul": rul,
            "lower": lower,
            "upper": upper,
            "capped": upper >= cap,
            "status": STATUSES[status],
            "readings": readings,
            "warnings": [],
            "model": model,
            "updated_at": timestamp(updated_at),
        }
        for engine_id, cycle, time, (rul, lower, upper), status, readings, updated_at in zip(
            heads.engine_ids,
            last.cycles.tolist(),
            heads.times.tolist(),
            rounded.tolist(),
            engines.scorer.statuses(heads).tolist(),
            heads.readings.tolist(),
            heads.updated_at.astype(np.int64).tolist(),
            strict=True,
        )
    ]
    _warn(engines, heads, predictions)
    for n, prediction in enumerate(predictions):
        if not prediction["readings"]:
            _send_to_shop(prediction, cap, overhauled=heads.lives[n] > 1)
    return predictions


def _warn(engines: Engines, heads: Heads, predictions: list[Prediction]) -> None:
    model, last, timed = engines.model, heads.last, engines.model.manifest.timing
    given = last.cycles, last.values, heads.outputs
    found = verdicts(model, *given, *engines.scorer.thresholds, heads.model_cycles)
    for prediction, verdict in zip(predictions, found, strict=True):
        prediction.update(verdict)  # type: ignore[typeddict-item]
    for n in np.flatnonzero(~np.isnan(heads.ahead)).tolist():
        where = timestamp(float(heads.ahead[n])) if timed else f"cycle {heads.ahead[n]:.0f}"
        predictions[n]["warnings"].append(set_aside_text(where))


def _send_to_shop(prediction: Prediction, cap: int, overhauled: bool) -> None:
    """With no reading, nothing is known of a life."""
    prediction["rul"] = prediction["upper"] = float(cap)
    prediction["cycle"], prediction["lower"] = 0, 0.0
    prediction["capped"], prediction["status"] = True, "unknown"
    prediction["warnings"] = [
        "an overhaul has closed the last life, and the next has no reading yet"
        if overhauled
        else "the machine has not been seen running"
    ]
