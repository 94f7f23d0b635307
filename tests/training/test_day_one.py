"""One command from a site's first day on: limits, normal running, and then failures."""

import re
import subprocess
import sys

import numpy as np
import pytest

from rulstream.model.bundle import load_bundle
from tests.commands import refusal, succeeds, table
from tests.pumps import dated, pump_rows, save, sound_rows, trained


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_failures(rows, *pumps):
    """With a flag on the last rows of these pumps."""
    last = {row["pump"]: row["day"] for row in rows}
    return [r | {"failed": int(r["pump"] in pumps and r["day"] == last[r["pump"]])} for r in rows]


def predicted(file, bundle, *options):
    return {
        row["engine_id"]: row
        for row in table(succeeds("predict", file, "--model", bundle, *options).stdout)
    }


def test_normal_running_gives_a_status_and_reasons_but_no_rul(tmp_path_factory, tmp_path):
    rows = sound_rows(2, seed=5)
    for row in rows[-10:]:
        row["vibration"] = 30
    found = predicted(save(tmp_path / "now.csv", rows), trained(tmp_path_factory, "watch"))
    sound, shaking = found.values()
    assert list(sound)[-3:] == ["status", "anomaly", "reasons"]
    assert [sound[name] for name in ("rul", "lower", "upper", "reasons")] == [""] * 4
    assert (sound["status"], shaking["status"]) == ("healthy", "abnormal")
    assert float(sound["anomaly"]) < 1 < float(shaking["anomaly"])
    assert "vibration" in shaking["reasons"] and "30" in shaking["reasons"]


def test_one_machine_with_no_id_is_enough(tmp_path):
    rows = [{k: v for k, v in row.items() if k != "pump"} for row in dated(sound_rows(1, 0, 400))]
    said = succeeds("train", save(tmp_path / "P-01.csv", rows), "--healthy", "--out", "out").stdout
    assert "There is no wear model" in said
    assert predicted("P-01.csv", "out")["P-01"]["status"] == "healthy"
    period = load_bundle(tmp_path / "out").manifest.training["period"]
    assert [one[:10] for one in period] == [rows[0]["date"], rows[-1]["date"]]


def seasonal(rows):
    for row in rows:
        row["bearing temp"] += 5 * np.sin(2 * np.pi * row["day"] / 365)
    return rows


@pytest.mark.parametrize(
    "rows",
    [
        sound_rows(38),
        sound_rows(1),
        seasonal(sound_rows(12, length=365)),
        [row | {"meter": 23.5 * row["day"] + int(row["pump"])} for row in sound_rows(8)],
    ],
    ids=["fleet", "one", "seasons", "meter"],
)
def test_exports_that_merely_end_are_asked_about(tmp_path, rows):
    said = refusal("train", save(tmp_path / "pumps.csv", rows), "--out", "out", "--cycle", "day")
    assert "no wear" in said and "--healthy" in said and "--all-failed" in said
    assert not (tmp_path / "out").exists()


def test_the_user_may_insist_that_all_failed(tmp_path):
    file = save(tmp_path / "pumps.csv", sound_rows(2))
    said = succeeds("train", file, "--all-failed", "--out", "out").stdout
    assert "it needs 3 lives that failed, and the data has 2" in said


@pytest.mark.parametrize("options", [[], ["--healthy"]])
def test_two_failures_are_kept_out_of_normal_and_reported_on(tmp_path, options):
    rows = with_failures(sound_rows(6) + pump_rows(2, 1, 120, first=7, wear=2), "007", "008")
    said = succeeds("train", save(tmp_path / "pumps.csv", rows), "--out", "out", *options).stdout
    assert "it needs 3 lives that failed" in said and "warned of 2 of 2 failures" in said
    leads = [int(lead) for lead in re.findall(r"'00[78]' at cycle \d+: (\d+) cycles before", said)]
    assert len(leads) == 2 and min(leads) > 10
    statuses = [row["status"] for row in predicted("pumps.csv", "out").values()]
    assert statuses == ["healthy"] * 6 + ["abnormal"] * 2


