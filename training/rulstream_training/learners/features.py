"""A task's lives as examples for the learners, and the nodes that give the same inputs in service.

The inputs are the features, near 1 in size; then how much was read of late; then the cycle.
"""

from dataclasses import replace

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream_training.compiled import evaluate
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.graph import Value, ints
from rulstream_training.learners.examples import Examples
from rulstream_training.learners.memory import Memory
from rulstream_training.networks.scaling import Scaling, asinh
from rulstream_training.synthesis.copies import Copier, Copies, scaled_lives
from rulstream_training.synthesis.maker import Maker

# Neighbouring readings teach the same, so only some are kept as examples.
CLEAN_ROWS, HARD_ROWS, MADE_ROWS = 40_000, 30_000, 100_000
HARD_READINGS, MADE_READINGS, READINGS_AT_ONCE = 300_000, 900_000, 1_000_000
FEWEST_COPIES, MOST_COPIES = 100, 5000
MOST_TRENDS = 400
LARGEST_BOOST = 12
BEYOND_CHANCE = 3
BEND = 2.0  # features grow as a logarithm from this many standard deviations


class Features:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        history, self._cap, self._rng = task.history, task.cap, rng
        self._max_age = task.max_age
        self._scaling = Scaling(task)
        lives = scaled_lives(task, self._scaling)
        self._telling = _telling(lives.context, history)
        lives = replace(lives, context=lives.context[:, self._telling])
        drift, context = lives.values, lives.context
        chosen = _for_trends(lives, rng)
        conditions = self._scaling.conditions[chosen.repeat(lives.lengths)]
        maker = Maker(lives.whole(chosen), conditions, task.cap, task.max_age, rng)
        left = maker.lives.left.clip(max=task.cap) / task.cap
        self._memory = memory = Memory(
            maker.lives.values, maker.noise, left, context.shape[1], task.cap, task.max_age
        )
        self.state_size, self.groups = memory.state_size, memory.owners

        rows = np.sort(rng.permutation(len(lives.cycles))[:CLEAN_ROWS])
        states = memory.replay(lives.cycles, drift, context, lives.lengths, rows)
        sample = evaluate(memory.describe, *states, lives.cycles[rows, None].astype(np.float32))
        self._centre, self._scale = sample.mean(axis=0), sample.std(axis=0) + 0.003
        # Evidence and context may hardly vary in training, and yet do so in service.
        self._scale[memory.values :] = self._scale[memory.values :].clip(min=0.5)
        self._scale[memory.age] = max(sample[:, memory.age].std(), 0.1)

        self.clean = self._examples(lives, rows, states)
        """Real readings."""
        self._usual_weight = max(float(np.median(self.clean.inputs[:, -2])), 1e-3)
        copier = Copier(lives, task.cap, task.max_age, rng)
        self.hard = self._drawn(copier, _count(lives, HARD_READINGS, task.epochs), HARD_ROWS)
        """Real readings of lives that met hardships."""
        self.made_lives = _count(maker.lives, MADE_READINGS, task.epochs)
        self.made = self._drawn(maker, self.made_lives, MADE_ROWS)

    def nodes(self, readings: Value, state: Value) -> tuple[Value, Value]:
        """From [time, engines, ...]: the inputs, [time x engines, ...], and the next state."""
        cycle, gap, values = readings.split([1, 1, self._scaling.columns])
        drift, present, context = self._scaling.nodes(values)
        context, size = context.take(self._telling), self._memory.size
        means, weights, state = self._memory.remember(drift, present, context, gap, state)
        rows = means.reshape(-1, size), weights.reshape(-1, size), cycle.reshape(-1, 1)
        return self._inputs(*rows), state

    def columns(self, sensors: bool) -> Ints:
        """All features, or all but those of single sensors."""
        single = (self.groups >= self._memory.codes) & (self.groups < self._memory.channels)
        return np.flatnonzero(~single | sensors)

    def hints(self, inputs: Value) -> list[Value]:
        """Whether the age is unknown, and how much evidence there is."""
        lately = self._memory.age + ints(-2, -1)
        ageless = inputs.take(ints(-1)) > self._max_age
        return [ageless.float(), inputs.take(lately) * 0.3]

    def scarcity(self, inputs: Value) -> Value:
        """From 0 with the usual evidence of late, to 1 with none or with an unknown word."""
        lately, new_word = inputs.take(ints(-2)), inputs.take(ints(self._memory.age + 2))
        return (1 - lately / self._usual_weight).maximum(new_word).clip(0, 1)

    def _inputs(self, means: Value, weights: Value, cycle: Value) -> Value:
        features = self._memory.describe(means, weights, cycle)
        scores = (features - self._centre) * (1 / BEND / self._scale)
        return cycle.graph.concat(
            [asinh(scores) * BEND, self._memory.recent_weights(weights), cycle]
        )

    def _drawn(self, copier: Copier, count: int, wanted: int) -> Examples:
        lengths, parts = copier.lives.lengths, []
        chosen = np.resize(self._rng.permutation(len(lengths)), count)
        batches = min(count, lengths[chosen].sum() // READINGS_AT_ONCE + 1)
        usual_gap = max(1, (copier.lives.left[copier.lives.starts] + 1).sum() / lengths.sum())
        for batch in np.array_split(chosen, batches):
            copies = copier.draw(batch)
            # First readings, and those after a gap, are few and hard, so more of them are kept.
            boosts = (np.diff(copies.cycles, prepend=0) / usual_gap).clip(1, LARGEST_BOOST)
            boosts[copies.starts] = LARGEST_BOOST
            chances = boosts * (wanted / batches / boosts.sum())
            rows = np.flatnonzero(self._rng.random(len(boosts)) < chances)
            given = copies.cycles, copies.values, copies.context, copies.lengths
            parts.append(self._examples(copies, rows, self._memory.replay(*given, rows)))
        return Examples.join(parts)

    def _examples(self, lives: Copies, rows: Ints, states: tuple[Floats, Floats]) -> Examples:
        cycles, owners = lives.cycles[rows], lives.owners[rows]
        return Examples(
            evaluate(self._inputs, *states, cycles[:, None].astype(np.float32)),
            cycles,
            (lives.left[rows] / self._cap).astype(np.float32),
            lives.failed[owners],
            lives.engines[owners],
            lives.origins[owners],
            lives.sources[owners],
        )


def _telling(context: Floats, lives: TrainingLives) -> Ints:
    """The columns in which lives differ by more than chance, and the first, for new words.

    Settings that only jitter would let a learner tell the lives apart, and learn each by heart.
    """
    means = np.add.reduceat(context, lives.starts, dtype=np.float64) / lives.lengths[:, None]
    between = lives.lengths @ np.square(means - context.mean(axis=0)) / len(means)
    return np.union1d(0, np.flatnonzero(between > BEYOND_CHANCE * context.var(axis=0)))


def _for_trends(lives: Copies, rng: np.random.Generator) -> Flags:
    """A fair sample of a large fleet, with a failure from every fold."""
    chosen = rng.permutation(len(lives.lengths)) < MOST_TRENDS
    failures = np.flatnonzero(lives.failed)
    chosen[failures[np.unique(lives.sources[failures], return_index=True)[1]]] = True
    return chosen


def _count(lives: Copies, readings: int, epochs: int | None) -> int:
    """How many copies to draw: at least one of each life."""
    fleet = len(lives.lengths)
    usual = np.clip(readings // lives.lengths.mean(), FEWEST_COPIES, MOST_COPIES)
    return max(fleet, int(min(usual, epochs * fleet) if epochs else usual))
