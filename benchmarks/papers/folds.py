"""Five-fold cross-validation, by engine or, to show what goes wrong, by row."""

from typing import NamedTuple

import numpy as np

from rulstream.arrays import Ints

FOLDS = 5
VALIDATION_SHARE = 0.1


class Fold(NamedTuple):
    """Rows. Training stops on `validation`, so `test` chooses nothing."""

    training: Ints
    validation: Ints
    test: Ints


def make_folds(lengths: Ints, split: str, seed: int) -> list[Fold]:
    """`split` is engine or row."""
    rows = np.arange(lengths.sum())
    groups = np.arange(len(lengths)).repeat(lengths) if split == "engine" else rows
    random = np.random.default_rng(seed)
    every = random.permutation(groups[-1] + 1)
    folds = []
    for test in np.array_split(every, FOLDS):
        rest = random.permutation(np.setdiff1d(every, test))
        validation, training = np.split(rest, [max(1, round(VALIDATION_SHARE * len(rest)))])
        folds.append(Fold(*(rows[np.isin(groups, part)] for part in (training, validation, test))))
    return folds
