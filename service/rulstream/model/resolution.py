"""How finely a logger records each column."""

import numpy as np

from rulstream.arrays import Doubles, Floats


def resolutions(values: Floats | Doubles) -> Doubles:
    """The step between the values that each column can take; 0 where it shows none."""
    steps = np.zeros(values.shape[1])
    for n, column in enumerate(values.T):
        distinct = np.unique(column[np.isfinite(column)]).astype(np.float64)
        if len(gaps := np.diff(distinct)):
            multiples = np.rint(gaps / gaps[gaps < 1.5 * gaps.min()].mean())
            step = gaps.sum() / multiples.sum()
            places = (distinct - distinct[0]) / step
            if np.median(multiples) == 1 and np.abs(places - np.rint(places)).max() < 0.1:
                steps[n] = step
    return steps
