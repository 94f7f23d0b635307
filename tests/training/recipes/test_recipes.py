"""Each recipe, from a table to a bundle."""

from typing import get_args

import numpy as np
import pytest

from rulstream.model.outputs import RUL
from rulstream.model.runtime import Model
from rulstream.tables.lives import read_lives
from rulstream_training.assembly.options import Recipe
from rulstream_training.recipes import in_torch
from rulstream_training.recipes.catalogue import DEFAULT_RECIPE
from tests.commands import refusal, succeeds, table
from tests.model.cuda_stand_ins import check_placement
from tests.pumps import days_left, pump_rows, save


def test_the_command_offers_every_recipe():
    assert set(get_args(Recipe)) == {DEFAULT_RECIPE, *in_torch.RECIPES}


@pytest.mark.parametrize(
    ("recipe", "epochs"),
    [("ae-gru", 50), ("attention-gru", 40), ("ae-gru-paper", 20), ("lstm", 8)],
)
def test_a_recipe_learns_and_its_graph_suits_cuda(tmp_path, tmp_path_factory, recipe, epochs):
    file, bundle = save(tmp_path / "pumps.csv", pump_rows(30, length=40)), tmp_path / "pumps"
    said = succeeds("train", file, "--out", bundle, "--recipe", recipe, "--epochs", epochs).stdout
    assert "too few lives to calibrate" in said and "no better" not in said
    graphs = {path.name: path.read_bytes() for path in bundle.glob("*.onnx")}
    assert set(graphs) == {"encoder.onnx", "head.onnx", "model.onnx"}
    assert not any(b".py" in graph for graph in graphs.values())

    unseen = read_lives([save(tmp_path / "new.csv", pump_rows(1, seed=9, length=40))])
    ruls = Model.load(bundle).score_lives(unseen.cycles, unseen.values, unseen.lengths)[:, RUL]
    assert ruls[-1] < ruls[0] / 3
    check_placement(tmp_path_factory, bundle)


def test_an_export_that_is_off_fails_and_writes_nothing(tmp_path, monkeypatch):
    export_graphs = in_torch.export_graphs

    def export_then_change_a_weight(network, *others):
        graphs = export_graphs(network, *others)
        network.forecaster.readout.last.bias[0] += 0.01
        return graphs

    monkeypatch.setattr(in_torch, "export_graphs", export_then_change_a_weight)
    file, bundle = save(tmp_path / "pumps.csv", pump_rows(6, length=20)), tmp_path / "pumps"
    said = refusal(
        "train", file, "--out", bundle, "--recipe", "ae-gru", "--epochs", 1, "--all-failed"
    )
    assert "off from torch" in said and not list(bundle.glob("*"))


def test_a_life_that_was_cut_short_is_not_learned_as_a_failure(tmp_path):
    rows = pump_rows(45, length=50)
    stopped_early = {f"{pump:03}" for pump in range(16, 46)}
    rows = [
        row | {"failed": int(row["pump"] not in stopped_early)}
        for row, left in zip(rows, days_left(rows), strict=True)
        if left >= 15 or row["pump"] not in stopped_early
    ]
    file = save(tmp_path / "pumps.csv", rows)
    succeeds("train", file, "--out", tmp_path / "out", "--epochs", 6, "--cap", 30)
    assert Model.load(tmp_path / "out").manifest.training["failed"] == 15

    unseen = pump_rows(20, seed=9, length=50)
    new = save(tmp_path / "new.csv", unseen)
    found = table(succeeds("predict", new, "--model", tmp_path / "out", "--all-cycles").stdout)
    ruls = np.array([row["rul"] for row in found], float)
    assert ruls[days_left(unseen) == 15].mean() == pytest.approx(15, abs=3)
