"""The start of every graph: raw values to numbers near 1, whatever their unit, offset and tails."""

import numpy as np

from rulstream.arrays import Doubles, Floats
from rulstream.model.bundle import UNKNOWN_LEVEL
from rulstream_training.compiled import evaluate
from rulstream_training.data.task import Task
from rulstream_training.graph import Value, ints

KNEE, KNEE_LEVEL = 3.0, 0.6  # drift grows as a logarithm from thrice this quantile of its size
LARGEST = 10.0  # no drift in training comes out larger
REACH = 15.0  # nor any in service larger than this


def asinh(x: Value) -> Value:
    """Written out, because ONNX Runtime's own operator is not vectorised."""
    return x.op("Sign") * (abs(x) + (x * x + 1).op("Sqrt")).op("Log")


class Scaling:
    """Each sensor's drift within its operating condition, and the context that settings give.

    A counter or a bearing's vibration may grow a thousandfold, so large drifts are compressed.
    """

    def __init__(self, task: Task) -> None:
        self._screen = screen = task.screen
        values, count = task.history.values, screen.setting_count
        self.columns = values.shape[1]
        self._scales = np.array(task.setting_scales)
        self._words = {n: len(one.levels) for n, one in enumerate(task.settings) if one.levels}
        self._continuous = np.flatnonzero(screen.slopes.any(axis=(0, 2)))
        self.conditions = screen.nearest(values)
        """Of each training reading."""
        kinds = len(screen.centres)
        self.condition_columns = 1 + np.arange(kinds if kinds > 1 else 0)
        """The columns of the context that tell the condition."""

        drift, sensors = screen.drift(values), values[:, count:]
        shapes = np.zeros((3, *screen.healthy.shape))
        for condition in np.unique(self.conditions):
            rows = self.conditions == condition
            for n, (column, raw) in enumerate(zip(drift[rows].T, sensors[rows].T, strict=True)):
                known = np.isfinite(column)
                if known.any() and np.ptp(raw[known]) > 0:
                    shapes[:, condition, n] = _shape(column[known])
        middle, inner, outer = shapes
        # A sensor that never moves tells nothing, and takes no room in an engine's state.
        self.sensors = np.flatnonzero(outer.any(axis=0) | (not outer.any()))
        table = [screen.healthy + middle * screen.spread, inner / screen.spread, outer]
        self._table = np.hstack([part[:, self.sensors] for part in table])

    def nodes(self, values: Value) -> tuple[Value, Value, Value]:
        """The drift (0 where missing), which sensors are present (1 or 0), and the context.

        The context's first column is 1 where a text setting holds a word that training never saw.
        """
        graph, screen, size = values.graph, self._screen, len(self.sensors)
        sensors = values.take(screen.setting_count + self.sensors)
        missing = sensors.op("IsNaN")
        present = (~missing).float()
        context = [present.max() * 0]
        centres, slopes = graph.value(screen.centres), screen.slopes[:, :, self.sensors]
        row, slope = graph.value(self._table), graph.value(slopes)
        settings = values.take(np.arange(screen.setting_count))
        if screen.setting_count:
            unset = screen.centres[0].copy()
            unset[[*self._words]] = UNKNOWN_LEVEL
            settings = settings.op("IsNaN").where(unset, settings)
        if len(screen.centres) > 1:
            places = (screen.centres - screen.centres[0]) / self._scales
            closeness = (settings - screen.centres[0]) @ (places / self._scales).T
            closeness -= np.square(places).sum(axis=1) / 2
            nearest = closeness.op("ArgMax", axis=-1, keepdims=0)
            row, centres, slope = (one.op("Gather", nearest) for one in (row, centres, slope))
            context.append(graph.op("Gather", np.eye(len(places)), nearest))
        usual, inner, outer = row.split([size] * 3)
        away = sensors - usual
        if len(self._continuous):
            moved = settings - centres
            away -= (moved.op("Unsqueeze", ints(-2)) @ slope).op("Squeeze", ints(-2))
            context.append((moved / self._scales).take(self._continuous))
        for column, words in self._words.items():
            code = settings.take(ints(column))
            context.append(code.op("Equal", np.arange(words, dtype=np.float32)).float())
            context[0] = context[0].maximum(1 - context[-1].max())
        drift = (asinh(missing.where(0, away) * inner) * outer).clip(-REACH, REACH)
        return drift, present, graph.concat(context).clip(-REACH, REACH)

    def __call__(self, values: Floats) -> tuple[Floats, Floats]:
        """The drift, NaN where missing, and the context."""
        joined = evaluate(lambda given: given.graph.concat(self.nodes(given)), values)
        drift, present, context = np.hsplit(joined, len(self.sensors) * np.array([1, 2]))
        return np.where(present > 0, drift, np.float32(np.nan)), context.copy()


def _shape(drift: Floats) -> Doubles:
    """The middle, and the factors inside and outside the asinh."""
    middle = np.median(drift)
    sizes = np.abs(drift - middle).astype(np.float64)
    moved = sizes[sizes > 0]
    if not len(moved):
        return np.zeros(3)
    # A counter that mostly rests at 0 bends at its first few counts.
    knee = KNEE * np.quantile(moved, KNEE_LEVEL * len(moved) / len(sizes))
    bent = np.arcsinh((drift - middle) / knee)
    return np.array([middle, 1 / knee, 1 / max(bent.std(), np.abs(bent).max() / LARGEST)])
