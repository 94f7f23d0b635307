"""Exports in the shapes of historians and loggers, each read as the plain table is."""

import io
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from rulstream.tables.hints import Hints
from rulstream.tables.intake import read_readings
from rulstream.tables.lives import read_lives
from rulstream.tables.questions import Question
from tests.pumps import save
from tests.tables.fleet import (
    SENSORS,
    VALUES,
    answered,
    assert_readings_whole,
    assert_whole,
    dated,
    scored,
    trained_on,
)
from tests.tables.models import manifest_of

ROWS = dated()
PUMPS = list(dict.fromkeys(row["pump"] for row in ROWS))
ONE = [row for row in ROWS if row["pump"] == "P-01"]
TAGS = [(pump, name) for pump in PUMPS for name in SENSORS]
DAYS = sorted({row["date"] for row in ROWS})
CELLS = {(row["pump"], name, row["date"]): row[name] for row in ROWS for name in SENSORS}


def text(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def tall(header, write):
    return text(header.split(), *(write(*where, value) for where, value in CELLS.items()))


def wide(*headers):
    return text(*headers, *([day, *(CELLS.get((*tag, day), "") for tag in TAGS)] for day in DAYS))


def own_times(*headers):
    """Each tag's samples start on another row."""
    columns = [
        [("", "")] * (n % 3) + [(day, CELLS[*tag, day]) for day in DAYS if (*tag, day) in CELLS]
        for n, tag in enumerate(TAGS)
    ]
    padded = (one + [("", "")] * (len(DAYS) + 2 - len(one)) for one in columns)
    return text(
        *headers, *([cell for pair in row for cell in pair] for row in zip(*padded, strict=True))
    )


def sheets(with_ids):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Exported for the pump study"])
    for pump in PUMPS:
        sheet = book.create_sheet(pump)
        for row in [ROWS[0], *(row.values() for row in ROWS if row["pump"] == pump)]:
            sheet.append(list(row)[not with_ids :])
    book.save(content)
    return content.getvalue()


def influx():
    return b"\n".join(
        text(
            ["#group", *["false"] * (6 + n % 2)],
            ["", "result", "table", "_time", "_value", "_field", "asset", *["line"] * (n % 2)],
            *(
                ["", "", n, row["date"], row[name], name, row["pump"], *["a"] * (n % 2)]
                for row in ROWS
            ),
        )
        for n, name in enumerate(SENSORS)
    )


FORMS = {
    "a suffix": tall("Time Point Value", lambda p, s, day, v: [day, f"{p}/{s}/Value", v]),
    "a system's own tag": tall("VarName Time VarValue", lambda p, s, day, v: [f"{p}_{s}", day, v])
    + text(["$RT_COUNT$", DAYS[3], 7], ["Heartbeat", DAYS[4], 1]),
    "Home Assistant": tall(
        "entity_id state last_changed",
        lambda p, s, day, v: [
            f"sensor.{p}_{s}".lower().replace("-", "_").replace(" ", "_"),
            v,
            day,
        ],
    ),
    "a column for each type": tall(
        "asset key ts long_v dbl_v str_v",
        lambda p, s, day, v: [p, s, day, *([v, ""] if s == "flow" else ["", v]), ""],
    ),
    "labels": wide(["Time", *(f'"{s}{{job=""plc1"",unit=""{p}"",x=""1""}}"' for p, s in TAGS)]),
    "engines above sensors": wide(
        ["", *(p if s == SENSORS[0] else "" for p, s in TAGS)], ["date", *(s for _, s in TAGS)]
    ),
    "sensors above engines": wide(["date", *(s for _, s in TAGS)], ["", *(p for p, _ in TAGS)]),
    "a time for each tag": own_times([c for p, s in TAGS for c in (f"{p}.{s} time", f"{p}.{s}")]),
    "tags above their times": own_times(
        [c for p, s in TAGS for c in (f"{p}.{s}", "")], ["Timestamp", "Value"] * len(TAGS)
    ),
    "sheets": sheets(with_ids=True),
    "sheets named for engines": sheets(with_ids=False),
    "tables with other columns": influx(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_plain_table_s_result(daily, form):
    assert_readings_whole(read_readings(FORMS[form], daily).accepted(daily))
    lives = read_lives([FORMS[form]])
    lives.columns = [name.replace("_", " ") for name in lives.columns]
    assert_whole(lives)


def test_tags_that_may_be_one_machine_s_parts_are_asked_about_in_training(daily):
    content = wide(["t_stamp", *(f"{p}_{s}" for p, s in TAGS)])
    assert_readings_whole(read_readings(content, daily).accepted(daily))
    assert_whole(read_lives([content], Hints.of(**answered(lambda: read_lives([content])))))
    assert len(read_lives([content], Hints.of(engine="rig")).columns) == len(TAGS)


def test_what_can_t_be_seen_is_said_once_and_kept():
    content = tall(
        "wann was wieviel ok", lambda p, s, day, v: [day, f"DB7({s})@{p}#{len(s)}", v, 3]
    )
    options = {"tag": "was", "value": "wieviel", "tag_pattern": "*({sensor})@{engine}#*"}
    lives = read_lives([content], Hints.of(**options, quality="ok", good="3"))
    assert_whole(lives)
    assert "--tag 'was' --value 'wieviel'" in lives.notices[0]
    model = manifest_of(lives)
    np.testing.assert_equal(
        read_readings(content, model).accepted(model).readings.values, lives.values
    )


@pytest.mark.parametrize("name", ["No.", "#", "RECORD", "Sample"])
def test_a_row_counter_is_neither_an_id_nor_a_sensor(tmp_path, daily, name):
    rows = [
        {name: n + 7} | {a: b for a, b in row.items() if a != "pump"} for n, row in enumerate(ONE)
    ]
    assert scored(tmp_path, daily, rows).engines()[0] == ["0"]
    assert trained_on(tmp_path, rows).columns == SENSORS


def test_a_row_counter_that_is_named_like_an_id_is_asked_about(tmp_path, daily):
    rows = [{"ID": n} | {a: b for a, b in row.items() if a != "pump"} for n, row in enumerate(ONE)]
    options = answered(lambda: scored(tmp_path, daily, rows))
    assert scored(tmp_path, daily, rows, **options).engines()[0] == ["0"]
    assert_whole(trained_on(tmp_path, [{"ID": n} | row for n, row in enumerate(ROWS)]))


@pytest.mark.parametrize("form", ["site/{p}/data/{s}/mean", "plc.{s} [unit: {p}]", "{s} ({p})"])
def test_a_model_s_sensor_is_found_within_any_tag(daily, form):
    content = tall("tag time value", lambda p, s, day, v: [form.format(p=p, s=s), day, v])
    assert_readings_whole(found := read_readings(content, daily).accepted(daily))
    assert found.engines()[0] == PUMPS


def test_a_row_a_tag_under_unknown_names_is_asked_about(daily):
    content = tall("wann was wieviel", lambda p, s, day, v: [day, f"{p}.{s}", v])
    hints = Hints.of(**answered(lambda: read_readings(content, daily)))
    assert_readings_whole(read_readings(content, daily, hints).accepted(daily))


def test_a_logger_s_header_of_four_rows_is_read(daily):
    head = [["TOA5", "P-01", "CR300", "x", "y", "z", "a", "b"], ["TIMESTAMP", "RECORD", *SENSORS]]
    head += [["TS", "RN", *["unit"] * len(SENSORS)], ["", "", *["Avg"] * len(SENSORS)]]
    rows = ([row["date"], n, *map(row.get, SENSORS)] for n, row in enumerate(ONE))
    found = read_readings(text(*head, *rows), daily, Hints(engine="P-01")).accepted(daily)
    np.testing.assert_equal(found.readings.values, VALUES[: len(ONE)])
    assert not found.bad


def test_an_id_under_an_unknown_name_is_asked_about(tmp_path):
    rows = [{"Aggregat" if a == "pump" else a: b for a, b in row.items()} for row in ROWS]
    assert answered(lambda: trained_on(tmp_path, rows)) == {"id": "Aggregat"}
    model = manifest_of(trained_on(tmp_path, rows, id="Aggregat"))
    assert_readings_whole(scored(tmp_path, model, rows))


@pytest.mark.parametrize("names", [("P-01 Jan", "P-01 Feb"), ("export", "export(1)")])
def test_files_with_no_ids_that_follow_each_other_are_asked_about(tmp_path, daily, names):
    rows = [{a: b for a, b in row.items() if a != "pump"} for row in ONE]
    files = [
        save(tmp_path / f"{a}.csv", b) for a, b in zip(names, [rows[:9], rows[9:]], strict=True)
    ]
    hints = Hints.of(**answered(lambda: read_readings(files, daily)))
    engines, lengths = read_readings(files, daily, hints).accepted(daily).engines()
    assert engines == [names[0].split()[0]] and lengths.tolist() == [len(ONE)]
    assert read_lives(files, hints).lengths.tolist() == [len(ONE)]


@pytest.mark.parametrize(
    ("heading", "hours"),
    [("time_utc", 0), ("Time [UTC+05:30]", 5.5), ("Date GMT-8", -8), ("Time (Asia/Tokyo)", 9)],
)
def test_a_zone_in_the_header_counts_before_any_other(tmp_path, heading, hours):
    rows = dated(lambda moment: str(moment + timedelta(hours=hours)), name=heading)
    lives = trained_on(tmp_path, rows, timezone="Europe/Berlin")
    np.testing.assert_equal(lives.times, trained_on(tmp_path, ROWS).times)


def test_a_zone_s_abbreviation_is_asked_about(tmp_path):
    with pytest.raises(Question, match=r"CST.*--timezone"):
        trained_on(tmp_path, dated(str, name="Time (CST)"))


@pytest.mark.parametrize("form", ["%Y-%m-%d 24:00:00", "%d.%m.%Y 24:00"])
def test_hour_24_is_the_next_midnight(tmp_path, form):
    lives = trained_on(tmp_path, dated(lambda moment: (moment - timedelta(1)).strftime(form)))
    np.testing.assert_equal(lives.times, trained_on(tmp_path, ROWS).times)


@pytest.mark.parametrize("unit", ["(m3/h)", "[m/s^2]", "(1/min)", "[min-1]", "(Nm³/h)"])
def test_a_unit_with_a_digit_is_passed_over(tmp_path, daily, unit):
    rows = [{f"{a} {unit}" if a in SENSORS else a: b for a, b in row.items()} for row in ROWS]
    assert_readings_whole(scored(tmp_path, daily, rows))


def test_other_words_in_brackets_make_another_sensor(tmp_path):
    def named(name):
        return [{name if a == "flow" else a: b for a, b in row.items()} for row in ROWS]

    model = manifest_of(trained_on(tmp_path, named("flow (inlet)")))
    with pytest.raises(Question, match=r"no column named flow \(inlet\)"):
        scored(tmp_path, model, named("flow (outlet)"))


def test_a_table_in_memory_is_read_as_its_file_is(daily):
    table = pa.Table.from_pylist(dated(lambda moment: moment))
    moments = table["date"].cast(pa.timestamp("ns", "Europe/Berlin"))
    table = table.set_column(0, "pump", table["pump"].dictionary_encode()).set_column(
        1, "date", moments
    )
    assert_whole(lives := read_lives([table]))
    assert lives.times[0] == datetime.fromisoformat(f"{ROWS[0]['date']}T00:00Z").timestamp()
    assert_readings_whole(read_readings(table, daily).accepted(daily))
