"""The estimate at each reading, from the wear model's predictions at those that it saw."""

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.kernels import inner_kernel, lean_kernel
from rulstream.model.bundle import Manifest
from rulstream.model.normal import Watch
from rulstream.model.outputs import (
    ABNORMAL,
    ANOMALY,
    DOUBT,
    EVIDENCE,
    FAR,
    FINDINGS,
    IGNORED,
    LOWER,
    RUL,
    SKIP,
    UNUSED,
    UPPER,
    USED,
)

# With no news, the 1% quantile ages this much faster than the clock, and the 99% one more slowly.
WIDENING = 0.1

# An engine's state holds these, and then the last prediction.
STARTED, HELD_EVIDENCE, MOST_SENSORS, LAST_PREDICTION = range(4)


class Estimator:
    def __init__(self, manifest: Manifest, watch: Watch, state_at: int) -> None:
        # The level of each column of a prediction.
        levels = np.array([0.5, 0.05, 0.95, 0, *manifest.quantile_levels])
        self.state_size = LAST_PREDICTION + len(levels)
        self._fixed = levels, float(manifest.cap), watch.usual_gap, len(manifest.sensors), state_at

    def advance(
        self, predictions: Floats | None, lengths: Ints, states: Floats, outputs: Floats
    ) -> None:
        """Completes the watch's `outputs`, and carries `states` on. Both change in place."""
        if predictions is None:
            size = len(self._fixed[0])
            outputs[:, :ANOMALY] = outputs[:, ANOMALY + 1 : size] = np.nan
            outputs[:, size + EVIDENCE] = np.inf
        else:
            _estimate_lives(predictions, lengths, states, outputs, *self._fixed)


@lean_kernel
def _estimate_lives(
    predictions: Floats,
    lengths: Ints,
    states: Floats,
    outputs: Floats,
    levels: Doubles,
    cap: float,
    usual_gap: float,
    sensors: int,
    state_at: int,
) -> None:
    row, predicted, size = 0, 0, len(levels)
    for life in range(len(lengths)):
        state = states[life, state_at:]
        last = state[LAST_PREDICTION : LAST_PREDICTION + size]
        for _ in range(lengths[life]):
            estimate, findings = outputs[row], outputs[row, size:]
            row, anomaly, fresh = row + 1, estimate[ANOMALY], findings[SKIP] == USED
            if fresh:
                for n in range(size):
                    estimate[n] = last[n] = predictions[predicted, n]
                predicted += 1
            elif state[STARTED]:
                _age(last, findings[UNUSED], levels, cap, estimate)
            else:
                for n in range(size):
                    estimate[n] = cap * levels[n]
                estimate[LOWER], estimate[UPPER], findings[DOUBT] = 0, cap, 1
            estimate[ANOMALY] = anomaly

            # A wide interval alone is no evidence of wear.
            if estimate[UPPER] < cap:
                evidence = max(estimate[LOWER], estimate[RUL] / 2)
            else:
                evidence = estimate[RUL] if fresh else np.inf
            settled = 0
            for standing in findings[FINDINGS : FINDINGS + sensors]:
                settled += standing <= FAR or standing == IGNORED
            # With less to go on than before, the status must not get better.
            has_less = not fresh or findings[UNUSED] >= usual_gap or settled < state[MOST_SENSORS]
            if state[STARTED] and (has_less or findings[ABNORMAL]):
                evidence = min(evidence, state[HELD_EVIDENCE])
            findings[EVIDENCE] = state[HELD_EVIDENCE] = evidence
            if fresh:
                state[STARTED], state[MOST_SENSORS] = 1, max(state[MOST_SENSORS], settled)
            if findings[ABNORMAL]:
                estimate[LOWER] = 0


@inner_kernel
def _age(last: Floats, cycles: float, levels: Doubles, cap: float, aged: Floats) -> None:
    """What a prediction is still worth some cycles later, when nothing has been learned since."""
    width = last[UPPER] - last[LOWER]
    for n, level in enumerate(levels):
        if last[UPPER] < cap:
            pace = 1 + WIDENING * (1 - 2 * level)
        else:  # the end may lie anywhere past the cap
            pace = 0.0 if n == UPPER else 1 + WIDENING - level
        # The engine still runs, so some life is left however old the prediction is.
        least = 0.0 if level < 0.1 else level * min(max(width, cycles / 4), cap)
        if level <= 0.5 or cycles < width:
            least = min(least, last[n])
        aged[n] = max(last[n] - pace * cycles, least)
