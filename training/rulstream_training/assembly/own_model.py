"""The recipe of `--from-onnx`: keeps each engine's window, and puts quantiles around the RUL."""

from collections.abc import Callable

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.errors import InvalidInput
from rulstream.model.bundle import FUSED_GRAPH
from rulstream.model.device import cpu_session
from rulstream.model.outputs import FIRST_QUANTILE
from rulstream.tables.columns.header import Header
from rulstream.tables.lives import Lives
from rulstream.tables.parsing.table import listed, quote
from rulstream_training.assembly.options import Options
from rulstream_training.assembly.own_graph import OwnGraph
from rulstream_training.calibration import LEVELS, Calibration, HeldOut, answer
from rulstream_training.compiled import evaluate
from rulstream_training.data.equipment import Equipment
from rulstream_training.data.task import Task
from rulstream_training.graph import Graph, Shape, Value, ints
from rulstream_training.recipes.fitted import Fitted

KNOTS = np.linspace(0, 1, 9)  # the estimates, in caps, around which errors are measured
LEAST_WEIGHT = 0.001  # of every error at every knot, for a knot that no estimate is near
FIRST_VALUE = 2  # in a graph's `readings`, after the cycle and the gap


def fit(
    options: Options, lives: Lives, equipment: Equipment, task: Task, say: Callable[[str], None]
) -> Fitted:
    assert options.from_onnx
    places = {lives.columns[n]: FIRST_VALUE + place for place, n in enumerate(equipment.columns)}
    if not lives.time_step and not lives.timing:
        places[lives.cycle_column] = 0
    own = OwnGraph(options.from_onnx, _inputs(options, lives, places), options.input_window)
    say(
        f"The graph is given {'the last reading' if own.window == 1 else f'{own.window} readings'} "
        f"of {', '.join(map(quote, own.columns))}, in that order; name others with --inputs. Its "
        "interval is only right if it was not trained on these lives."
    )
    window = _Window(own, task, np.array([places[name] for name in own.columns]))
    history, estimates = task.history, window.estimates()
    truth = history.remaining.clip(max=task.cap).astype(np.float32)
    known = history.failed[history.owners] | (truth == task.cap)
    errors, folds = truth / task.cap - estimates[:, 0], task.folds[history.owners]
    forecasts = np.empty((len(truth), 1 + len(LEVELS)), np.float32)
    for fold in np.unique(folds):
        others = known & (folds != fold)
        forecast = _forecast(estimates[others, 0], errors[others])
        forecasts[folds == fold] = evaluate(forecast, estimates[folds == fold])

    def graphs(calibration: Calibration) -> dict[str, bytes]:
        forecast = _forecast(estimates[known, 0], errors[known])
        graph = window.graph(
            lambda estimate: answer(forecast(estimate), calibration, task.cap),
            FIRST_QUANTILE + len(LEVELS),
        )
        return {FUSED_GRAPH: graph}

    held_out = HeldOut(
        forecasts=forecasts,
        truth=truth,
        engines=history.engines[history.owners],
        lives=history.owners,
        cycles=history.cycles,
        hard=np.zeros(len(truth), bool),
    )
    notes = {"inputs": own.columns, "input_window": own.window}
    return Fitted(held_out.only(known), graphs, window.state_size, notes)


def _inputs(options: Options, lives: Lives, places: dict[str, int]) -> list[str]:
    like = options.like and options.like.manifest
    named = options.inputs or (like.training.get("inputs") if like else None)
    if not named and like:
        raise InvalidInput("--from-onnx with --like needs the graph's columns: give --inputs")
    if not named:
        return [name for name in lives.columns if name in places and name not in lives.levels]
    known, found = list(places), []
    for name in named:
        if (place := Header(known).take([name])) is None:
            others = listed([*map(quote, known)])
            raise InvalidInput(f"--inputs: there is no column {quote(name)}, only {others}")
        found.append(known[place])
    return found


