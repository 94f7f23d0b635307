"""A recurrent ONNX graph, run over the readings of many engines at once.

    readings   [time, engines, 2 + settings + sensors]   cycle, gap, then raw values (NaN: missing)
    state      [engines, state_size]                     zeros before an engine's first reading
    ->
    prediction [time, engines, 4 + quantiles]            rul, lower, upper, unused; all in cycles
    next_state [engines, state_size]

The gap is the cycle less the one before it, so on a first reading it equals the cycle. A graph
whose time axis is fixed at 1 is stepped.
"""

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.errors import CannotStart
from rulstream.model.bundle import Bundle
from rulstream.model.device import open_graph

# More readings in one call fall out of the CPU's cache and gain nothing.
READINGS_PER_CALL = 2048
# Where lives are long, a few engines through many steps move the least state about.
STEPS_PER_CALL = 16


class Network:
    def __init__(self, bundle: Bundle, device: str = "cpu") -> None:
        manifest = bundle.manifest
        self.state_size, self.output_size = manifest.state_size, manifest.quantiles.stop
        try:
            self._graph = open_graph(bundle, device)
            self._try(manifest.conditions[0].centre + manifest.conditions[0].healthy)
        except CannotStart:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            cause = " ".join(str(error).split())
            raise CannotStart(f"the bundle's graph does not fit its manifest: {cause}") from error
        self.device = self._graph.device

    def _try(self, values: list[float]) -> None:
        """Two steps, so that a graph that doesn't fit is refused before it serves."""
        readings = np.array([[[1, 1, *values]] * 2], np.float32)
        state = np.zeros((2, self.state_size), np.float32)
        for _ in range(2):
            prediction, state = self._graph.run(readings, state)
            found, wanted = (
                (prediction.shape[2], state.shape[1]),
                (self.output_size, self.state_size),
            )
            if found != wanted:
                raise ValueError(f"its prediction and state have the sizes {found}, not {wanted}")

    def score_lives(self, cycles: Ints, values: Floats, lengths: Ints) -> Floats:
        """The predictions at every reading of whole lives, with every value believed."""
        gaps, starts = np.diff(cycles, prepend=0), lengths.cumsum() - lengths
        gaps[starts] = cycles[starts]
        readings = np.column_stack([cycles, gaps, values]).astype(np.float32)
        states = np.zeros((len(lengths), self.state_size), np.float32)
        return self.advance(readings, lengths, states)[0]

    def advance(self, readings: Floats, lengths: Ints, states: Floats) -> tuple[Floats, Floats]:
        """The predictions at `readings`, which lie end to end, and each engine's next state."""
        if 0 < len(readings) == len(lengths) <= READINGS_PER_CALL and lengths.all():
            predictions, states = self._graph.run(readings[None], states)
            return predictions[0], states

        starts = lengths.cumsum() - lengths
        predictions = np.empty((len(readings), self.output_size), np.float32)
        states = states.copy()
        waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        while len(waiting):
            steps = min(lengths[waiting[0]], STEPS_PER_CALL) if self._graph.takes_sequences else 1
            engines, waiting = np.split(waiting, [READINGS_PER_CALL // steps])
            done = 0
            # The state is opaque, so an engine leaves the batch when its readings end.
            while len(engines):
                steps = min(lengths[engines[-1]] - done, READINGS_PER_CALL // len(engines))
                steps = steps if self._graph.takes_sequences else 1
                rows = np.arange(done, done + steps)[:, None] + starts[engines]
                given = readings.take(rows, 0), states.take(engines, 0)
                predictions[rows], states[engines] = self._graph.run(*given)
                done += steps
                engines = engines[lengths[engines] > done]
        return predictions, states
