"""Samples and a maintenance log as lives: steps, stops, overhauls and exports."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from rulstream.errors import InvalidInput
from rulstream.tables.hints import Hints, Limits
from rulstream.tables.intake import read_readings
from rulstream.tables.lives import read_lives
from rulstream.tables.writing import csv_bytes, reading_columns
from tests.pumps import save
from tests.tables.fleet import ROWS, dated, said, scored, trained_on
from tests.tables.models import manifest_of

MONDAY = datetime(2025, 3, 3)
DAY = 86_400
RUNNING = ("flow", ">", 10.0)
LOG = [
    {"asset": "P-01", "date": "14.03.2025", "type": "Bearing failure"},
    {"asset": "P-01", "date": "02.04.2025", "type": "PM"},
    {"asset": "P-02", "date": "19.03.2025", "type": "breakdown"},
]
# The running days between the log's days, which are left out. The clocks change on 30 March.
LENGTHS, FAILED = [9, 12, 7, 12, 17], [True, False, False, True, False]


def samples(days=range(42)):
    """Two pumps every six hours in local time, off at weekends. A day's mean heat is its number."""
    rows = []
    for day in days:
        for hour in (0, 6, 12, 18):
            moment = MONDAY + timedelta(day, hours=hour)
            runs = moment.weekday() < 5
            values = {
                "flow": (300 + day + hour / 7) * runs,
                "heat": (day + hour - 9) if runs else -5,
            }
            rows += [
                {
                    "time": f"{moment + timedelta(seconds=n)}",
                    "tag": f"{pump}.{name}",
                    "value": value,
                }
                for pump in ("P-01", "P-02")
                for n, (name, value) in enumerate(values.items())
            ]
    return rows


def hints(tmp_path, log=LOG, **more):
    given = {"step": DAY, "running": RUNNING, "timezone": "Europe/Berlin"} | more
    return Hints.of(events=str(save(tmp_path / "log.csv", log)), **given)


@pytest.fixture
def historian(tmp_path):
    return save(tmp_path / "historian.csv", samples())


def test_a_historian_and_a_log_make_lives_of_running_days(tmp_path, historian):
    lives = read_lives([historian], hints(tmp_path))
    assert lives.lengths.tolist() == LENGTHS and lives.failed.tolist() == FAILED
    assert lives.age_known.tolist() == [False, True, True, False, True]
    assert lives.cycles.tolist() == [n + 1 for length in LENGTHS for n in range(length)]
    assert lives.values[:11, lives.find("heat")].tolist() == [0, 1, 2, 3, 4, 7, 8, 9, 10, 14, 15]
    assert lives.timing.timezone == "Europe/Berlin" and "2 of 5 lives" in said(lives)


def test_a_step_is_chosen_and_named_and_stops_are_pointed_out(tmp_path, historian):
    lives = read_lives([historian], hints(tmp_path, step=None, running=None))
    assert lives.timing.step_seconds == DAY / 4 and "a step of 6h" in said(lives)
    assert "--running 'flow>1'" in said(lives)
    rng = np.random.default_rng(0)
    times = MONDAY.timestamp() + np.sort(rng.uniform(0, 90 * DAY, 3000))
    loose = [{"pump": "P-01", "time": time, "flow": 300} for time in times.round()]
    assert trained_on(tmp_path, loose).timing.step_seconds == DAY


def test_a_prediction_reads_the_open_life_and_a_replay_sends_samples(tmp_path, historian):
    model = manifest_of(read_lives([historian], hints(tmp_path)))
    given = Hints.of(events=hints(tmp_path).events)
    found = read_readings(historian, model, given).accepted(model)
    assert found.engines()[1].tolist() == [7, 17] and found.ages[-1] == 17
    unlogged = read_readings(historian, model).accepted(model)
    assert unlogged.readings.cycles[-1] == 30 and unlogged.ages[-1] > model.max_age

    raw = read_readings(historian, model, given, raw=True).accepted(model)
    assert len(raw.readings) == len(samples()) - 3 * 8
    summer_s_midnight = datetime(2025, 4, 2, 22, tzinfo=UTC).timestamp()
    assert raw.overhauls[1] == ("P-01", summer_s_midnight - 1, False)
    body = read_readings(csv_bytes(reading_columns(model, raw.readings)), model, limits=Limits())
    np.testing.assert_equal(body.readings.values, raw.readings.values)
    np.testing.assert_equal(body.readings.times, raw.readings.times)


