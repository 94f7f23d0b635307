"""Tables with one row for each tag and time, as historians and InfluxDB write them."""

import random

import numpy as np
import pytest

from rulstream.errors import TooLarge
from rulstream.tables.hints import Limits
from rulstream.tables.intake import read_readings
from rulstream.tables.lives import read_lives
from tests.pumps import save
from tests.tables.fleet import (
    LEFT,
    SENSORS,
    VALUES,
    assert_readings_whole,
    assert_whole,
    dated,
    said,
    scored,
    trained_on,
)


def tall(write, rows=None):
    return [write(row, name, row[name]) for row in rows or dated() for name in SENSORS]


def tagged(form):
    return lambda row, name, value: {
        "Timestamp": row["date"],
        "TagName": form.format(pump=row["pump"], name=name),
        "Value": value,
    }


FORMS = {
    **{form: tagged(form) for form in ("{pump}.{name}", "Site1/{pump}/{name}", "{name}:{pump}")},
    "underscores": tagged("{pump}_{name}"),
    "an id's column": lambda row, name, value: {
        "time": row["date"],
        "asset": row["pump"],
        "signal": name,
        "reading": value,
    },
    "a unit and row numbers": lambda row, name, value: {
        "id": hash((row["pump"], row["date"], name)),
        "pump": row["pump"],
        "ts": row["date"],
        "parameter": name,
        "value": value,
        "unit": name[:3],
    },
    "the machine's tag": lambda row, name, value: {
        "tag": row["pump"],
        "date": row["date"],
        "metric_name": name,
        "value": value,
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_wide_table_s_result(tmp_path, daily, form):
    rows = tall(FORMS[form])
    assert_whole(lives := trained_on(tmp_path, rows))
    assert lives.engine_ids[0] == "Site1." * ("Site" in form) + "P-01"
    assert_readings_whole(scored(tmp_path, daily, rows))
    one = scored(tmp_path, daily, rows[: 9 * len(SENSORS)])
    assert one.readings.engine_ids == lives.engine_ids[:1] * 9


@pytest.mark.parametrize("form", ["{pump}.{name}", "Site/{pump}/{name}"])
def test_a_column_for_each_tag_gives_the_wide_table_s_result(tmp_path, daily, form):
    cells = tall(tagged(form))
    blank, by_time = dict.fromkeys((cell["TagName"] for cell in cells), ""), {}
    for cell in cells:
        row = by_time.setdefault(cell["Timestamp"], {"Time": cell["Timestamp"]} | blank)
        row[cell["TagName"]] = cell["Value"]
    rows = list(by_time.values())
    assert_whole(lives := trained_on(tmp_path, rows))
    assert "--tag-pattern" in said(lives)
    assert_readings_whole(scored(tmp_path, daily, rows))

    noted = [row | {"Comment": f"shift {n}"} for n, row in enumerate(rows)]
    assert_readings_whole(scored(tmp_path, daily, noted))
    alone = [{name: row[name] for name in ["Time", *blank][: 1 + len(SENSORS)]} for row in rows]
    assert set(scored(tmp_path, daily, alone).readings.engine_ids) == {lives.engine_ids[0]}

    rows[3]["Time"] = "never"
    assert [(one.index, one.row) for one in scored(tmp_path, daily, rows).bad] == [(3, 5)]


def test_numbered_parts_beside_an_id_stay_sensors(tmp_path):
    parts = dict(zip(["b1.x", "b1.y", "b2.x", "b2.y"], SENSORS * 2, strict=False))
    rows = [
        {"pump": row["pump"], "date": row["date"]} | {new: row[old] for new, old in parts.items()}
        for row in dated()
    ]
    assert trained_on(tmp_path, rows).columns == list(parts)


def test_tags_sampled_moments_apart_make_one_reading(tmp_path, daily):
    rng = random.Random(0)
    rows = tall(tagged("{pump}.{name}"))
    rows = [row | {"Timestamp": f"{row['Timestamp']} 06:00:{rng.randrange(60):02}"} for row in rows]
    assert_whole(lives := trained_on(tmp_path, rows))
    assert lives.timing.step_seconds == 86_400
    assert_readings_whole(scored(tmp_path, daily, rows))


def test_a_bad_value_is_named_by_its_own_row(tmp_path):
    rows = [row | {"Quality": 192} for row in tall(tagged("{pump}.{name}"))]
    rows[7] |= {"Quality": 0, "Value": 0}
    rows[11]["Value"] = "Shutdown"
    lives = trained_on(tmp_path, rows)
    assert np.isnan(lives.values).sum() == 2 and np.isnan(lives.values[1, lives.find("flow")])
    assert "row 9, column 'Quality'" in said(lives) and "row 13, column 'bearing temp'" in said(
        lives
    )


def test_a_mode_and_a_flag_may_be_tags(tmp_path):
    rows = []
    for row, left in zip(dated(), LEFT, strict=True):
        more = {"mode": ["low", "high"][left % 2], "failed": int(not left and row["pump"] < "P-04")}
        write = tagged("{pump}.{name}")
        rows += [write(row, name, (row | more)[name]) for name in [*more, *SENSORS]]
    lives = trained_on(tmp_path, sorted(rows, key=lambda row: "mode" not in row["TagName"]))
    assert lives.levels == {"mode": ["high", "low"]} and len(lives.cycles) == len(VALUES)
    assert lives.failed.tolist() == [True, True, True, False]


def test_influxdb_s_annotated_tables_are_one_table(tmp_path, daily):
    head = (
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string\r\n"
        "#group,false,false,true,false,false,true,true,true\r\n#default,mean,,,,,,,\r\n"
        ",result,table,_start,_time,_value,_field,_measurement,host\r\n"
    )
    tables = [
        head
        + "".join(
            f",,{n}{row['pump'][3]},2025-01-01T00:00:00Z,{row['date']}T00:00:00Z,{row[name]},"
            f"{name},plant,{row['pump']}\r\n"
            for row in dated()
        )
        for n, name in enumerate(SENSORS)
    ]
    (file := tmp_path / "query.csv").write_bytes("\r\n".join(tables).encode())
    assert_whole(lives := read_lives([file]))
    assert lives.engine_ids == ["P-01", "P-02", "P-03", "P-04"]
    body = read_readings(file.read_bytes(), daily, limits=Limits())
    np.testing.assert_equal(body.readings.values, VALUES)


def test_a_bad_row_of_a_body_keeps_its_index(tmp_path, daily):
    rows = tall(tagged("{pump}.{name}"))
    rows[10]["Value"] = "1.2.3"
    found = read_readings(save(tmp_path / "a", rows).read_bytes(), daily, limits=Limits())
    assert [bad.index for bad in found.bad] == [10] and found.indices[:3].tolist() == [0, 5, 15]


def test_tags_that_would_make_a_huge_empty_table_are_refused(daily):
    body = "engine,time,tag,value\n" + "".join(f"a,{n},t{n % 900},1\n" for n in range(9000))
    with pytest.raises(TooLarge):
        read_readings(body.encode(), daily, limits=Limits())
