"""Timed samples, which the service folds into steps, beside counted readings."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.harness.checks import TOLERANCE, check_service
from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.rig import Rig, Server
from benchmarks.harness.traffic import ID_PREFIX, LIFE_LENGTH, LIVES, Fleet
from benchmarks.harness.wrk import SAMPLES_A_DAY, Load
from benchmarks.sections.side_by_side import take_turns
from rulstream.lives.timeline import model_cycles
from rulstream.model.bundle import MANIFEST_FILE
from rulstream.model.outputs import RUL
from rulstream.model.timing import Timing

TIMED = f"rulstream, timed samples, {SAMPLES_A_DAY} a step"
COUNTED = "rulstream, beside timed samples"
ENGINES_CHECKED = 20


def timed_bundle(rig: Rig, step_seconds: int) -> Path:
    bundle = shutil.copytree(rig.bundle, rig.folder / f"timed-{step_seconds}")
    timing = Timing(step_seconds=step_seconds)
    manifest = rig.traffic.model.manifest.model_copy(update={"timing": timing})
    (bundle / MANIFEST_FILE).write_text(manifest.model_dump_json())
    return bundle


def timed(rig: Rig) -> None:
    """Timed samples, single and in bulk, to the same graph with a step of a day."""
    bundle = timed_bundle(rig, 24 * 3600)
    fleet, counted = Fleet(stagger=0), Fleet()
    with rig.service(bundle=bundle) as server, rig.service() as other:
        sides = (server, fleet, Load(timed=True), True), (other, counted, Load(), True)
        take_turns(rig, dict(zip((TIMED, COUNTED), sides, strict=True)))
        check_service(rig.traffic, other, counted)
        for number in range(0, fleet.engines, fleet.engines // ENGINES_CHECKED):
            _check(rig, server, number, int(fleet.counts[number]))


def _check(rig: Rig, server: Server, number: int, samples: int) -> None:
    """A day's samples all have its reading's values. The last day may not count yet."""
    served, model = server.get(f"/v1/engines/{ID_PREFIX}{number}/rul"), rig.traffic.model
    days = served["readings"]
    ages = np.arange(days) + 1
    values = rig.traffic.values[number % LIVES, (ages - 1) % LIFE_LENGTH]
    cycles = model_cycles(model.manifest, ages, np.ones(days, bool))
    expected = model.score_lives(cycles, values, np.array([days]))[-1, RUL]
    if abs(days - samples / SAMPLES_A_DAY) >= 1 or abs(served["rul"] - expected) > TOLERANCE:
        raise BenchmarkFailed(f"after {samples} samples, {served} should have the RUL {expected}")
