"""The default recipe: moving averages into unlike learners, weighed on held-out engines."""

from dataclasses import replace

import numpy as np

from rulstream.model.bundle import FIRST_QUANTILE, FUSED_GRAPH
from rulstream_training.calibration import LEVELS, Calibration, HeldOut, answer
from rulstream_training.data.task import Task
from rulstream_training.graph import Graph, Shape, ints
from rulstream_training.learners.blend import Blend
from rulstream_training.learners.panel import LEARNERS, Panel
from rulstream_training.networks.descent import training_on
from rulstream_training.recipes.fitted import Fitted

QUANTILE_STEPS = 600


def fit(task: Task) -> Fitted:
    # Networks this small learn no sooner on a GPU, so one is used only when it is asked for.
    task = replace(task, device="cuda" if task.device == "cuda" else "cpu")
    with training_on(task.device, task.seed):
        return _fit(task)


def _fit(task: Task) -> Fitted:
    rng = np.random.default_rng(task.seed)
    panel = Panel(task, rng)
    features, real = panel.features, panel.held_out
    blend = Blend(real, panel.clean, len(LEARNERS), panel.folds, rng)
    forecast = blend.fit_quantiles(real, panel.steps(QUANTILE_STEPS), task.device)

    def graphs(calibration: Calibration) -> dict[str, bytes]:
        graph, size = Graph(), features.state_size
        steps = ["time", "engines"]
        readings = graph.input("readings", [*steps, 2 + task.history.values.shape[1]])
        inputs, state = features.nodes(readings, graph.input("state", ["engines", size]))
        rows = answer(forecast(panel.opinions(inputs, None), None), calibration, task.cap)
        prediction = rows.op("Reshape", graph.concat([readings.op("Shape", end=2), ints(-1)]))
        shape: Shape = [*steps, FIRST_QUANTILE + len(LEVELS)]
        outputs = {"prediction": (prediction, shape)}
        model = graph.model(outputs | {"next_state": (state, ["engines", size])})
        return {FUSED_GRAPH: model.SerializeToString()}

    held_out = HeldOut(
        real.held_out(forecast),
        np.rint(real.left.clip(max=1) * task.cap),
        real.engines,
        real.lives,
        real.cycles,
        ~panel.clean,
    )
    weights = dict(zip(LEARNERS, blend.weights[None][0].round(3).tolist(), strict=True))
    notes = {"device": task.device, "weights": weights}
    return Fitted(held_out.only(real.known), graphs, features.state_size, notes)
