"""The calls that a device gets before it serves. Its answers must be the CPU's."""

from typing import Protocol

import numpy as np

from rulstream.arrays import Floats
from rulstream.errors import CannotStart
from rulstream.model.bundle import Manifest
from rulstream.model.screening import Conditions

# A device picks its kernels by the size of the batch.
BATCHES = (1, 64, 1024)
SINGLE_STEPS, SEQUENCE_STEPS = 4, 8
MISSING_SHARE = 0.02
# Answers are served to a hundredth of a cycle, but float32 can't hold that under a long cap.
TOLERANCE_CYCLES, TOLERANCE_OF_CAP = 0.01, 5e-5


class RunnableGraph(Protocol):
    takes_sequences: bool

    def run(self, readings: Floats, state: Floats) -> tuple[Floats, Floats]: ...


def warm_up(device: RunnableGraph, cpu: RunnableGraph, manifest: Manifest) -> None:
    """Refuse a device whose answers are not the CPU's."""
    tolerance = max(TOLERANCE_CYCLES, TOLERANCE_OF_CAP * manifest.cap)
    for engines in BATCHES:
        readings = _readings(manifest, engines)
        found, wanted = (_answers(one, readings, manifest.state_size) for one in (device, cpu))
        difference = np.abs(found - wanted).max()
        if not difference <= tolerance:  # also where an answer is NaN
            raise CannotStart(
                f"its answers differ from the CPU's by {difference:.3g} cycles, "
                f"in a batch of {engines:,}"
            )


def _answers(graph: RunnableGraph, readings: Floats, state_size: int) -> Floats:
    """Each graph carries its own state, so a wrong state shows in the answers that follow."""
    singles = SINGLE_STEPS if graph.takes_sequences else len(readings) - 1
    state, answers = np.zeros((readings.shape[1], state_size), np.float32), []
    for steps in np.split(readings, range(1, singles + 1)):
        prediction, state = graph.run(steps, state)
        answers.append(prediction)
    return np.concatenate(answers)


def _readings(manifest: Manifest, engines: int) -> Floats:
    """The graph's input for engines of every age and condition, the older ones worn.

    Healthy engines alone would not do, as their estimates all lie at the cap.
    """
    rng, steps = np.random.default_rng(engines), SINGLE_STEPS + SEQUENCE_STEPS
    conditions = Conditions(manifest.conditions, manifest.setting_scales)
    chosen = rng.integers(len(manifest.conditions), size=(steps, engines))
    age = rng.random(engines)  # as a share of the life
    drift = rng.normal(0, 0.5, (steps, engines, len(manifest.sensors)))
    wear = manifest.wear  # a graph that a user brought may come with none
    for mode in wear.modes[:1] if wear else ():
        _, at_failure = np.reshape(mode.traits_of_longest[:-1], (2, -1))
        drift += np.outer(age**3, at_failure)
    sensors = conditions.healthy[chosen] + drift * conditions.spread[chosen]
    sensors[rng.random(sensors.shape) < MISSING_SHARE] = np.nan
    values = np.dstack([conditions.centres[chosen], sensors])
    life = np.median(wear.life_lengths) if wear else manifest.max_age
    cycles = np.ceil(age * life) + np.arange(steps)[:, None]
    gaps = np.diff(cycles, axis=0, prepend=0)
    plausible = values.clip(conditions.low[chosen], conditions.high[chosen])
    return np.dstack([cycles, gaps, plausible]).astype(np.float32)
