import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from rulstream.model.bundle import MANIFEST_FILE, shipped_folder
from rulstream_training.evaluation.paired import lead
from tests.commands import refusal, run
from tests.needs import ROOT
from tests.pumps import pump_rows, save
from tests.servers import rulstream

RELEASED = ROOT / "tests" / "formats" / "1" / "pumps"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED, "old")


def variant(name, change):
    path = shutil.copytree(RELEASED, name) + f"/{MANIFEST_FILE}"
    manifest = json.loads((RELEASED / MANIFEST_FILE).read_text())
    change(manifest)
    Path(path).write_text(json.dumps(manifest))
    return name


def pumps(count):
    """With a column that tells nothing, for a model that reads it in place of the vibration."""
    rows = pump_rows(count, seed=1, length=16)
    return [row | {"spare": 2 + row["day"] % 3 / 100} for row in rows]


def read_the_spare(manifest):
    manifest["sensors"][0]["name"] = "spare"


def figures(said, title):
    return re.search(rf"^ *{title} +(.*)", said, re.MULTILINE)[1].split()


def compared(rows, *models):
    options = [word for model in models for word in ("--model", model)]
    return run("evaluate", save(Path("pumps-later.csv"), rows), *options)


def test_the_better_model_is_named_whatever_its_place_and_columns():
    worse = variant("<b>$\\x$", read_the_spare)
    both = compared(pumps(12), worse, "old")
    assert f"old is better than {worse}." in both.stdout
    assert f"{worse}: Not used: column" in both.stderr
    page = Path("report.html").read_text()
    assert "old is better than &lt;b&gt;" in page and "<b>" not in page
    assert page.count('src="data:image') == 9
    alone = compared(pumps(12), "old").stdout
    assert figures(both.stdout, "the plan of old") == figures(alone, "the plan")
    for title in (r"RMSE, clipped to \d+", r"below the cap of \d+: coverage"):
        assert figures(both.stdout, title)[1:] == figures(alone, title)


def test_a_few_lives_give_no_verdict():
    said = compared(pumps(5), "old", variant("new", read_the_spare)).stdout
    assert "can't tell old from new" in said and "takes 6 lives or more" in said


def test_a_lower_cap_and_refused_rows_leave_the_terms_equal():
    def stricter(manifest):
        manifest["cap"] = 7
        # It refuses many a life's last rows.
        manifest["conditions"][0]["high"] = [2.4, 62, 400, 9, 30]
        manifest["conditions"][0]["low"] = [0, 40, 290, 7.8, 20]

    rows = pumps(8)
    result = compared(rows, "old", variant("new", stricter))
    assert result.exit_code == 1 and "new: row " in result.stderr
    assert "rows that another model refuses" in result.stderr
    ours, theirs = figures(result.stdout, "predictions")
    assert ours == theirs != str(len(rows))
    ours, _ = figures(result.stdout, "RMSE, clipped to 7")
    assert float(ours) < 1
    assert max(map(float, figures(result.stdout, "90% interval: mean width"))) <= 7


def test_models_that_can_t_be_compared_are_refused_by_name():
    file = save(Path("pumps.csv"), pumps(2))
    both = ["evaluate", file, "--model", "old", "--model"]
    weekly = variant("weekly", lambda manifest: manifest.update(time_step=7))
    assert "1 for old, 7 for weekly" in refusal(*both, weekly)
    assert "for " + str(shipped_folder()) in refusal(*both, shipped_folder())
    assert "named twice" in refusal(*both, "old")


def test_standard_input_serves_every_model_and_torch_is_not_needed(tmp_path):
    text = save(Path("pumps.csv"), pumps(3)).read_text()
    shutil.copytree("old", "copy")
    for library in ("torch", "onnx", "onnxscript"):  # `python -m` looks in this folder first
        Path(f"{library}.py").write_text("raise ImportError")
    done = rulstream("evaluate", "-", "--model", "old", "--model", "copy", input=text)
    assert "old and copy make the same errors" in done.stdout, done.stderr


@pytest.mark.parametrize("lives", [6, 30])
def test_equal_models_are_seldom_told_apart_and_a_real_lead_is_in_its_range(lives):
    rng, sure, held = np.random.default_rng(lives), 0, 0
    for _ in range(100):
        lengths = rng.integers(20, 200, lives)
        ours, theirs = lengths * rng.chisquare(4, lives) * rng.lognormal(0, 0.3, (2, lives))
        found = lead(ours, theirs, lengths)
        sure += not found.low <= 0 <= found.high
        found = lead(ours, 4 * theirs, lengths)
        held += found.low <= np.sqrt(4 * np.exp(0.3**2 / 2)) <= found.high
    assert sure <= 10 and held >= 85


def test_lives_may_come_in_several_files_and_only_those_that_failed_count():
    rows = [row | {"kaputt": int(row["pump"] <= "003")} for row in pumps(5)]
    files = [save(Path(f"{n}.csv"), [row for row in rows if row["day"] % 2 == n]) for n in (0, 1)]
    result = run("evaluate", *files, "--model", "old", "--failed", "kaputt")
    assert "Accuracy on 3 lives" in result.stdout and "2 lives have no known RUL" in result.stderr
    assert figures(result.stdout, "predictions") == [str(sum(row["kaputt"] for row in rows))]


def test_the_plan_is_back_tested_on_the_given_terms_and_faults_are_tried():
    file = save(Path("later.csv"), pumps(6))
    terms = ["--failure-cost", 4, "--review-every", 2, "--lead", 1]
    said = run("evaluate", file, "--model", "old", *terms).stdout
    assert "6 failed lives: a review every 2 cycles, a lead of 1, a failure costing 4" in said
    assert figures(said, "perfect foresight")[::2] == ["0", "0.0%"]
    assert "Under plant faults, in 24 cases" in said and figures(said, "whole readings repeated")
    assert "less than the model's cap" in refusal("evaluate", file, "--model", "old", "--lead", 99)


@pytest.mark.parametrize("unknown", [2, 4])
def test_lives_of_unknown_age_count_in_the_errors_but_not_where_a_length_is_needed(unknown):
    rows = [row | {"day": row["day"] + 900 * (int(row["pump"]) <= unknown)} for row in pumps(4)]
    said = compared(rows, "old").stdout
    assert "Accuracy on 4 lives" in said and figures(said, "90%(?= +\\d)")[0] == str(4 - unknown)
    assert ("The plan on 2 failed lives" in said) == (unknown == 2)
