"""Fleets in this process, on real stores, and the readings to give them."""

import hashlib
import json
import shutil
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import onnx
import pytest

from rulstream.fleet.engines import Engines
from rulstream.fleet.fleet import Fleet
from rulstream.lives import jumps
from rulstream.lives.events import answers_for
from rulstream.lives.steps import StepRules
from rulstream.lives.timeline import Overhauls, fold_history, model_cycles
from rulstream.model.bundle import shipped_folder
from rulstream.readings import Readings
from rulstream.stores.checked import CheckedStore
from tests.lives import life

PUMPS = Path(__file__).parents[1] / "formats" / "1" / "pumps"
DAY = 24 * 3600
ZONE = "Europe/Berlin"
# The clocks go forward on day 25.
FIRST_DAY = datetime(2024, 3, 6, tzinfo=ZoneInfo(ZONE)).timestamp()
NOISY_COLUMN = 6
RUNNING = {"column": "speed", "comparison": ">", "value": 10}
DAILY = {"step_seconds": DAY}
TIMING = {"step_seconds": DAY, "timezone": ZONE, "running": RUNNING}


def bundle_with(folder, source=None, **changes):
    """A bundle, by default the shipped one, with another manifest."""
    shutil.copytree(source or shipped_folder(), folder)
    fields = json.loads((folder / "manifest.json").read_text()) | changes
    (folder / "manifest.json").write_text(json.dumps(fields))
    return folder


async def fleet_of(model, store):
    checked, manifest = CheckedStore(store, model.manifest), model.manifest
    await checked.claim()
    return Fleet(Engines(checked, model, manifest.warning_at, manifest.critical_at))


def gloomy_bundle(folder, **changes):
    """The shipped bundle with every estimate halved, and a state that means something else."""
    bundle_with(folder)
    model, fields = (
        onnx.load(folder / "model.onnx"),
        json.loads((folder / "manifest.json").read_text()),
    )
    graph = model.graph
    for node in graph.node:
        node.input[:] = ["negated" if name == "state" else name for name in node.input]
        node.output[:] = [f"{n}_0" if n in ("prediction", "next_state") else n for n in node.output]
    graph.initializer.append(onnx.numpy_helper.from_array(np.float32([0.5]), "half"))
    graph.node.insert(0, onnx.helper.make_node("Neg", ["state"], ["negated"]))
    graph.node.append(onnx.helper.make_node("Neg", ["next_state_0"], ["next_state"]))
    graph.node.append(onnx.helper.make_node("Mul", ["prediction_0", "half"], ["prediction"]))
    onnx.save(model, folder / "model.onnx")
    fields["checksums"]["model.onnx"] = hashlib.sha256(
        (folder / "model.onnx").read_bytes()
    ).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(fields | {"id": "gloomy"} | changes))
    return folder


def counted(engine_id, cycles, values, times=None, life=None):
    times = None if times is None else np.array(times, float)
    lives = life and np.full(len(values), life)
    return Readings([engine_id] * len(values), np.array(cycles), np.array(values), times, lives)


def sampled(engine_id, times, values):
    return counted(engine_id, np.zeros(len(times), int), values, times)


def samples_of(manifest, seed, days, first_day=0, hours=(3, 9, 15, 21), stops=()):
    """Times and whole samples of a life, with `speed` last. On days in `stops` everything is 0."""
    rng, times, rows = np.random.default_rng(seed), [], []
    readings = iter(life(manifest, seed, max(days, 20)))
    for day in range(first_day, first_day + days):
        reading = np.append(next(readings), 50) * (day not in stops)
        for hour in hours:
            times.append(FIRST_DAY + day * DAY + hour * 3600 + int(rng.integers(60)))
            rows.append(reading.copy())
            rows[-1][NOISY_COLUMN] *= 1 + 1e-3 * rng.normal()
    return np.array(times, float), np.array(rows, np.float32)


def tag_by_tag(times, values):
    """Each value as a sample of its own."""
    rows, columns = np.nonzero(~np.isnan(values))
    single = np.full((len(rows), values.shape[1]), np.nan, np.float32)
    single[np.arange(len(rows)), columns] = values[rows, columns]
    return times[rows], single


def scored(model, ages, values, unknown=False, answers=None):
    """[readings, 3] for one life, by the rules that `predict` follows."""
    ages, manifest = np.asarray(ages), model.manifest
    kept = ~jumps.beyond_belief(ages, np.array([len(ages)]), manifest.cap)
    ages, lengths = ages[kept], np.array([kept.sum()])
    values = np.asarray(values)[kept, : len(manifest.column_names)]
    answers = None if answers is None else answers[kept]
    outputs = model.score_lives(model_cycles(manifest, ages, unknown), values, lengths, answers)
    return outputs[:, :3]


def timed_truth(model, times, values, overhauls=(), events=()):
    """By life, the ages and estimates that a file of these samples gives."""
    at = np.array(overhauls, float)
    log = Overhauls(np.zeros(len(at), int), at, np.ones(len(at), bool))
    rules, truth = StepRules.of(model.manifest), {}
    found, _ = fold_history(rules, np.zeros(len(times), int), times, values, log)
    for number in np.unique(found.lives).tolist():
        own = (found.lives == number) & ~found.filling
        ages = found.cycles[own]
        answers = answers_for(model.manifest.sensors, events, number, ages, found.times[own])
        truth[number] = ages, scored(model, ages, found.values[own], number == 1, answers)
    return truth


def near(estimates):
    return pytest.approx(np.asarray(estimates), abs=0.0101)


async def prediction(fleet, engine_id):
    (found,) = await fleet.predictions([engine_id])
    if isinstance(found, Exception):
        raise found
    return found
