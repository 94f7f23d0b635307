import datetime

import pytest

from rulstream.errors import InvalidInput
from rulstream.tables.lives import read_lives
from tests.pumps import pump_rows, save


def read(tmp_path, rows, **options):
    return read_lives([save(tmp_path / "pumps.csv", rows)], **options)


def test_text_is_left_out_with_a_notice_and_ids_stay_text(tmp_path):
    lives = read(tmp_path, [row | {"site": "north"} for row in pump_rows(3)])
    assert lives.engine_ids == ["001", "002", "003"] and lives.failed.all()
    assert "site" not in lives.columns and "Left out as text: column 'site'." in lives.notices


@pytest.mark.parametrize(
    ("clock", "step"),
    [
        (lambda day: round(day * 0.25, 2), 0.25),
        (lambda day: datetime.date(2026, 1, 1) + datetime.timedelta(day), 86400),
    ],
)
def test_a_time_with_a_fixed_step_stands_for_the_cycle(tmp_path, clock, step):
    rows = pump_rows(3)
    lives = read(tmp_path, [row | {"day": clock(row["day"])} for row in rows])
    assert (lives.time_step or lives.timing.step_seconds) == step
    assert lives.cycles.tolist() == [row["day"] for row in rows]


@pytest.mark.parametrize(("column", "marks"), [("failed", [0, 1]), ("censored", [1, 0])])
def test_lives_that_did_not_fail_are_censored(tmp_path, column, marks):
    rows = [row | {column: marks[row["pump"] != "002"]} for row in pump_rows(3)]
    assert read(tmp_path, rows).failed.tolist() == [True, False, True]


def test_one_malformed_number_stops_training(tmp_path):
    rows = pump_rows(3)
    rows[4]["flow"] = "1.2.3"
    with pytest.raises(InvalidInput, match=r"row 6, column 'flow': '1\.2\.3'"):
        read(tmp_path, rows)


def test_the_id_is_found_wherever_it_stands(tmp_path):
    rows = [{"site": "north", "failed": 1, **dict(reversed(row.items()))} for row in pump_rows(3)]
    assert read(tmp_path, rows).engine_ids == ["001", "002", "003"]
