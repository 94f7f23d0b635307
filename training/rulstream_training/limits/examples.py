"""Made-up lives as rows that the limits' network can learn from."""

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats
from rulstream.model.limit_features import (
    SPACING,
    SPAN,
    STATE_SIZE,
    Course,
    features_of,
    site_numbers,
)
from rulstream_training.limits.curves import Curve, made_up_fleet
from rulstream_training.limits.history import FEWEST_READINGS, outline, site_of

ROWS_OF_A_LIFE = 30


def made_up_examples(fleets: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The features, and the logarithm of the time to the limit as a share of the life so far.

    Some lives of each fleet are the history that the others are told of, and the other way round.
    """
    features, targets = [], []
    for _ in range(fleets):
        fleet = made_up_fleet(rng)
        split = rng.integers(1, len(fleet))
        for lives, others in (fleet[:split], fleet[split:]), (fleet[split:], fleet[:split]):
            cycles = np.concatenate([one.cycles for one in lives])
            distances = np.concatenate([one.distances for one in lives])
            lengths = np.array([len(one.cycles) for one in lives])
            wanted = np.concatenate([_sampled(one, rng) for one in lives])
            states = np.zeros((len(lives), STATE_SIZE), np.float32)
            found, context = features_of(
                Course.plain(cycles, distances, lengths), _history(others, rng), states, 0, wanted
            )
            left = (np.repeat([one.end for one in lives], lengths) - cycles)[wanted]
            features.append(found)
            targets.append(np.log((left + context[:, SPACING]) / context[:, SPAN]))
    return np.concatenate(features), np.concatenate(targets).astype(np.float32)


def _sampled(curve: Curve, rng: np.random.Generator) -> Flags:
    """A life that wears gives about as many rows as any other, however long it is.

    That leans the forecast to the earlier of two ends that fit the readings equally well. There
    are also more rows where wear shows, which biases nothing, as it does not look ahead.
    """
    distances = curve.distances
    worn = (1 - distances / max(distances[0], 0.1)).clip(0, 1)
    cycles = curve.cycles if curve.sound else curve.end
    chances = ROWS_OF_A_LIFE * (0.15 + worn) / (cycles + 4)
    return (rng.random(len(distances)) < chances) & (distances >= 0)


def _history(lives: list[Curve], rng: np.random.Generator) -> Doubles:
    """Half of the sites have seen only the start of their lives."""
    most = 10**6
    if rng.random() < 0.5:
        most = int(np.median([len(one.cycles) for one in lives]) * 0.04 * 25 ** rng.random())
    outlines = []
    for one in lives:
        cycles, distances = one.cycles[: max(most, FEWEST_READINGS)], one.distances.clip(0)
        if len(cycles) >= FEWEST_READINGS:
            outlines.append(outline(cycles, distances[: len(cycles)], cycles[-1] == one.end))
    return site_numbers(site_of(np.array(outlines)))
