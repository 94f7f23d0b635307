"""Simulated lives, as arrays and as request bodies."""

import numpy as np

from rulstream.model.simulator import simulate_life


def life(manifest, seed, length=None):
    return simulate_life(manifest, np.random.default_rng(seed), length)


def reading(manifest, values, cycle):
    """The body for one cycle of a life."""
    row = [None if np.isnan(value) else value for value in values[cycle - 1].tolist()]
    count = len(manifest.settings)
    return {"cycle": cycle, "settings": row[:count], "sensors": row[count:]}


def rows(manifest, engine_id, values, cycles=None):
    cycles = range(1, len(values) + 1) if cycles is None else cycles
    return [{"engine_id": engine_id, **reading(manifest, values, cycle)} for cycle in cycles]


def expected(model, values, cycles=None):
    """[rul, lower, upper] after these cycles of a life, straight from the model."""
    cycles = np.array(sorted(range(1, len(values) + 1) if cycles is None else cycles))
    return model.score_lives(cycles, values[cycles - 1], np.array([len(cycles)]))[-1, :3].tolist()


def estimate(prediction):
    return [prediction["rul"], prediction["lower"], prediction["upper"]]


def steady_life(manifest, length, seed=0):
    """A life in one operating condition, where a stuck sensor reads plausibly."""
    wear = manifest.wear.model_copy(update={"steady_share": 1})
    return life(manifest.model_copy(update={"wear": wear}), seed, length)