@pytest.mark.parametrize("options", [[], ["--limit", "current>50"]])
def test_a_flag_in_one_file_fails_no_life_of_an_unflagged_one(tmp_path, options):
    sound = save(tmp_path / "sound.csv", sound_rows())
    later = save(tmp_path / "later.csv", with_failures(pump_rows(2, 1, first=7), "007"))
    assert "the data has 1" in succeeds("train", sound, later, "--out", "out", *options).stdout


def test_a_sensor_fault_and_a_new_normal_reach_training_and_predictions(tmp_path):
    rows = sound_rows(3)
    for row in rows:
        row["vibration"] += 30 * (row["pump"] == "001" and row["day"] >= 20)
        row["flow"] += 60 * (row["pump"] == "002" and row["day"] >= 30)
    file = save(tmp_path / "pumps.csv", rows)
    log = tmp_path / "log.csv"
    log.write_text(
        "pump,cycle,kind,sensor\n001,20,sensor_fault,vibration\n002,30,new_normal,flow\n"
    )
    succeeds("train", file, "--healthy", "--events", log, "--out", "out")
    unanswered, answered = predicted(file, "out"), predicted(file, "out", "--events", log)
    assert [row["status"] for row in unanswered.values()] == ["abnormal", "abnormal", "healthy"]
    assert [row["status"] for row in answered.values()] == ["healthy"] * 3


def test_a_running_flag_that_the_sensors_contradict_is_named(tmp_path):
    rows = [row | {"on": 1} for row in dated(sound_rows(2))]
    for row in rows[::7]:
        row |= dict.fromkeys(["vibration", "flow", "pressure", "current", "on"], 0)
    rule = ["--step", "1d", "--running", "on>0", "--ignore", "on"]
    succeeds("train", save(tmp_path / "pumps.csv", rows), "--healthy", *rule, "--out", "out")
    rows = [row | {"on": int(row["date"] < "2025-02")} for row in dated(sound_rows(1, 1))]
    (found,) = predicted(save(tmp_path / "now.csv", rows), "out").values()
    assert found["status"] == "abnormal" and found["reasons"].startswith("on reads 0")


def test_a_failure_with_no_sign_is_reported_as_missed(tmp_path):
    file = save(tmp_path / "pumps.csv", with_failures(sound_rows(), "002"))
    said = succeeds("train", file, "--out", "out").stdout
    assert "warned of 0 of 1 failure" in said and "no warning" in said


def test_one_machine_s_three_failures_make_a_wear_model(tmp_path):
    rows = [row | {"pump": "P", "life": int(row["pump"])} for row in pump_rows(3, length=30)]
    result = succeeds("train", save(tmp_path / "p.csv", rows), "--out", "out", "--epochs", 1)
    assert "single lives are held out" in result.stderr
    assert load_bundle(tmp_path / "out").manifest.has_wear_model


def test_limits_need_no_history(tmp_path):
    succeeds("train", "--limit", "vibration>7.1", "--limit", "flow<250", "--out", "out")
    rows = [
        row | {"pump": pump, "vibration": row["vibration"] + rise * row["day"]}
        for pump, rise in [("steady", 0), ("rising", 0.05), ("past", 0.1)]
        for row in sound_rows(1)[:80]
    ]
    rows = [{"cycle": row.pop("day"), **row} for row in rows]
    found = predicted(save(tmp_path / "now.csv", rows), "out")
    assert (found["steady"]["status"], found["past"]["status"]) == ("healthy", "critical")
    assert float(found["rising"]["lower"]) < 22 < float(found["rising"]["upper"])
    assert "vibration" in found["past"]["reasons"]

    succeeds("train", "--limit", "temp>90", "--step", "1h", "--out", "timed")
    assert load_bundle(tmp_path / "timed").manifest.timing.step_seconds == 3600


def test_an_early_excursion_past_a_limit_does_not_cost_the_year_after_it(tmp_path):
    rows = sound_rows(1, length=365)
    for row in rows[4:9]:
        row["vibration"] = 9
    file = save(tmp_path / "pump.csv", rows)
    result = succeeds("train", file, "--limit", "vibration>7", "--out", "out")
    assert "4 rows that follow are left out" in result.stderr
    assert f"from {len(rows) - 9} readings of normal running" in result.stdout
    assert (
        predicted(save(tmp_path / "now.csv", sound_rows(1, 1)), "out")["001"]["status"] == "healthy"
    )


