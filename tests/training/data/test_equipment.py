"""What training finds out about a table before it fits anything."""

import numpy as np
import pytest

from rulstream.tables.hints import Hints
from rulstream.tables.lives import read_lives
from rulstream_training.assembly.draft import make_task
from rulstream_training.assembly.options import Options
from rulstream_training.data.equipment import find_equipment
from tests.needs import public_data
from tests.pumps import HEALTHY, days_left, pump_rows, save

RNG = np.random.default_rng(0)


def found_in(path, settings=None, keep=(), **hints):
    notices = []
    equipment = find_equipment(
        read_lives([path], Hints.of(**hints)), settings, keep, notices.append
    )
    return equipment, [sensor.name for sensor in equipment.sensors], " ".join(notices)


@pytest.mark.parametrize(
    "answer",
    [
        lambda left, day: left,
        lambda left, day: 3 - 24 * left,
        lambda left, day: min(left, 30),
        lambda left, day: left + RNG.normal(0, 2),
        lambda left, day: np.log1p(left),
        lambda left, day: day / (day + left),
        lambda left, day: day + left,
    ],
    ids=["plain", "scaled", "capped", "noisy", "log", "share of life", "life length"],
)
def test_the_answer_is_left_out_and_named_whatever_it_is_called(tmp_path, answer):
    rows = pump_rows()
    for row, left in zip(rows, days_left(rows), strict=True):
        row["oil"], row["hours"] = answer(left, row["day"]), 24 * row["day"]
    path = save(tmp_path / "pumps.csv", [{"cycle": row.pop("day"), **row} for row in rows])
    _, sensors, notices = found_in(path)
    assert sensors == [*HEALTHY, "hours"] and "Left out column 'oil'" in notices
    assert "oil" in found_in(path, keep=["oil"])[1]


def test_the_filters_false_header_is_seen_through():
    _, sensors, notices = found_in(public_data("filters/train.csv.gz"), id="Data_No")
    assert "'Dust_feed': it is, or nearly is, the remaining life" in notices
    assert sensors == ["Differential_pressure", "Flow_rate", "Sampling"]


@pytest.mark.parametrize(
    ("draw", "settings", "conditions"),
    [
        (lambda: RNG.choice([900, 1200, 1500]), None, 3),
        (lambda: RNG.uniform(900, 1500), ["rpm"], 1),
    ],
    ids=["discrete", "continuous"],
)
def test_operating_conditions_are_taken_out_of_the_drift(tmp_path, draw, settings, conditions):
    rows = pump_rows()
    for row in rows:
        row["rpm"] = draw()
        row |= {name: row[name] + value * row["rpm"] / 1000 for name, value in HEALTHY.items()}
    equipment, _, _ = found_in(save(tmp_path / "pumps.csv", rows), settings)
    task = make_task(equipment, Options())
    assert [one.name for one in equipment.settings] == ["rpm"]
    assert len(task.conditions) == conditions
    # The current does not wear: in spreads, all that is left of it is its noise of 0.5 A.
    assert task.conditions[0].spread[-1] == pytest.approx(0.5, rel=0.2)


def test_a_setting_that_only_jitters_makes_no_conditions(tmp_path):
    rows = [row | {"setting_1": round(RNG.normal(0, 1.2))} for row in pump_rows()]
    equipment, _, _ = found_in(save(tmp_path / "pumps.csv", rows))
    assert len(equipment.settings) == len(make_task(equipment, Options()).conditions) == 1


@pytest.mark.parametrize("length", [50, 5000])
def test_the_cap_and_window_follow_the_length_of_lives(tmp_path, length):
    equipment, _, _ = found_in(save(tmp_path / "pumps.csv", pump_rows(5, length=length)))
    assert 0.3 * length < equipment.usual_cap < length
    assert equipment.usual_window > equipment.history.lengths.max()


@pytest.mark.parametrize(
    ("word", "said"),
    [
        (lambda row, left: "worn" if left < 20 else "sound", "the approach of a failure"),
        (lambda row, left: "seal" if row["failed"] else "none", "how a life ended"),
        (lambda row, left: "ab"[row["day"] % 2] if row["day"] % 5 else "", "often empty"),
        (lambda row, left: "ab"[int(row["pump"]) % 2], "as a setting"),
    ],
    ids=["stage", "cause", "remark", "maker"],
)
def test_text_is_a_setting_unless_it_was_added_afterwards(tmp_path, word, said):
    rows = [row | {"failed": int(row["pump"] <= "014")} for row in pump_rows()]
    for row, left in zip(rows, days_left(rows), strict=True):
        row["tag"] = word(row, left)
    equipment, _, notices = found_in(save(tmp_path / "pumps.csv", rows))
    assert said in notices and len(equipment.settings) == (said == "as a setting")


@pytest.mark.parametrize("bad", ["", 77_777, 1050])
def test_a_few_bad_rows_do_not_turn_a_setting_into_a_sensor(tmp_path, bad):
    rows = pump_rows()
    for n, row in enumerate(rows):
        rpm = RNG.choice([900, 1200])
        row |= {name: row[name] + value * rpm / 1000 for name, value in HEALTHY.items()}
        row["rpm"] = bad if n % 400 == 7 else rpm
    equipment, _, _ = found_in(save(tmp_path / "pumps.csv", rows))
    assert [one.name for one in equipment.settings] == ["rpm"]
    assert len(make_task(equipment, Options()).conditions) == 2


def test_an_engine_s_lives_share_a_fold(tmp_path):
    rows = [row | {"life": n} for n in (1, 2) for row in pump_rows(10, n)]
    history = found_in(save(tmp_path / "pumps.csv", rows))[0].history
    folds = history.folds(5, seed=0)
    assert len(set(zip(history.engines, folds, strict=True))) == 10
    assert np.bincount(folds).tolist() == [4] * 5
