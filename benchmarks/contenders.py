"""`rulstream train` as a user runs it, and the baselines that it is measured against."""

import os
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
from scipy.signal import lfilter

from rulstream.arrays import Doubles, Flags, Floats
from rulstream.model.runtime import Model
from rulstream.tables.lives import read_lives
from rulstream_training.assembly.draft import make_task
from rulstream_training.assembly.options import Options
from rulstream_training.data.equipment import find_equipment
from rulstream_training.data.survival import Survival
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives

LIGHTGBM = {
    "learning_rate": 0.03,
    "num_leaves": 15,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.3,
}
TREES = 300
SPANS = (0.02, 0.1, 0.4)  # in caps
OPENING = 5  # readings


def lightgbm_estimates(inputs: Doubles, truth: Doubles, unseen: Doubles, trees: int) -> Doubles:
    """For the `unseen` inputs. `truth` is capped."""
    options = LIGHTGBM | {"verbose": -1, "num_threads": 1}
    forest = lightgbm.train(options, lightgbm.Dataset(inputs, truth), trees)
    estimates: Doubles = np.asarray(forest.predict(unseen, num_threads=1)).clip(0, truth.max())
    return estimates


class Baselines:
    """The age alone, by Kaplan-Meier; and untuned LightGBM, which reads the age, moving averages
    at three speeds, their differences, and the opening level."""

    def __init__(self, lives: TrainingLives, truth: Doubles, cap: int) -> None:
        self._lives, self._truth, self._cap = lives, truth, cap
        parts = []
        for life in np.split(lives.values.astype(np.float64), lives.starts[1:]):
            both = np.stack([np.nan_to_num(life), np.isfinite(life)])
            sums = [lfilter([1], [1, -np.exp(-1 / (span * cap))], both, axis=1) for span in SPANS]
            sums.append(both.cumsum(axis=1)[:, np.arange(len(life)).clip(max=OPENING - 1)])
            fast, middle, slow, opening = (one / np.where(n, n, np.nan) for one, n in sums)
            changes = fast - middle, middle - slow, fast - opening
            parts.append(np.hstack([fast, middle, slow, opening, *changes]))
        self._inputs = np.column_stack([np.vstack(parts), lives.cycles])

    def errors(self, learned: Flags, held: Flags) -> Doubles:
        """[2, rows of the `held` lives], after learning from the `learned` lives."""
        lives, inputs, truth = self._lives, self._inputs, self._truth
        seen, unseen = learned[lives.owners] & np.isfinite(truth), held[lives.owners]
        survival = Survival(lives.only(learned), self._cap, lives.cycles.max())
        by_trees = lightgbm_estimates(inputs[seen], truth[seen], inputs[unseen], TREES)
        return np.array([survival.rul(lives.cycles[unseen]), by_trees]) - truth[unseen]


def rmse(errors: Doubles | Floats) -> float:
    """Over the rows whose truth is known."""
    return float(np.sqrt(np.nanmean(np.square(errors))))


def train_timed(table: Path, cap: int) -> tuple[Model, float]:
    """The model, and the processor's seconds for the whole command: its time on one core."""
    bundle = table.with_name("bundle")
    command = [sys.executable, "-m", "rulstream", "train", table, "--out", bundle, "--cap", cap]
    before = os.times()
    subprocess.run([*map(str, command), "--overwrite"], stdout=sys.stderr, check=True)
    after = os.times()
    user = after.children_user - before.children_user
    return Model.load(bundle), user + after.children_system - before.children_system


def task_of(table: Path, cap: int) -> Task:
    """What `rulstream train` would hand to a recipe."""
    equipment = find_equipment(read_lives([table]), None, (), lambda notice: None)
    return make_task(equipment, Options(cap=cap, device="cpu"))
