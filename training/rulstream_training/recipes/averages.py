"""The default recipe: moving averages into five unlike learners, weighed on held-out engines.

Two small networks learn from made lives, a third and boosted trees from the real rows, and a
survival curve from the age alone. Each is fitted without each fold in turn, and then on all.
"""

from dataclasses import replace

import numpy as np

from rulstream.arrays import Ints
from rulstream.model.bundle import FIRST_QUANTILE, FUSED_GRAPH
from rulstream_training.calibration import LEVELS, Calibration, HeldOut, answer
from rulstream_training.data.task import Task
from rulstream_training.graph import Graph, Shape, Value, ints
from rulstream_training.learners.age import fit_age
from rulstream_training.learners.blend import Blend
from rulstream_training.learners.chances import fit_chances
from rulstream_training.learners.examples import Examples, Learner
from rulstream_training.learners.features import Features
from rulstream_training.learners.trees import fit_trees
from rulstream_training.networks.descent import training_on
from rulstream_training.recipes.fitted import Fitted

LEARNERS = ("age", "codes_of_made_lives", "made_lives", "real_rows", "trees")
FEWEST_STEPS, STEPS_PER_LIFE, QUANTILE_STEPS = 300, 2, 600


def fit(task: Task) -> Fitted:
    # Networks this small learn no sooner on a GPU, so one is used only when it is asked for.
    task = replace(task, device="cuda" if task.device == "cuda" else "cpu")
    with training_on(task.device, task.seed):
        return _fit(task)


def _fit(task: Task) -> Fitted:
    rng = np.random.default_rng(task.seed)
    count, features = int(task.folds.max()) + 1, Features(task, rng)
    clean, made = features.clean, features.made
    real, every = Examples.join([clean, features.hard]), features.columns(sensors=True)

    def network(examples: Examples, columns: Ints, steps: int) -> Learner:
        enough = STEPS_PER_LIFE * min(features.made_lives, len(clean.left))
        steps = min(steps, max(FEWEST_STEPS, enough))
        return fit_chances(examples, features.groups, columns, steps, count, task.device, rng)

    learners = [
        fit_age(task),
        network(made, features.columns(sensors=False), steps=3500),
        network(made, every, steps=2000),
        network(real, every, steps=1000),
    ]
    trees = fit_trees(real, every, count, rng)

    def opinions(inputs: Value, fold: int | None) -> Value:
        """What a `Blend` reads. Trees tell no deviation, so they borrow the last network's."""
        pairs = (learner(inputs, fold).split([1, 1]) for learner in learners)
        means, deviations = zip(*pairs, strict=True)
        told = [*means, trees(inputs, fold), *deviations, deviations[-1]]
        return inputs.graph.concat([*told, *features.hints(inputs), features.scarcity(inputs)])

    heard = replace(real, inputs=real.held_out(opinions))
    is_clean = np.arange(len(real.left)) < len(clean.left)
    blend = Blend(heard, is_clean, len(LEARNERS), count, rng)
    forecast = blend.fit_quantiles(heard, QUANTILE_STEPS, task.device)

    def graphs(calibration: Calibration) -> dict[str, bytes]:
        graph, size = Graph(), features.state_size
        steps = ["time", "engines"]
        readings = graph.input("readings", [*steps, 2 + task.history.values.shape[1]])
        inputs, state = features.nodes(readings, graph.input("state", ["engines", size]))
        rows = answer(forecast(opinions(inputs, None), None), calibration, task.cap)
        prediction = rows.op("Reshape", graph.concat([readings.op("Shape", end=2), ints(-1)]))
        shape: Shape = [*steps, FIRST_QUANTILE + len(LEVELS)]
        outputs = {"prediction": (prediction, shape)}
        model = graph.model(outputs | {"next_state": (state, ["engines", size])})
        return {FUSED_GRAPH: model.SerializeToString()}

    held_out = HeldOut(
        heard.held_out(forecast),
        np.rint(real.left.clip(max=1) * task.cap),
        real.engines,
        real.lives,
        real.cycles,
        ~is_clean,
    )
    weights = dict(zip(LEARNERS, blend.weights[None][0].round(3).tolist(), strict=True))
    notes = {"device": task.device, "weights": weights}
    return Fitted(held_out.only(real.known), graphs, features.state_size, notes)
