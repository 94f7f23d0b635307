"""The learner of real rows: boosted trees, which take counters and sudden failures as they come.

They are served with a short ramp at each split. With a step, a rounding error that differs with
the size of the batch could move the answer by many cycles.
"""

from typing import Any

import lightgbm
import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream_training.graph import Value
from rulstream_training.learners.examples import Examples, Learner

TREES, MOST_ROWS = 120, 20_000
# Trees learn from features rounded to a grid, so that no ramp lies on a resting counter's value.
GRID, RAMP = 0.05, 0.004  # in a feature's standard deviations
CELLS = 1000  # added, because LightGBM splits right beside 0
OPTIONS = {
    "learning_rate": 0.08,
    "num_leaves": 15,
    "max_depth": 5,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "extra_trees": True,
    "feature_pre_filter": False,
    "force_col_wise": True,
    # A `subset` of bundled, sparse columns can corrupt LightGBM 4.7's memory.
    "enable_bundle": False,
    "is_enable_sparse": False,
    "use_missing": False,
    "num_threads": 1,
    "verbose": -1,
}


def fit_trees(examples: Examples, columns: Ints, folds: int, rng: np.random.Generator) -> Learner:
    """Reads `columns`, and answers with a mean."""
    examples = examples.take(rng.permutation(np.flatnonzero(examples.known))[:MOST_ROWS])
    options = OPTIONS | {"seed": int(rng.integers(2**31))}
    middles = np.median(examples.inputs[:, columns], axis=0)
    cells = np.rint((examples.inputs[:, columns] - middles) / GRID) + CELLS
    rows = lightgbm.Dataset(cells, examples.left.clip(max=1), params=options)
    forests = {
        fold: lightgbm.train(options, rows.subset(examples.without(fold).tolist()), TREES)
        for fold in [*range(folds), None]
    }

    def nodes(inputs: Value, fold: int | None) -> Value:
        roots = [tree["tree_structure"] for tree in forests[fold].dump_model()["tree_info"]]
        return _ramped(inputs, columns, middles, roots).clip(0, 1)

    return nodes


def _ramped(inputs: Value, columns: Ints, middles: Floats, roots: list[dict[str, Any]]) -> Value:
    """Level by level: how much of a row reaches each split, and what going right there adds."""
    features = inputs.op("Transpose")
    total = features.op("Gather", columns[:1]) * 0 + sum(map(_leftmost, roots))
    splits = [root for root in roots if "threshold" in root]
    reach: Value | None = None
    while splits:
        tested = [split["split_feature"] for split in splits]
        edges = np.floor([split["threshold"] for split in splits]) + 0.5 - CELLS
        past = features.op("Gather", columns[tested]) - (middles[tested] + edges * GRID)[:, None]
        right = past.op("HardSigmoid", alpha=1 / RAMP, beta=0.5)
        left = 1 - right if reach is None else reach - (right := right * reach)
        gains = [_leftmost(split["right_child"]) - _leftmost(split) for split in splits]
        total += inputs.graph.op("MatMul", np.array([gains]), right)
        children = [split[side] for side in ("left_child", "right_child") for split in splits]
        places = [n for n, child in enumerate(children) if "threshold" in child]
        splits = [children[n] for n in places]
        reach = inputs.graph.concat([left, right], 0).op("Gather", np.array(places, np.int64))
    return total.op("Transpose")


def _leftmost(node: dict[str, Any]) -> float:
    return _leftmost(node["left_child"]) if "threshold" in node else float(node["leaf_value"])
