"""The examples of the pages on training run as written, but for a short training."""

import functools
import shlex

import onnx.parser
import pytest

import rulstream
from tests.commands import succeeds
from tests.pumps import pump_rows, save, sound_rows
from tests.test_manual import blocks


@pytest.fixture(autouse=True)
def with_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "normal.csv", sound_rows(3))
    save(tmp_path / "pumps.csv", pump_rows(5, length=30))
    save(tmp_path / "later.csv", pump_rows(3, 1, length=30, first=6))


def run(page):
    lines = [shlex.split(block)[1:] for block in blocks("sh", page)]
    return [
        succeeds(*line, *(["--epochs", 1] if line[0] == "train" else [])).stdout for line in lines
    ]


def test_the_three_starts_a_retraining_and_an_evaluation():
    limits, watch, wear, again = run("docs/own-equipment.md")
    assert "vibration>7.1 and flow<200" in limits and "The watch learned 5 sensors" in watch
    assert "On 5 held-out engines" in wear and "On 3 lives that the old model never saw" in again
    assert "Accuracy on 3 lives" in run("docs/evaluate.md")[0]


def test_the_notebook(monkeypatch, capsys):
    monkeypatch.setattr(rulstream, "train", functools.partial(rulstream.train, epochs=1))
    exec(blocks("python", "docs/library.md")[0], {})
    assert 0 < float(capsys.readouterr().out.split()[-1]) < 25

    graph = """<ir_version: 8, opset_import: ["": 13]> own (float[N,5] x) => (float[N,1] y)
        <float[5,1] w = {-20, 0, 0, 0, 1.45}> { y = MatMul(x, w) }"""
    onnx.save(onnx.parser.parse_model(graph), "own.onnx")
    assert "On 3 engines that failed" in run("docs/library.md")[0]
