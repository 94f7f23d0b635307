"""Four unlike learners, each fitted without each fold in turn and then on all engines."""

from dataclasses import replace

import numpy as np

from rulstream.arrays import Ints
from rulstream_training.data.task import Task
from rulstream_training.graph import Value
from rulstream_training.learners.age import fit_age
from rulstream_training.learners.chances import fit_chances
from rulstream_training.learners.examples import Examples, Learner
from rulstream_training.learners.features import Features
from rulstream_training.learners.trees import fit_trees

LEARNERS = ("age", "network_of_codes", "network_of_sensors", "trees")
FEWEST_STEPS, STEPS_PER_LIFE = 200, 2


class Panel:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.features = features = Features(task, rng)
        self.folds = int(task.folds.max()) + 1
        clean, every = features.clean, features.columns(sensors=True)
        real = Examples.join([clean, features.hard])

        def network(examples: Examples, columns: Ints, most_steps: int) -> Learner:
            steps = self.steps(most_steps)
            return fit_chances(
                examples, features.groups, columns, steps, self.folds, task.device, rng
            )

        self._learners = [
            fit_age(task),
            network(features.made, features.columns(sensors=False), 2500),
            network(Examples.join([features.made, clean]), every, 2200),
        ]
        self._trees = fit_trees(real, every, self.folds, rng)
        self.held_out = replace(real, inputs=real.held_out(self.opinions))
        """The opinions on real readings, each from learners that never saw its engine."""
        self.clean = np.arange(len(real.left)) < len(clean.left)
        """Which of those readings met no hardship."""

    def steps(self, most: int) -> int:
        """For a network. Few readings, or few epochs, need fewer."""
        enough = STEPS_PER_LIFE * min(self.features.made_lives, len(self.features.clean.left))
        return min(most, max(FEWEST_STEPS, enough))

    def opinions(self, inputs: Value, fold: int | None) -> Value:
        """What a `Blend` reads. Trees tell no deviation, so they borrow the last network's."""
        pairs = (learner(inputs, fold).split([1, 1]) for learner in self._learners)
        means, deviations = zip(*pairs, strict=True)
        told = [*means, self._trees(inputs, fold), *deviations, deviations[-1]]
        hints = [*self.features.hints(inputs), self.features.scarcity(inputs)]
        return inputs.graph.concat([*told, *hints])
