"""Dates as people write them, the choice of the clock, and times that are wrong."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rulstream.errors import InvalidInput
from rulstream.tables.hints import Limits
from rulstream.tables.intake import read_readings
from rulstream.tables.questions import Question
from tests.pumps import save
from tests.tables.fleet import (
    CYCLES,
    ROWS,
    START,
    assert_readings_whole,
    assert_whole,
    dated,
    said,
    scored,
    trained_on,
)
from tests.tables.models import manifest_of

HOUR = timedelta(hours=1)


def seconds(moment):
    return int(moment.replace(tzinfo=UTC).timestamp())


DAYS = [
    *("%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%m-%d-%y", "%Y/%m/%d", "%y-%m-%d", "%Y%m%d"),
    *("%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y.%m.%d", "%d. %b %Y"),
]
MOMENTS = [
    *("%m/%d/%Y %I:%M:%S %p", "%d-%b-%y %H:%M:%S.%f", "%d.%m.%Y, %H:%M", "%H:%M %d/%m/%Y"),
    *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S UTC"),
    *("%Y%m%d%H%M%S", "%d/%b/%Y:%H:%M:%S +0000", "%b %d, %Y @ %H:%M:%S.000", "%Y-%m-%d %I:%M %p"),
]
WRITERS = {
    **{form: lambda moment, form=form: moment.strftime(form) for form in DAYS + MOMENTS},
    "seconds": seconds,
    "milliseconds": lambda moment: seconds(moment) * 1000,
    "nanoseconds": lambda moment: seconds(moment) * 10**9,
    "a spreadsheet's days": lambda moment: (moment - datetime(1899, 12, 30)).days,
    "a browser's": lambda moment: f"{moment + HOUR:%a %b %d %Y %H:%M:%S} GMT+0100 (Paris)",
    "two columns": lambda moment: {"Time": f"{moment:%I:%M %p}", "Date": f"{moment:%d/%m/%Y}"},
    "three columns": lambda moment: {"year": moment.year, "month": moment.month, "day": moment.day},
    "an unknown name": lambda moment: {"Zeitpunkt": f"{moment:%d.%m.%Y}"},
}


@pytest.mark.parametrize("form", WRITERS)
def test_each_way_to_write_a_date_gives_the_same_times(tmp_path, counted_daily, form):
    step = timedelta(hours=7) if form in [*MOMENTS, "two columns"] else timedelta(1)
    rows = dated(WRITERS[form], step=step)
    lives = trained_on(tmp_path, rows)
    assert_whole(lives)
    assert lives.timing.step_seconds == step.total_seconds()
    assert lives.times.tolist() == [seconds(START + (n - 1) * step) for n in CYCLES]
    model = counted_daily.model_copy(update={"time_step": step.total_seconds()})
    assert_readings_whole(scored(tmp_path, model, rows))
    assert_readings_whole(scored(tmp_path, manifest_of(lives), rows))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d/%m/%Y %H:%M"])
def test_day_and_month_that_can_t_be_told_apart_are_asked_about(tmp_path, form):
    start = datetime(2025, 3, 1)
    rows = dated(lambda moment: f"{moment:%d/%m/%Y %H:%M}", step=HOUR, start=start)
    with pytest.raises(InvalidInput, match="'%d/%m/%Y', or --date-format '%m/%d/%Y'"):
        trained_on(tmp_path, rows)
    lives = trained_on(tmp_path, rows, date_format=form)
    assert_whole(lives)
    assert lives.times[0] == seconds(start)
    with pytest.raises(InvalidInput, match="does not fit --date-format"):
        trained_on(tmp_path, rows, date_format="%Y-%m-%d")


def test_a_date_outside_its_column_s_format_is_named(tmp_path):
    rows = dated(lambda moment: f"{moment:%d/%m/%Y}")
    rows[5]["date"] = "01/14/2025"
    with pytest.raises(InvalidInput, match="row 7, column 'date': '01/14/2025' is not a date"):
        trained_on(tmp_path, rows)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("zone", "start"),
    [("Europe/Berlin", datetime(2025, 10, 25, 22)), ("America/Chicago", datetime(2025, 11, 2, 4))],
)
def test_an_hour_that_repeats_needs_the_time_zone(tmp_path, zone, start, order):
    def local(moment):
        return f"{moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}"

    rows = sorted(dated(local, step=HOUR / 2, start=start)[::order], key=lambda row: row["pump"])
    with pytest.raises(InvalidInput, match=r"clock change.*--timezone"):
        trained_on(tmp_path, rows)
    lives = trained_on(tmp_path, rows, timezone=zone)
    assert_whole(lives)
    assert lives.times[0] == seconds(start)
    with pytest.raises(InvalidInput, match="there is no zone 'Berlin'"):
        trained_on(tmp_path, rows, timezone="Berlin")


@pytest.mark.parametrize(
    ("name", "cell", "is_input"),
    [
        ("age", lambda row, moment: int(row["pump"][2:]), True),
        ("T", lambda row, moment: row["flow"], True),
        ("Day", lambda row, moment: moment.day, False),
        ("hour", lambda row, moment: 0, False),
        ("installed", lambda row, moment: f"2019-05-{row['pump'][2:]}", False),
    ],
)
def test_the_real_clock_is_found(tmp_path, name, cell, is_input):
    rows = [{name: cell(row, datetime.fromisoformat(row["date"]))} | row for row in dated()]
    lives = trained_on(tmp_path, rows)
    assert lives.cycles.tolist() == CYCLES and (name in lives.columns) == is_input
    assert lives.engine_ids == ["P-01", "P-02", "P-03", "P-04"]


@pytest.mark.parametrize("name", ["Cycle_Index", "Cycle #", "total cycles"])
def test_a_counter_is_found_under_other_names(tmp_path, name):
    rows = [{name if one == "day" else one: cell for one, cell in row.items()} for row in ROWS]
    assert_whole(trained_on(tmp_path, rows))


def test_an_age_beside_a_date_is_preferred(tmp_path):
    rows = [row | {"age": 40 + day} for row, day in zip(dated(), CYCLES, strict=True)]
    rows = [row | {"age": row["age"] - 40 * (row["pump"] != "P-01")} for row in rows]
    assert trained_on(tmp_path, rows).cycles[0] == 41


def test_a_model_whose_step_is_in_milliseconds_still_reads_them(tmp_path, counted_daily):
    old = counted_daily.model_copy(update={"time_step": 86_400_000.0})
    assert_readings_whole(scored(tmp_path, old, dated(WRITERS["milliseconds"])))


def test_dates_for_a_model_of_another_unit_are_refused(tmp_path, counted_daily):
    with pytest.raises(InvalidInput, match="advances by 86400 seconds"):
        scored(tmp_path, counted_daily.model_copy(update={"time_step": 24.0}), dated())
    with pytest.raises(InvalidInput, match="the model counts an age"):
        scored(tmp_path, manifest_of(trained_on(tmp_path, ROWS)), dated(), cycle="date")


def test_a_request_s_body_may_have_dates(tmp_path, counted_daily):
    found = read_readings(
        save(tmp_path / "a", dated()).read_bytes(), counted_daily, limits=Limits()
    )
    assert_readings_whole(found)
    assert found.times[0] == seconds(START) and "begin at its first row" in said(found)


@pytest.mark.parametrize(
    ("column", "wrong"),
    [
        ("date", {8: "1970-01-01"}),
        ("date", {8: "2000-01-01", 9: "2000-01-02", 10: "2000-01-03"}),
        ("date", {8: "2052-01-17"}),
        ("date", {4: "1970-01-01", 12: "2038-01-19"}),
        ("day", {8: 65535}),
        ("day", {8: 90}),
        ("day", {8: 65535, 9: 32767}),
        ("day", {CYCLES.index(1, 1) - 1: 65535}),
    ],
)
def test_a_time_far_from_all_others_is_asked_about(tmp_path, column, wrong):
    clean = dated() if column == "date" else ROWS
    rows = [row | {column: wrong.get(n, row[column])} for n, row in enumerate(clean)]
    rest = [cycle for n, cycle in enumerate(CYCLES) if n not in wrong]
    with pytest.raises(Question, match=f"(?s)row {min(wrong) + 2}: .*--strays 'drop'"):
        trained_on(tmp_path, rows)
    lives = trained_on(tmp_path, rows, strays="drop")
    assert lives.cycles.tolist() == rest
    assert all(f"left out row {n + 2}: " in said(lives) for n in wrong)
    model = manifest_of(lives)
    assert scored(tmp_path, model, rows, strays="drop").readings.cycles.tolist() == rest
    assert len(trained_on(tmp_path, rows, strays="keep").cycles) == len(rows)
    body = read_readings((tmp_path / "0.csv").read_bytes(), model, limits=Limits())
    assert [bad.row for bad in body.bad] == [n + 2 for n in wrong]


def test_an_outage_a_late_row_and_shuffled_rows_are_no_strays(tmp_path):
    rows = [row | {"day": row["day"] + 500 * (row["day"] > 12)} for row in ROWS]
    late = rows[:3] + rows[4:16] + rows[3:4] + rows[16:]
    between = [
        row | {"day": row["day"] + 30 * (row["day"] > 12) + 30 * (row["day"] > 15)} for row in ROWS
    ]
    for table in (rows, late, between, random.Random(0).sample(rows, len(rows))):
        assert len(trained_on(tmp_path, table).cycles) == len(ROWS)


def test_each_cause_of_two_rows_for_one_cycle_is_named(tmp_path, counted_daily):
    restarted = [row | {"pump": "P-01"} if row["pump"] == "P-02" else row for row in ROWS]
    samples = [row | {"flow": row["flow"] + n} for row in ROWS for n in range(3)]
    twice = [*ROWS[:9], ROWS[8] | {"flow": 1}, *ROWS[9:]]
    for rows, cause in [(restarted, "starts again"), (samples, "Many rows"), (twice, "wrong")]:
        with pytest.raises(InvalidInput, match=cause):
            trained_on(tmp_path, rows)
    hourly = scored(tmp_path, counted_daily, dated(str, step=HOUR))
    assert "less than a step away" in hourly.bad[0].detail
