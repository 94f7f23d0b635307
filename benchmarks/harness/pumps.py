"""Made-up pumps that run normally, with any number of sensors, and bundles trained on them."""

import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import rulstream
from benchmarks.harness.rig import Rig
from rulstream.arrays import Doubles

WIDTHS = (5, 300)
LEVEL, SHARED_CAUSES = 50, 3
TRAINING_PUMPS, TRAINING_STEPS = 8, 250
FIRST_TIME = 1_704_067_200


def names(sensors: int) -> list[str]:
    return [f"probe_{n}" for n in range(sensors)]


def values(sensors: int, readings: int, seed: int) -> Doubles:
    """The sensors move together, as under a changing load."""
    mixing = np.random.default_rng(0).normal(size=(SHARED_CAUSES, sensors))
    rng = np.random.default_rng([1, seed])
    shared = rng.normal(size=(readings, SHARED_CAUSES)) @ mixing
    return (LEVEL + shared + rng.normal(size=(readings, sensors))).round(3)


def table(sensors: int, pumps: int, steps: int, seed: int, timed: bool = False) -> pa.Table:
    cycles = np.tile(np.arange(1, steps + 1), pumps)
    clock = {"time": (FIRST_TIME + 3600 * cycles).astype("M8[s]")} if timed else {"cycle": cycles}
    columns = dict(zip(names(sensors), values(sensors, pumps * steps, seed).T, strict=True))
    ids = np.repeat([f"P{seed}-{n}" for n in range(pumps)], steps)
    return pa.table({"engine_id": ids, **clock, **columns})


def train(rig: Rig, sensors: int, **options: Any) -> tuple[Path, float]:
    """The bundle's folder, and the seconds that training took."""
    rows = table(sensors, TRAINING_PUMPS, TRAINING_STEPS, 0, timed="step" in options)
    logging.getLogger("rulstream").setLevel(logging.ERROR)  # training tells what it assumed
    started = time.perf_counter()
    model = rulstream.train(rows, healthy=True, **options)
    seconds = time.perf_counter() - started
    model.save(folder := rig.folder / f"pumps-{len(list(rig.folder.glob('pumps-*')))}")
    return folder, seconds