class _Window:
    """Feeds the user's graph, which may not take a missing value.

    Before a life's first reading, the window repeats it. A missing sensor stays as far from healthy
    as it last was. The window is *stale* by the cycles for which an input has been missing, and by
    those that it spans beyond the usual.
    """

    def __init__(self, own: OwnGraph, task: Task, places: Ints) -> None:
        self._own, self._task, self._places = own, task, places
        count = len(places)
        self._sizes = [1, count, count, own.window, own.window * count]
        self.state_size = sum(self._sizes)
        self._usual_span = (own.window - 1) * float(np.median(task.history.readings()[:, 1]))

    def graph(self, finish: Callable[[Value], Value], width: int) -> bytes:
        """`finish` takes [engines, 2]: the RUL, and how stale its window is, in caps."""
        graph, columns = Graph(), FIRST_VALUE + self._task.history.values.shape[1]
        readings = graph.input("readings", [1, "engines", columns]).op("Squeeze", ints(0))
        state = graph.input("state", ["engines", self.state_size])
        begun, drift, missed, cycles, window = state.split(self._sizes)
        cycle, gap, _ = readings.split([1, 1, columns - FIRST_VALUE])

        values, (healthy, spread) = (
            readings.op("Gather", self._places, axis=1),
            self._usual(readings),
        )
        missing = values.op("IsNaN")
        drift = missing.where(drift, (values - healthy) / spread)
        values = missing.where(healthy + drift * spread, values)
        missed = missing.where(missed + gap, 0)
        window = self._pushed(window, values, len(self._places), begun)
        cycles = self._pushed(cycles, cycle, 1, begun)
        span = cycle - cycles.op("Gather", ints(0), axis=1)
        stale = missed.max() + (span - self._usual_span).maximum(0)

        estimate = graph.concat([self._own.nodes(window), stale]) / self._task.cap
        prediction = finish(estimate.clip(0, 1)).op("Unsqueeze", ints(0))
        state = graph.concat([begun.maximum(1), drift, missed, cycles, window])
        shapes: list[Shape] = [[1, "engines", width], ["engines", self.state_size]]
        outputs = {"prediction": (prediction, shapes[0]), "next_state": (state, shapes[1])}
        return self._own.serialised(graph.model(outputs))

    def _pushed(self, window: Value, latest: Value, width: int, begun: Value) -> Value:
        if self._own.window == 1:
            return latest
        window = (begun > 0).where(window, latest.op("Tile", ints(1, self._own.window)))
        _, kept = window.split([width, (self._own.window - 1) * width])
        return window.graph.concat([kept, latest])

    def _usual(self, readings: Value) -> tuple[Value, Value]:
        """Each input's healthy value and spread, in the reading's operating condition."""
        screen, graph = self._task.screen, readings.graph
        leading = np.hstack([np.zeros((len(screen.centres), FIRST_VALUE)), screen.centres])
        healthy = np.hstack([leading, screen.healthy])[:, self._places]
        spread = np.hstack([np.ones_like(leading), screen.spread])[:, self._places]
        if len(healthy) == 1:
            return graph.value(healthy), graph.value(spread)
        settings = readings.op("Gather", FIRST_VALUE + np.arange(screen.setting_count), axis=1)
        settings = settings.op("IsNaN").where(screen.centres[0], settings)
        nearest = (settings @ screen.pull - screen.offset).op("ArgMax", axis=1, keepdims=0)
        return graph.op("Gather", healthy, nearest), graph.op("Gather", spread, nearest)

    def estimates(self) -> Floats:
        """What `finish` would be given at every reading of the task's lives."""
        history, own = self._task.history, self._own
        readings = history.readings()
        found = np.empty((len(readings), 2), np.float32)
        states = np.zeros((len(history.lengths), self.state_size), np.float32)
        try:
            session = cpu_session(self.graph(lambda estimate: estimate, 2))

            def run(rows: Ints, states: Floats) -> list[Floats]:
                given = {"readings": readings[None, rows], "state": states}
                outputs: list[Floats] = session.run(None, given)
                return outputs

            together, alone = (run(rows, states[: len(rows)])[0][0] for rows in self._samples())
            if together.shape[1] != 2:
                raise own.unfit(f"gives {together.shape[1] - 1} numbers for a window, not one RUL")
            if not np.allclose(together[0], alone[0], atol=1e-4, equal_nan=True):
                raise own.unfit("mixes the rows of a batch, which must be its input's first axis")
            for step in range(history.lengths.max()):
                running = history.lengths > step
                rows = history.starts[running] + step
                found[rows], states[running] = run(rows, states[running])
        except InvalidInput:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise own.unfit(f"can't be run: {error}") from error
        if np.isnan(found).any():
            raise own.unfit("answers with no number for some readings")
        return found

    def _samples(self) -> list[Ints]:
        """Three unlike readings, and the first of them alone."""
        history = self._task.history
        rows = np.array([history.lasts[0], history.starts[1], history.lasts[2]])
        return [rows, rows[:1]]


def _forecast(estimates: Floats, errors: Doubles) -> Callable[[Value], Value]:
    """The nodes that add to an estimate the quantiles of the errors made near it."""
    nearness = (1 - np.abs(estimates[:, None] - KNOTS) / KNOTS[1]).clip(min=LEAST_WEIGHT)
    table = np.array(
        [np.quantile(errors, LEVELS, weights=one, method="inverted_cdf") for one in nearness.T]
    )
    # Wear may have gone on unseen for as long as the window is stale.
    below_median = (np.array(LEVELS) < 0.5).astype(np.float32)

    def nodes(given: Value) -> Value:
        estimate, stale = given.split([1, 1])
        weights = (1 - abs(estimate - KNOTS) / KNOTS[1]).maximum(0)
        quantiles = estimate + weights @ table - stale * below_median
        return given.graph.concat([estimate, quantiles])

    return nodes
