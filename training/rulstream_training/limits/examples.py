"""Made-up lives as rows that the limits' network can learn from."""

from typing import NamedTuple

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats
from rulstream.model.limit_features import (
    SPACING,
    SPAN,
    STATE_SIZE,
    Course,
    features_of,
    paces,
    site_numbers,
)
from rulstream_training.limits.curves import Curve, made_up_fleet
from rulstream_training.limits.history import FEWEST_READINGS, outline, site_of

ROWS_OF_A_LIFE = 20
LATELY = 40  # readings
# Most machines are sound when first seen, and fewer stay so with every year.
SOUND_WEIGHT, SOUND_FOR = 2.5, 100
SOUND_LIVED = 0.7  # the share of a life at which their rows count
PLAIN_PACES = 0.05, 0.3  # between which wear goes from hardly showing to plain


class CurveExamples(NamedTuple):
    features: Floats
    targets: Floats
    """The logarithm of the time to the limit, as a share of the life so far."""
    lived: Floats
    """The share of its life that is over."""
    plain: Floats
    """How plain its wear is, from 0 to 1."""


def made_up_examples(fleets: int, rng: np.random.Generator) -> CurveExamples:
    """Some lives of each fleet are the history of the others, and the other way round."""
    parts = []
    for _ in range(fleets):
        fleet = made_up_fleet(rng)
        split = rng.integers(1, len(fleet))
        for lives, others in (fleet[:split], fleet[split:]), (fleet[split:], fleet[:split]):
            parts.append(_examples(lives, _history(others, rng), rng))
    return CurveExamples(*map(np.concatenate, zip(*parts, strict=True)))


def _examples(lives: list[Curve], site: Doubles, rng: np.random.Generator) -> CurveExamples:
    cycles = np.concatenate([one.cycles for one in lives])
    distances = np.concatenate([one.distances for one in lives])
    lengths = np.array([len(one.cycles) for one in lives])
    wanted = np.concatenate([_sampled(one, rng) for one in lives])
    states = np.zeros((len(lives), STATE_SIZE), np.float32)
    course = Course.of_lives(cycles, distances, lengths)
    features, context = features_of(course, site, states, wanted=wanted)
    ends, sound = np.repeat([(one.end, one.sound) for one in lives], lengths, axis=0)[wanted].T
    targets = np.log((ends - cycles[wanted] + context[:, SPACING]) / context[:, SPAN])
    lived = np.where(sound, SOUND_LIVED, cycles[wanted] / ends)
    plain = np.interp(paces(features), PLAIN_PACES, (0, 1))
    return CurveExamples(features, *np.array([targets, lived, plain], np.float32))


def _sampled(curve: Curve, rng: np.random.Generator) -> Flags:
    """A life that wears gives about as many rows as any other, however long it is.

    There are more rows where wear shows, and more again where an old machine changes fast.
    That biases nothing, as it does not look ahead.
    """
    cycles, distances = curve.cycles, curve.distances
    worn = (1 - distances / max(distances[0], 0.1)).clip(0, 1)
    lately = distances[np.maximum(np.arange(len(cycles)) - LATELY, 0)] - distances
    sudden = (lately - 0.2).clip(0, 1) * cycles / 100
    chances = ROWS_OF_A_LIFE * (0.15 + worn) * (1 + sudden)
    if curve.sound:
        chances *= SOUND_WEIGHT / (1 + cycles / SOUND_FOR) / (cycles + 4)
    else:
        chances /= curve.end + 4
    sampled: Flags = (rng.random(len(cycles)) < chances) & (distances >= 0)
    return sampled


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