def test_an_engine_in_the_shop_has_no_prediction(tmp_path, historian):
    model = manifest_of(read_lives([historian], hints(tmp_path)))
    log = [*LOG, {"asset": "P-02", "date": "12.04.2025", "type": "planned"}]
    found = read_readings(historian, model, hints(tmp_path, log)).accepted(model)
    assert found.engines()[0] == ["P-01"] and "'P-02' has no reading since" in said(found)


def test_a_body_may_hold_one_tag(tmp_path, historian):
    model = manifest_of(read_lives([historian], hints(tmp_path)))
    found = read_readings(b"time,tag,value\n2025-03-03 01:00,P-07.heat,4\n", model, limits=Limits())
    assert found.readings.engine_ids == ["P-07"]
    assert found.readings.times[0] == MONDAY.replace(tzinfo=UTC).timestamp()
    np.testing.assert_equal(found.readings.values, [[np.nan, 4]])


@pytest.mark.parametrize("days", [range(42), range(26), range(10)])
@pytest.mark.parametrize("like", [False, True])
def test_an_export_beside_its_samples_counts_once(tmp_path, historian, days, like):
    whole = read_lives([historian], hints(tmp_path))
    ends, model = whole.lengths.cumsum() - 1, manifest_of(whole)
    export = {
        "engine_id": np.repeat(whole.engine_ids, whole.lengths).tolist(),
        "time": [f"{datetime.fromtimestamp(time, UTC)}" for time in whole.times],
        "cycle": whole.cycles,
        **dict(zip(whole.columns, whole.values.T, strict=True)),
        "life": np.repeat([1, 2, 3, 1, 2], whole.lengths),
        "failed": np.isin(np.arange(len(whole.cycles)), ends[whole.failed]).astype(int),
    }
    (exported := tmp_path / "export.csv").write_bytes(csv_bytes(export))
    files = [save(tmp_path / "part.csv", samples(days)), exported]
    both = read_lives(files, hints(tmp_path, LOG[:1]), like=model if like else None)
    for lives in (both, read_lives([exported], like=model)):
        assert lives.failed.tolist() == FAILED and lives.cycles.tolist() == whole.cycles.tolist()
        np.testing.assert_allclose(lives.values, whole.values)


def test_a_log_s_other_words_are_asked_about(tmp_path, historian):
    log = [*LOG, {"asset": "p2", "date": "25.03.2025", "type": "Planned inspection"}]
    with pytest.raises(InvalidInput, match="--event 'Planned inspection=ignore'"):
        read_lives([historian], hints(tmp_path, log))
    for kind, count in [("ignore", 5), ("planned", 6)]:
        given = hints(tmp_path, log, event={"Planned inspection": kind})
        assert len(read_lives([historian], given).lengths) == count
    bare = [{"machine": row["asset"], "day": row["date"]} for row in LOG]
    with pytest.raises(InvalidInput, match=r"--event 'log\.csv=failed'"):
        read_lives([historian], hints(tmp_path, bare))


def test_an_entry_with_a_time_loses_no_sample(tmp_path, historian):
    log = [{"Equipment": "P-01", "When": "2025-03-14 13:00", "failed": 1}]
    lives = read_lives([historian], hints(tmp_path, log))
    assert lives.lengths.tolist() == [10, 21, 30]
    assert lives.values[9:11, lives.find("heat")].tolist() == [8, 20]


