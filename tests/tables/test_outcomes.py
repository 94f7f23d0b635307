"""Which lives are taken as failed, and where they end."""

import pytest

from rulstream.errors import InvalidInput
from rulstream.tables.hints import Limits
from rulstream.tables.intake import read_readings
from rulstream.tables.lives import read_lives
from tests.pumps import save
from tests.tables.fleet import CYCLES, LEFT, ROWS, assert_whole, dated, said, scored, trained_on
from tests.tables.models import manifest_of

FAILED = [True, False, True, True]


def flagged(name, no=0, yes=1, last=0):
    return [
        row | {name: yes if left <= last and row["pump"] != "P-02" else no}
        for row, left in zip(ROWS, LEFT, strict=True)
    ]


@pytest.mark.parametrize(
    "flag",
    [
        ("Machine failure", 0, 1),
        ("pumpFailed", "False", "True"),
        ("is_broken", "no", "yes"),
        ("Breakdown (Y/N)", "N", "Y"),
        ("event_observed", "0.0", "1.0"),
        ("failure_flag", "", "x"),
    ],
    ids=str,
)
def test_a_flag_is_known_by_its_name(tmp_path, flag):
    lives = trained_on(tmp_path, flagged(*flag))
    assert_whole(lives)
    assert lives.failed.tolist() == FAILED and "says that 3 of 4 lives" in said(lives)


@pytest.mark.parametrize(
    "flag",
    [("E", 0, 1), ("y", "F", "T"), ("target", 0, 1, 4), ("fails_in_5", 0, 1, 4), ("alive", 1, 0)],
    ids=str,
)
def test_a_column_that_looks_like_a_flag_is_asked_about(tmp_path, flag):
    rows, name = flagged(*flag), flag[0]
    with pytest.raises(InvalidInput, match=f"'{name}' may mark failures.*--failed"):
        trained_on(tmp_path, rows)
    assert_whole(lives := trained_on(tmp_path, rows, ignore=[name]))
    assert name in trained_on(tmp_path, rows, keep=[name]).columns
    assert len(scored(tmp_path, manifest_of(lives), rows).readings) == len(rows)


def test_a_flag_can_be_named_and_the_model_keeps_that(tmp_path):
    lives = trained_on(tmp_path, flagged("E"), failed="E")
    assert lives.failed.tolist() == FAILED
    found = read_readings(tmp_path / "0.csv", manifest_of(lives), every_life=True)
    assert found.failed[lives.lengths.cumsum() - 1].tolist() == FAILED


def test_a_second_flag_is_no_sensor(tmp_path):
    rows = [row | {"seal": row["failed"]} for row in flagged("failed")]
    assert_whole(lives := trained_on(tmp_path, rows))
    assert "another failure flag: column 'seal'" in said(lives)


def test_a_sensor_named_after_faults_stays_one(tmp_path):
    rows = [row | {"fault current": row["current"]} for row in ROWS]
    assert "fault current" in trained_on(tmp_path, rows).columns


@pytest.mark.parametrize("flag", [("condition", "NORMAL", "BROKEN"), ("upload", "ok", "failed")])
def test_a_column_s_words_alone_end_no_life(tmp_path, flag):
    with pytest.raises(InvalidInput, match=f"--failed '{flag[0]}', or --ignore"):
        trained_on(tmp_path, flagged(*flag))
    assert trained_on(tmp_path, flagged(*flag), failed=flag[0]).failed.tolist() == FAILED
    rows = [row | {flag[0]: flag[1 + (n == 9)]} for n, row in enumerate(ROWS)]
    model = manifest_of(trained_on(tmp_path, ROWS))
    assert scored(tmp_path, model, rows).readings.cycles.tolist() == CYCLES
    body = read_readings((tmp_path / "0.csv").read_bytes(), model, limits=Limits())
    assert not body.overhauls and len(body.readings) == len(rows)


def test_a_flag_that_the_model_does_not_know_is_asked_about_in_a_prediction(tmp_path):
    model = manifest_of(trained_on(tmp_path, ROWS))
    rows = [row | {"breakdown": int(n == 9)} for n, row in enumerate(ROWS)]
    with pytest.raises(InvalidInput, match="--failed 'breakdown', or --ignore"):
        scored(tmp_path, model, rows)
    assert scored(tmp_path, model, rows, ignore="breakdown").readings.cycles.tolist() == CYCLES
    assert len(scored(tmp_path, model, rows, failed="breakdown").readings) == len(rows) - 10


def test_with_no_flag_lives_failed_only_if_that_is_assumed(tmp_path):
    assert trained_on(tmp_path, ROWS).failed.all()
    lives = read_lives([tmp_path / "0.csv"], assume_failed=False)
    assert not lives.failed.any() and not lives.stated.any()
    assert trained_on(tmp_path, flagged("failed")).stated.all()


def test_a_flag_says_nothing_of_another_file_s_lives(tmp_path):
    numbered = [row | {"pump": "Q-1", "life": row["pump"][-1]} for row in dated()]
    numbered = [row | {"date": f"202{row['life']}{row['date'][4:]}"} for row in numbered]
    marked = [row | {"censored": int(row["pump"] == "P-02")} for row in dated()]
    files = [save(tmp_path / f"{n}.csv", rows) for n, rows in enumerate([marked, numbered])]
    lives = read_lives(files, assume_failed=False)
    assert lives.stated.tolist() == [True] * 4 + [False] * 4
    assert lives.failed.tolist() == FAILED + [False] * 4


def test_lives_that_all_end_with_the_data_are_doubted_as_a_truth(tmp_path, daily):
    file = save(tmp_path / "a", [row for row in dated() if row["date"] < "2025-01-20"])
    assert "4 of 4 lives end together" in read_readings(file, daily, every_life=True).doubt


def test_a_life_ends_at_its_first_failed_row(tmp_path):
    rows = flagged("failed", last=3)
    kept = [
        n for n, left, row in zip(CYCLES, LEFT, rows, strict=True) if left == 3 or not row["failed"]
    ]
    lives = trained_on(tmp_path, rows)
    assert lives.cycles.tolist() == kept and lives.failed.tolist() == FAILED
    assert "9 later rows were left out" in said(lives)
    assert scored(tmp_path, manifest_of(lives), rows).readings.cycles.tolist() == kept


def test_a_flag_s_unknown_word_stops_training_but_no_prediction(tmp_path):
    manifest = manifest_of(trained_on(tmp_path, ROWS))
    with pytest.raises(InvalidInput, match="'seal' does not say whether the life failed"):
        trained_on(tmp_path, rows := flagged("failure", "none", "seal"))
    assert len(read_readings(save(tmp_path / "a", rows), manifest).readings) == len(rows)
