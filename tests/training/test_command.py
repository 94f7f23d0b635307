"""What `rulstream train` refuses, keeps and checks when it makes a wear model."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import rulstream
from rulstream.model.bundle import MOST_CAP, load_bundle
from rulstream.tables.lives import read_lives
from rulstream_training.assembly.draft import make_task
from rulstream_training.assembly.options import Options
from rulstream_training.data.equipment import find_equipment
from rulstream_training.recipes import catalogue
from tests.commands import refusal, succeeds
from tests.needs import ROOT
from tests.pumps import HEALTHY, pump_rows, save, sound_rows, trained

SHORT = ["--epochs", 10]


def at_two_speeds(rows):
    for n, row in enumerate(rows):
        row["rpm"] = 900 + 300 * (n % 3 == 0)
        row |= {name: row[name] + value * row["rpm"] / 1000 for name, value in HEALTHY.items()}
    return rows


def test_a_bundle_is_replaced_only_when_asked_and_then_whole(tmp_path):
    bundle = shutil.copytree(ROOT / "tests" / "formats" / "1" / "pumps", tmp_path / "pumps")
    (bundle / "notes.txt").write_text("the user's")
    before = load_bundle(bundle)
    command = ["train", save(tmp_path / "sound.csv", sound_rows()), "--healthy", "--out", bundle]
    assert "--overwrite" in refusal(*command)
    assert load_bundle(bundle) == before
    succeeds(*command, "--overwrite")
    assert sorted(file.name for file in bundle.iterdir()) == ["manifest.json", "notes.txt"]


def test_a_retrain_keeps_what_the_gateways_rely_on(tmp_path):
    first = save(tmp_path / "first.csv", at_two_speeds(sound_rows()))
    terms = ["--cap", 30, "--warning-at", 9]
    succeeds("train", first, "--healthy", "--out", tmp_path / "old", *terms)
    rows = [dict(reversed(row.items())) | {"rpm": 900, "oil": 1} for row in sound_rows(4, 1)]
    later = save(tmp_path / "later.csv", rows)
    succeeds("train", later, "--healthy", "--out", tmp_path / "new", "--like", tmp_path / "old")
    kept = {"engine", "cycle", "settings", "sensors", "cap", "warning_at", "critical_at"}
    old, new = (load_bundle(tmp_path / name).manifest for name in ("old", "new"))
    assert [one.name for one in old.settings] == ["rpm"]
    assert new.model_dump(include=kept) == old.model_dump(include=kept) and new.id != old.id


def test_a_retrain_is_compared_on_the_lives_that_the_old_model_never_saw(
    tmp_path_factory, tmp_path
):
    old = trained(tmp_path_factory)
    first = shutil.copy(old.parent / "pumps.csv", tmp_path / "renamed.csv")
    # These pumps fail when half as worn, so the old model is too hopeful.
    later = save(tmp_path / "later.csv", pump_rows(20, 1, length=40, first=13, wear=0.5))
    said = succeeds("train", first, later, "--like", old, "--out", tmp_path / "new", *SHORT).stdout
    assert "On 20 lives that the old model never saw" in said
    assert "The new model is better, with 95% confidence. Serve the new." in said
    record = json.loads((tmp_path / "new" / "manifest.json").read_text())["training"]
    assert [life["engine"] for life in record["learned"]] == [f"{n:03}" for n in range(1, 33)]
    assert record["trained_at"].endswith("Z")

    said = succeeds("train", first, "--like", old, "--out", tmp_path / "same", "--epochs", 1).stdout
    assert "can't be compared. Keep serving the old model." in said


def test_options_are_checked_before_training(tmp_path, monkeypatch):
    monkeypatch.delattr(catalogue, "fit")
    file = save(tmp_path / "pumps.csv", pump_rows(5))
    command = ["train", file, "--out", tmp_path / "out"]
    assert "below the model's cap" in refusal(*command, "--warning-at", 500)
    assert "--cap" in refusal(*command, "--cap", MOST_CAP + 1)
    assert "'ae-gru'" in refusal(*command, "--recipe", "ae")
    lives = read_lives([file])
    equipment = find_equipment(replace(lives, cycles=lives.cycles * 10_000), None, (), print)
    assert make_task(equipment, Options()).cap == MOST_CAP


def test_a_bundle_that_serves_worse_than_its_figures_is_refused(tmp_path, monkeypatch):
    fit = catalogue.fit

    def fit_to_other_values(recipe, task):
        """As a fault in the made lives would: it learns well, but not what the service sends."""
        mirrored = 2 * np.float32(task.conditions[0].healthy) - task.history.values
        return fit(recipe, replace(task, history=replace(task.history, values=mirrored)))

    monkeypatch.setattr(catalogue, "fit", fit_to_other_values)
    with pytest.raises(rulstream.RulstreamError, match=r"nothing was written.* on its own lives"):
        rulstream.train(save(tmp_path / "pumps.csv", pump_rows(12, length=40)), epochs=5)
