"""Several files of one fleet or of two, and files with no ids."""

import pytest

from rulstream.errors import InvalidInput
from rulstream.tables.hints import Limits
from rulstream.tables.intake import read_readings
from tests.pumps import pump_rows, save
from tests.tables.fleet import (
    LEFT,
    ROWS,
    assert_readings_whole,
    assert_whole,
    dated,
    said,
    scored,
    trained_on,
)


def no_id(rows):
    return [{name: cell for name, cell in row.items() if name != "pump"} for row in rows]


@pytest.mark.parametrize("overlap", ["2025-01-20", "2025-01-17"])
def test_files_by_month_are_joined_in_any_order(tmp_path, daily, overlap):
    early = [row for row in dated() if row["date"] < "2025-01-20"]
    late = [dict(reversed(row.items())) for row in dated() if row["date"] >= overlap]
    assert_whole(trained_on(tmp_path, late, early))
    assert_readings_whole(scored(tmp_path, daily, late, early))


def test_files_of_cycles_that_run_on_are_joined(tmp_path):
    parts = ([row for row in ROWS if (row["day"] > 9) == late] for late in (False, True))
    assert_whole(trained_on(tmp_path, *parts))


def test_files_by_machine_make_a_maker_an_input(tmp_path):
    files = [
        [row | {"maker": maker} for row in dated() if row["pump"] == f"P-0{n}"]
        for n, maker in enumerate("BAAB", 1)
    ]
    lives = trained_on(tmp_path, *files)
    assert lives.levels == {"maker": ["a", "b"]}
    assert lives.values[lives.lengths.cumsum() - 1, -1].tolist() == [1, 0, 0, 1]


def test_ids_that_only_recur_stay_apart(tmp_path):
    lives = trained_on(tmp_path, pump_rows(2, 0), pump_rows(2, 1))
    assert len(set(lives.engines)) == 4 and "Some ids recur" in said(lives)


def test_files_that_disagree_on_one_row_are_refused(tmp_path):
    early = [row for row in ROWS if row["day"] <= 9]
    late = [row | {"flow": 1} if row["day"] == 9 else row for row in ROWS if row["day"] >= 9]
    with pytest.raises(InvalidInput, match=r"1.csv, row 2: .*0.csv, row 10 .*files disagree"):
        trained_on(tmp_path, early, late)


def test_a_failure_at_the_end_of_one_file_ends_the_life(tmp_path):
    first = [row | {"failed": int(not left)} for row, left in zip(dated(), LEFT, strict=True)]
    second = [row | {"date": row["date"].replace("2025", "2026"), "failed": 0} for row in first]
    lives = trained_on(tmp_path, first, second)
    assert lives.failed.tolist() == [True, False] * 4 and len(set(lives.engines)) == 4
    assert lives.cycles.max() < 50


def test_a_long_gap_between_files_with_no_flag_is_asked_about(tmp_path):
    later = [row | {"date": row["date"].replace("2025", "2026")} for row in dated()]
    with pytest.raises(InvalidInput, match=r"no rows between .* and 2026-01-09.*`life`"):
        trained_on(tmp_path, dated(), later)
    numbered = ([row | {"life": n} for row in rows] for n, rows in enumerate([dated(), later], 1))
    assert len(trained_on(tmp_path, *numbered).lengths) == 8


def test_a_counter_that_restarts_parts_lives_with_no_ids(tmp_path):
    with pytest.raises(InvalidInput, match=r"starts again.*--restarts"):
        trained_on(tmp_path, no_id(ROWS))
    assert_whole(lives := trained_on(tmp_path, no_id(ROWS), restarts=True))
    assert lives.engine_ids == ["0-1", "0-2", "0-3", "0-4"]
    one = no_id(row for row in ROWS if row["pump"] == "P-01")
    assert len(trained_on(tmp_path, one + one[:5]).lengths) == 1


def test_a_file_with_no_id_is_one_engine_but_a_body_needs_one(tmp_path, daily):
    rows = no_id(row for row in dated() if row["pump"] == "P-01")
    found = read_readings(file := save(tmp_path / "north.csv", rows), daily).accepted(daily)
    assert found.engines()[0] == ["north"] and len(found.readings) == len(rows)
    with pytest.raises(InvalidInput, match="no engine id"):
        read_readings(file.read_bytes(), daily, limits=Limits())
    modes = [{"mode": ["low", "high"][n % 2]} | row for n, row in enumerate(rows)]
    assert trained_on(tmp_path, modes).lengths.tolist() == [len(rows)]


def test_a_second_table_with_its_columns_in_another_order_is_refused(tmp_path, daily):
    swapped = [dict(reversed(row.items())) for row in dated()[9:]]
    both = (save(tmp_path / "a", rows).read_bytes() for rows in (dated()[:9], swapped))
    with pytest.raises(InvalidInput, match="row 11 starts another table"):
        read_readings(b"".join(both), daily)
