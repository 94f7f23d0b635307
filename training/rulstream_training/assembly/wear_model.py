"""Fits, calibrates and judges the wear model. No other step needs the `train` extra."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Any

from rulstream.arrays import Floats
from rulstream.model.bundle import FUSED_GRAPH, Bundle, Manifest
from rulstream.model.watch_fitting import fit_watch
from rulstream_training.assembly.scorecard import Scorecard, check_served, judge
from rulstream_training.calibration import LEVELS, HeldOut, calibrate
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.recipes.fitted import Fitted
from rulstream_training.synthesis.wear import fleet_wear


@dataclass(frozen=True)
class WearModel:
    manifest: Manifest
    graphs: dict[str, bytes]
    scorecard: Scorecard
    held_out: HeldOut
    answers: Floats
    """At the real readings of `held_out`."""


def finish(fitted: Fitted, draft: Manifest, history: TrainingLives, task: Task) -> WearModel:
    """Calibrate and judge, add the watch, and check that the whole serves as the scorecard says."""
    calibration, scorecard = calibrate(fitted.held_out, task.cap), judge(fitted.held_out, task)
    graphs = fitted.graphs(calibration)
    fields = {
        "quantile_levels": list(LEVELS),
        "state_size": fitted.state_size,
        "wear": fleet_wear(task),
        "checksums": {file: hashlib.sha256(graph).hexdigest() for file, graph in graphs.items()},
        "calibration": asdict(calibration),
        "training": draft.training | fitted.notes,
    }
    manifest = draft.model_copy(update=fields)
    manifest.watch = fit_watch(manifest, history)

    # The held-out figures are of the wear model, which a limit would overrule.
    bundle = Bundle(manifest.model_copy(update={"limits": []}), graphs[FUSED_GRAPH])
    measured: dict[str, Any] = {"held_out": asdict(scorecard), "cautions": scorecard.cautions}
    if fitted.parity:
        parity = fitted.parity(bundle, calibration)
        measured["largest_difference_from_torch"] = float(f"{parity:.2g}")
    measured["as_served"] = check_served(bundle, history, fitted.held_out, calibration)
    manifest.measured = measured
    real = fitted.held_out.only(~fitted.held_out.hard)
    return WearModel(manifest, graphs, scorecard, real, real.answers(calibration, task.cap))
