"""Tells a sensor that has shifted across the fleet from a fleet that has grown old.

Wear moves many sensors together, in patterns that the bundle records. A sensor's drift from
training is what is left of its mean after the other sensors have predicted it by those patterns.
"""

import numpy as np

from rulstream.arrays import Doubles, Flags
from rulstream.model.bundle import Manifest
from rulstream.model.wear import worn

AGES = np.linspace(0, 1, 21)


def _ordinary_moments(manifest: Manifest) -> Doubles:
    """[sensors, sensors]: the mean products of distances from healthy, over the training lives."""
    moments = np.eye(len(manifest.sensors))  # noise: a spread, at most
    for mode in manifest.wear.modes if manifest.wear else ():
        for typical in (mode.traits_of_shortest, mode.traits_of_longest):
            progress = worn(AGES, np.exp(typical[-1]))
            for traits in (typical, *mode.variations):
                start, end = np.reshape(traits[:-1], (2, -1))
                trend = start + np.outer(progress, end - start)
                moments += mode.share / 2 * trend.T @ trend / len(AGES)
    return moments


def unexplained(manifest: Manifest, means: Doubles, known: Flags) -> Doubles:
    """Each `known` mean's residual given the others, in standard deviations of one engine's."""
    precision = np.linalg.inv(_ordinary_moments(manifest)[np.ix_(known, known)])
    residuals: Doubles = precision @ means[known] / np.sqrt(precision.diagonal())
    return residuals