def test_each_component_is_a_fleet_of_its_own(tmp_path, historian):
    parts = ["Bearing", "seal", "bearing + seal"]
    log = [row | {"Component": part} for row, part in zip(LOG, parts, strict=True)]
    with pytest.raises(InvalidInput, match=r"'bearing', 'seal'.*--component"):
        read_lives([historian], hints(tmp_path, log))
    for part, lengths in [("bearing", [9, 20, 12, 17]), ("Seal", [22, 7, 12, 17])]:
        lives = read_lives([historian], hints(tmp_path, log, component=[part]))
        assert lives.lengths.tolist() == lengths


def test_the_running_rule_s_column_need_not_be_an_input(tmp_path, historian):
    lives = read_lives([historian], hints(tmp_path, ignore=["flow"]))
    assert lives.columns == ["heat"] and lives.lengths.tolist() == LENGTHS
    model = manifest_of(lives)
    found = read_readings(historian, model, hints(tmp_path)).accepted(model)
    assert found.readings.values.shape == (24, 1)


def one_pump(clock):
    """The fleet's four lives as those of one pump, each marked on its last row."""
    ends = {row["pump"]: n for n, row in enumerate(ROWS)}.values()
    return [
        {name: cell for name, cell in row.items() if name != "day"}
        | {"pump": "P-01", **clock(n, row), "failed": int(n in ends)}
        for n, row in enumerate(ROWS)
    ]


@pytest.mark.parametrize(
    "clock",
    [
        lambda n, row: {"date": f"{MONDAY + timedelta(n + 9 * int(row['pump'][2:])):%Y-%m-%d}"},
        lambda n, row: {"cycle": n + 1},
        lambda n, row: {"cycle": row["day"]},
    ],
    ids=["dates", "a counter that runs on", "a counter that restarts"],
)
def test_a_flag_in_the_middle_of_a_table_cuts_lives(tmp_path, clock):
    rows = one_pump(clock)
    lives = trained_on(tmp_path, rows, restarts=True)
    assert lives.cycles.tolist() == [row["day"] for row in ROWS] and lives.failed.all()
    found = scored(tmp_path, manifest_of(lives), rows)
    assert found.ages.tolist() == [row["day"] for row in ROWS if row["pump"] == "P-04"]


def test_a_log_of_cycles_cuts_a_counter_that_runs_on(tmp_path):
    flagged = one_pump(lambda n, row: {"cycle": n + 1})
    log = [{"pump": "P-01", "cycle": r["cycle"], "type": "failed"} for r in flagged if r["failed"]]
    given = Hints.of(events=str(save(tmp_path / "log.csv", log[:3])))
    file = save(tmp_path / "a.csv", [row | {"failed": 0} for row in flagged])
    lives = read_lives([file], given)
    assert lives.cycles.tolist() == [row["day"] for row in ROWS]
    assert lives.failed.tolist() == [True, True, True, False]
    raw = read_readings(file, manifest_of(lives), given, raw=True)
    assert raw.readings.cycles.tolist() == list(range(1, len(ROWS) + 1))
    assert raw.overhauls == [("P-01", row["cycle"], True) for row in log[:3]]


def test_marks_on_whole_lives_of_one_engine_are_asked_about(tmp_path):
    rows = one_pump(lambda n, row: {"cycle": n + 1})
    rows = [
        row | {"failed": int(own["pump"] != "P-02")} for row, own in zip(rows, ROWS, strict=True)
    ]
    with pytest.raises(InvalidInput, match="may mark whole lives"):
        trained_on(tmp_path, rows)


def test_dates_beside_a_counted_model_s_cycles_are_sent_along(tmp_path):
    model = manifest_of(trained_on(tmp_path, ROWS))
    rows = [row | own for row, own in zip(dated(), ROWS, strict=True)]
    raw = read_readings(save(tmp_path / "a.csv", rows), model, raw=True)
    written = csv_bytes(reading_columns(model, raw.readings))
    assert written.splitlines()[1].startswith(b"P-01,1,2025-01-09T00:00:00Z,")
    np.testing.assert_equal(
        read_readings(written, model, limits=Limits()).readings.times, raw.readings.times
    )
