"""What an engine's state remembers of its readings, and the features that learners read off it.

A *channel* is a sensor, or a *code*: a mixture of sensors that holds much wear and little noise.
Each channel has a mean, and the weight of evidence behind it, over each of several spans. Weights
fade with the cycles that pass, whether or not a reading comes. So a missing sensor's means stand
still while their weights tell how stale they are, and after an outage the next reading rules.
"""

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.model.device import cpu_session
from rulstream_training.graph import Graph, Shape, Value, ints

SPANS = (1, 0.4, 0.15, 0.05, 0.015)  # in caps; before them come the life's opening and all of it
OPENING, WHOLE, SLOW, RECENT = 0, 1, 3, 5
MEANS = 2 + len(SPANS)
OPENING_SPAN = 0.05
MOST_CODES, MOST_SENSORS = 5, 24
LEAST_SIGNAL = 0.1  # share of a code's variance that is wear
LIVES_AT_ONCE, STEPS_AT_ONCE = 32, 12  # which stay in the CPU's cache
FAINT = 1e-9  # added to weights, which would else fade into slow denormal numbers


class Memory:
    def __init__(
        self, drift: Floats, noise: Floats, left: Doubles, context: int, cap: int, max_age: int
    ) -> None:
        """From readings' drift, the noise in it, and their capped RUL."""
        self._max_age, self._opening = max_age, max(3, OPENING_SPAN * cap)
        self._mean = np.ma.masked_invalid(drift).mean(axis=0).filled(0)
        centred, wear = (np.nan_to_num(one - self._mean) for one in (drift, drift - noise))
        total = centred.T @ centred / len(drift) + 0.01 * np.eye(drift.shape[1])
        whitening = np.linalg.inv(np.linalg.cholesky(total)).T
        shares, axes = np.linalg.eigh(whitening.T @ (wear.T @ wear / len(drift)) @ whitening)
        count = int(np.clip((shares > LEAST_SIGNAL).sum(), 1, MOST_CODES))
        self._mixtures, precision = whitening @ axes[:, ::-1][:, :count], np.linalg.inv(total)
        # It gives each sensor's distance from what the others expect of it.
        self._surprise = precision / precision.diagonal()
        self.codes = count + 1
        parts = np.abs(self._mixtures * (total @ self._mixtures))
        self._parts = parts / parts.sum(axis=0)
        relevance = np.abs(centred.T @ (left - left.mean())) / np.sqrt(total.diagonal())
        self._sensors = np.sort(np.argsort(-relevance)[:MOST_SENSORS])

        self.channels = channels = self.codes + len(self._sensors)
        self._spans = np.array([np.inf, np.inf, *np.maximum(cap * np.array(SPANS), 1)])
        self.size = MEANS * channels + context
        """How many means there are, and so how many weights."""
        self._widths = drift.shape[1], context
        self.state_size = 2 * self.size + 2
        # For each feature, its channel: first a channel's levels and changes, then its evidence.
        self.values = (MEANS + 1) * channels
        # Five of no channel follow, and the context counts as one channel more.
        self.owners = np.r_[np.tile(np.arange(channels), MEANS + 3), [-1] * 5, [channels] * context]
        self.age = (MEANS + 3) * channels + 3
        """The feature that holds the age. The two before it tell how much was read lately."""

    def remember(
        self, drift: Value, present: Value, context: Value, gap: Value, state: Value
    ) -> tuple[Value, Value, Value]:
        """From [time, engines, ...]: the means and weights after each reading, and the next state.

        The context is averaged too, over the slow span.
        """
        graph, channels = state.graph, self.channels
        means, weights, last = state.split([self.size, self.size, 2])
        codes, shares = self._filled_in(drift, present) @ self._mixtures, present @ self._parts
        # The last code is the first one's roughness: its change from the reading before.
        first = graph.concat([codes.take(ints(0)), shares.take(ints(0))])
        before = graph.concat([last.op("Unsqueeze", ints(0)), first], 0)
        code_before, share_before = before.op("Slice", ints(0), ints(-1)).split([1, 1])
        fresh = share_before * (gap * (-1 / self._spans[RECENT])).maximum(-20).op("Exp")
        if len(self._sensors) < self._widths[0]:
            drift, present = drift.take(self._sensors), present.take(self._sensors)
        code, share = first.split([1, 1])
        latest = graph.concat([codes, abs(code - code_before), drift])
        gain = graph.concat([shares, share * fresh, present])

        whole = weights.take(WHOLE * channels + np.arange(channels))
        seen = whole + gain.op("CumSum", np.array(0), exclusive=1)
        opening = gain * (seen * (-1 / self._opening)).maximum(-20).op("Exp")
        gains = graph.concat([opening, *[gain] * (MEANS - 1), context * 0 + 1])
        spans = np.r_[self._spans.repeat(channels), [self._spans[SLOW]] * self._widths[1]]
        fading = (gap @ (-1 / spans[None])).maximum(-20).op("Exp")
        values = graph.concat([*[latest] * MEANS, context])
        ends, (means, weights) = graph.scan(
            _average, [means, weights], [values, gains, gains + FAINT, fading]
        )
        return means, weights, graph.concat([*ends, first.op("Gather", np.array(-1))])

    def describe(self, remembered: Value, weights: Value, cycle: Value) -> Value:
        """The features, in the order of `owners`."""
        graph, channels = cycle.graph, self.channels
        *means, context = remembered.split([channels] * MEANS + [self._widths[1]])
        faster, slower = graph.concat(means[WHOLE + 1 :]), graph.concat(means[WHOLE:-1])
        levels = [means[RECENT], means[OPENING], means[RECENT] - means[OPENING], faster - slower]
        # Evidence is told against the first code's, so it is 0 while every sensor reports.
        logs = (self._weights(weights, [SLOW, RECENT]) + 0.05).op("Log")
        first = (self._weights(weights, [WHOLE, SLOW, RECENT], 1) + 0.05).op("Log")
        evidence = logs - first @ np.eye(3)[:, 1:].repeat(channels, axis=1)
        ageless = cycle > self._max_age
        age = ageless.where(0.5, cycle / self._max_age)
        return graph.concat([*levels, evidence, first, age, ageless.float(), context])

    def recent_weights(self, weights: Value) -> Value:
        """The sensors' together, where a reading of one sensor at each cycle would give 1."""
        places = RECENT * self.channels + np.arange(self.codes, self.channels)
        return weights.take(places).sum() * float(-np.expm1(-1 / self._spans[RECENT]))

    def replay(
        self, cycles: Ints, drift: Floats, context: Floats, lengths: Ints, rows: Ints
    ) -> tuple[Floats, Floats]:
        """The means and weights after each of `rows`, of lives laid end to end."""
        session, starts = cpu_session(self._graph()), lengths.cumsum() - lengths
        gaps = np.diff(cycles, prepend=0)
        gaps[starts] = cycles[starts]
        given = np.column_stack([drift, context, gaps.astype(np.float32)])
        found = np.empty((2, len(rows), self.size), np.float32)
        places = np.full(len(cycles), -1)
        places[rows] = np.arange(len(rows))
        for lives in np.array_split(np.argsort(-lengths), -(-len(lengths) // LIVES_AT_ONCE)):
            state = np.zeros((len(lives), self.state_size), np.float32)
            for done in range(0, lengths[lives[0]], STEPS_AT_ONCE):
                lives = lives[lengths[lives] > done]
                steps = done + np.arange(STEPS_AT_ONCE)[:, None]
                # A life that ends within these steps repeats its last reading, which is not kept.
                now = starts[lives] + np.minimum(steps, lengths[lives] - 1)
                feed = {"given": given.take(now, 0), "state": state[: len(lives)]}
                means, weights, state = session.run(None, feed)
                kept = (steps < lengths[lives]) & (places[now] >= 0)
                found[:, places[now[kept]]] = means[kept], weights[kept]
        return found[0], found[1]

    def _graph(self) -> bytes:
        graph, steps = Graph(), ["time", "engines"]
        given = graph.input("given", [*steps, sum(self._widths) + 1])
        drift, context, gap = given.split([*self._widths, 1])
        missing, state = drift.op("IsNaN"), graph.input("state", ["engines", self.state_size])
        means, weights, state = self.remember(
            missing.where(0, drift), (~missing).float(), context, gap, state
        )
        outputs: dict[str, tuple[Value, Shape]] = {
            "means": (means, [*steps, self.size]),
            "weights": (weights, [*steps, self.size]),
            "next_state": (state, ["engines", self.state_size]),
        }
        return bytes(graph.model(outputs).SerializeToString())

    def _filled_in(self, drift: Value, present: Value) -> Value:
        """Centred, with missing sensors moved towards what the others expect of them."""
        missing = 1 - present
        filled: Value = (drift - self._mean) * present
        for _ in range(2):
            filled = filled - missing * (filled @ self._surprise)
        return filled

    def _weights(self, weights: Value, spans: list[int], channels: int | None = None) -> Value:
        places = np.add.outer(np.array(spans) * self.channels, np.arange(channels or self.channels))
        return weights.take(places.ravel())


def _average(
    mean: Value, weight: Value, value: Value, gain: Value, added: Value, fading: Value
) -> list[Value]:
    weight = weight * fading + added
    return [mean + (value - mean) * gain / weight, weight]