def test_a_few_readings_make_no_watch(tmp_path):
    file = save(tmp_path / "pump.csv", sound_rows(1)[:12])
    assert "needs 30 readings" in refusal("train", file, "--healthy", "--out", "out")
    said = succeeds("train", file, "--limit", "vibration>7", "--out", "out").stdout
    assert "The watch finds nothing abnormal yet" in said
    assert (
        predicted(save(tmp_path / "now.csv", sound_rows(1, 1)), "out")["001"]["status"]
        != "abnormal"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a table to learn from, or a --limit"),
        (["--limit", "vibration=7"], "is not a limit"),
        (["--limit", "a>1", "--step", "1d", "--timezone", "Mars"], "no zone 'Mars'"),
        (["pumps.csv", "--limit", "vibraton>7"], "vibraton"),
        (["pumps.csv", "--limit", "vibration<7"], "already past"),
        (["pumps.csv", "--limit", "flow<9", "--settings", "flow"], "so it is a sensor"),
        (["pumps.csv", "--healthy", "--recipe", "ae-gru"], "needs 3 lives that failed"),
    ],
)
def test_what_can_t_be_meant_is_refused(tmp_path, arguments, cause):
    save(tmp_path / "pumps.csv", sound_rows(2))
    assert cause in refusal("train", *arguments, "--out", "out")


def test_the_same_command_adds_the_wear_model_as_failures_come_in(tmp_path):
    limit = ["--limit", "vibration>3.1"]
    early = save(tmp_path / "early.csv", sound_rows(4, length=40))
    assert "There is no wear model" in succeeds("train", early, *limit, "--out", "old").stdout

    later = save(tmp_path / "later.csv", pump_rows(8, 1, 40, first=5, wear=2))
    result = succeeds("train", early, later, "--like", "old", "--out", "new", "--epochs", 4)
    assert "8 of 12 lives stayed past a limit" in result.stderr
    assert re.search(r"On 8 lives that the old model never saw.*\n  RMSE .* old", result.stdout)
    manifest = load_bundle(tmp_path / "new").manifest
    assert manifest.has_wear_model and [*map(str, manifest.limits)] == ["vibration>3.1"]
    assert predicted(later, "new")["005"]["status"] == "critical"

    said = succeeds("evaluate", later, "--model", "old").stdout
    assert "Accuracy on 8 lives" in said
    assert re.search(r"failures with a lasting alarm +8\n", said)


def test_the_watch_is_evaluated(tmp_path_factory, tmp_path):
    rows = with_failures(sound_rows(3, 7) + pump_rows(2, 1, 120, first=7, wear=2), "007", "008")
    file, bundle = save(tmp_path / "later.csv", rows), trained(tmp_path_factory, "watch")
    unflagged = save(tmp_path / "sound.csv", pump_rows(2, 8, first=20, wear=0))
    said = succeeds("evaluate", file, unflagged, "--model", bundle).stdout
    assert re.search(r"failures +2\n", said)
    assert re.search(r"failures with a lasting alarm +2\n", said) and "RMSE" not in said
    assert (
        float(re.search(r"abnormal among them +(.*)%", said)[1]) < 25
    )  # these pumps wear all their lives
    assert (tmp_path / "report.html").read_text().count("data:image") == 1


def test_the_first_day_needs_no_training_library(tmp_path):
    save(tmp_path / "sound.csv", sound_rows(3))
    save(tmp_path / "worn.csv", pump_rows(4, wear=2))
    program = """
import sys
sys.modules.update(dict.fromkeys(["torch", "lightgbm", "onnx", "scipy.stats", "matplotlib"]))
import rulstream
assert "numpy" not in sys.modules
rulstream.train("sound.csv", healthy=True).predict("worn.csv")
rulstream.train(limit="vibration>3.1").predict("worn.csv")
print(rulstream.train("worn.csv", limit="vibration>3.1").report)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "There is no wear model: it needs onnx" in done.stdout, done.stderr
