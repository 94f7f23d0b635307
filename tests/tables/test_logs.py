"""Which entries of a maintenance log end a life."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from rulstream.errors import InvalidInput
from rulstream.model.watch import Answer
from rulstream.tables.hints import Hints
from rulstream.tables.intake import read_readings
from rulstream.tables.lives import read_lives
from rulstream.tables.questions import Question
from tests.pumps import save
from tests.tables.fleet import SENSORS, answered, dated, said, scored, trained_on
from tests.tables.models import manifest_of

CLEAN = [("P-01", "01-14", True), ("P-02", "01-21", False)]
UNASKED = {
    "open and cancelled orders": """no,Functional location,class,Progress,date
        1,P-01,Corrective,Completed,2025-01-14
        2,P-02,Preventive,Closed,2025-01-21
        3,P-01,Corrective,In progress,2025-01-25
        4,P-02,Preventive,Cancelled,2025-01-27
        5,P-02,Preventive,Not done,2025-01-29""",
    "a system status": """Equipment;Kind;System status;Reference date
        P-01;breakdown;TECO CNF PRC;14.01.2025
        P-02;planned;CLSD;21.01.2025
        P-02;planned;REL PRC;28.01.2025
        P-01;planned;TECO DLFL;29.01.2025""",
    "a box that is ticked when done": """asset,date,type,Completed
        P-01,2025-01-14,failure,yes
        P-02,2025-01-21,planned,yes
        P-02,2025-01-28,planned,no""",
    "dates of planning and of finishing": """asset,type,Created,Scheduled finish,Date completed
        P-01,CM,2025-01-10,2025-01-12,2025-01-14
        P-02,PM,2025-01-11,2025-01-19,2025-01-21
        P-02,PM,2025-01-23,2025-01-28,""",
    "a job that is entered again": """asset,date,type
        P-01,2025-01-14,planned
        P-01,2025-01-14,failure
        P-01,2025-01-15,planned
        P-02,2025-01-21,planned
        P-02,2025-01-21,planned""",
    "an asset's number beside its tag": """Asset ID,Tag,Model,When,Type
        88001,p1,Mark 3 size 2,14 Jan 2025,Bearing failure
        88002,p2,Mark 3 size 2,21 Jan 2025,Overhaul
        88003,p9,Mark 3 size 2,never,???""",
    "a flag for planned work": """pump,date,is_preventive,work done
        P-01,2025-01-14,FALSE,seized
        P-02,2025-01-21,TRUE,Impeller replaced""",
    "a printed list": """Work orders   page 1
        +------+------------+-----------+
        | Pump | Closed     | Reason    |
        +======+============+===========+
        | P-01 | 14.01.2025 | breakdown |
        | P-02 | 21.01.2025 | planned   |
        +------+------------+-----------+
        Printed by user 7""",
    "more around the ids": """Where,date,type,Cancelled on,Completion
        Pump P-01 (feed),2025-01-10,failure,,2025-01-14
        HALL-P-02,2025-01-10,planned,,2025-01-21
        P-03,2025-01-10,planned,2025-01-12,2025-01-12
        P-04,2025-01-10,planned,,0000-00-00""",
    "a total": """asset,date,type,hours
        P-01,2025-01-14,failure,4
        P-02,2025-01-21,planned,2
        ,,,6
        Sum of 2 orders""",
    "the service's events": """engine_id,time,kind,failed,note
        P-01,2025-01-14,overhaul,true,
        P-02,2025-01-21,overhaul,false,
        P-02,2025-01-25,work_order,,next week
        P-02,2025-01-26,note,,noisy""",
}
ASKED = {
    "codes": """asset,date,order type
        P-01,2025-01-14,PM-01
        P-02,2025-01-21,PM-02""",
    "routine work": """asset,date,type,short text
        P-01,2025-01-14,CM,Found seized on inspection
        P-02,2025-01-21,PM,New bearings
        P-02,2025-01-28,PM,Oil change
        P-01,2025-01-29,PM,Vibration route""",
    "upkeep under other names": """asset,date,type,Job plan,description
        P-01,2025-01-14,CM,,Seized
        P-02,2025-01-21,PM,OVERHAUL,
        P-02,2025-01-28,PM,LUBE-1M,
        P-01,2025-01-29,CM,,Cleaned the sight glass""",
    "merged cells": """asset,date,type
        P-01,2025-01-14,failure
        P-02,2025-01-21,planned
        ,2025-01-21,planned""",
    "two dates": """asset,type,stopped,reported
        P-01,failure,2025-01-14,2025-01-17
        P-02,planned,2025-01-21,2025-01-23""",
    "a column that nobody fills in": """asset,type,date,Completed by
        P-01,failure,2025-01-14,
        P-02,planned,2025-01-21,""",
    "a status of its own": """asset,date,type,status
        P-01,2025-01-14,failure,erledigt
        P-02,2025-01-21,planned,erledigt
        P-02,2025-01-28,planned,offen""",
}


def content(text):
    return "\n".join(line.strip() for line in text.splitlines()).encode()


def repairs(tmp_path, model, *logs, rows=None, **options):
    hints = Hints.of(
        events=[content(one) if isinstance(one, str) else one for one in logs], **options
    )
    found = read_readings(save(tmp_path / "P-01.csv", rows or dated()), model, hints, raw=True)
    return [
        (one.engine_id, f"{datetime.fromtimestamp(one.at, UTC):%m-%d}", one.failed)
        for one in found.overhauls
    ]


@pytest.mark.parametrize("form", UNASKED)
def test_only_a_repair_ends_a_life(tmp_path, daily, form):
    assert repairs(tmp_path, daily, UNASKED[form]) == CLEAN


@pytest.mark.parametrize("form", ASKED)
def test_a_doubt_is_one_question_whose_answer_the_model_keeps(tmp_path, daily, form):
    options = answered(lambda: repairs(tmp_path, daily, ASKED[form]))
    assert repairs(tmp_path, daily, ASKED[form], **options) == CLEAN
    model = manifest_of(trained_on(tmp_path, dated(), events=content(ASKED[form]), **options))
    assert repairs(tmp_path, model, ASKED[form]) == CLEAN


def test_an_answer_may_be_a_word_of_many_descriptions(tmp_path, daily):
    answers = ["oil=ignore", "route=ignore"]
    assert repairs(tmp_path, daily, ASKED["routine work"], event=answers) == CLEAN


def test_several_logs_are_all_read_from_files_or_from_memory(tmp_path, daily):
    failures = save(tmp_path / "failures.csv", [{"machine": "P-01", "day": "2025-01-14"}])
    days = {"raised": [datetime(2025, 1, 2)], "worked": [datetime(2025, 1, 21)]}
    others = pa.table({"asset": ["P-02"], **days, "planned": [True]})
    options = {"event": "failures.csv=failed", "log_date": "worked"}
    assert repairs(tmp_path, daily, failures, others, **options) == CLEAN


def test_how_near_two_entries_of_one_repair_are_can_be_said(tmp_path, daily):
    log = "asset,date,type\nP-01,2025-01-14,failure\nP-01,2025-01-19,failure"
    assert len(repairs(tmp_path, daily, log)) == 2
    assert repairs(tmp_path, daily, log, same_repair="6d") == CLEAN[:1]


def test_a_log_with_no_ids_like_the_readings_is_asked_about(tmp_path, daily):
    one, log = [row for row in dated() if row["pump"] == "P-01"], "date,type\n2025-01-14,failure"
    options = answered(lambda: repairs(tmp_path, daily, log, rows=one))
    assert repairs(tmp_path, daily, log, rows=one, **options) == CLEAN[:1]
    with pytest.raises(Question, match="no column holds ids like"):
        repairs(tmp_path, daily, "equipment,date,type\n88001,2025-01-14,failure")
    assert repairs(tmp_path, daily, "equipment,date,type\nP-77,2025-01-14,failure") == []


def test_a_repair_with_a_bad_date_stops_the_reading(tmp_path, daily):
    for date in ("", "soon"):
        log = f"asset,date,type\nP-01,2025-01-14,failure\nP-01,2025-01-24,PM\nP-02,{date},failure"
        with pytest.raises(InvalidInput, match="row 4, column 'date'"):
            repairs(tmp_path, daily, log)


def wearing_plant(wear):
    """Six pumps under a changing load. Each fails twice, is overhauled once, and is greased."""
    rng, rows, log = np.random.default_rng(0), [], []
    for pump in range(6):
        day = datetime(2024, 1, 1)
        for kind in ("failure", "overhaul", "failure", None):
            life = int(rng.integers(80, 120))
            for age in range(life if kind == "failure" else int(life * rng.uniform(0.3, 0.9))):
                day, load = day + timedelta(1), rng.uniform(1, 3)
                shaking = load + wear * (age / life) ** 2 + rng.normal(0, 0.1)
                rows.append({"pump": f"P-{pump}", "date": day, "load": load, "shaking": shaking})
                if age % 30 == 20:
                    log.append({"pump": f"P-{pump}", "date": day, "type": "PM"})
            log += [{"pump": f"P-{pump}", "date": day, "type": kind}] if kind else []
    return pa.Table.from_pylist(rows), pa.Table.from_pylist(log)


def test_entries_after_which_the_sensors_do_not_recover_are_asked_about():
    readings, log = wearing_plant(wear=2)
    with pytest.raises(Question, match=r"not after the \d+ entries 'PM'\.") as asked:
        read_lives([readings], Hints.of(events=log))
    assert "--event 'PM=ignore'" in asked.value.answers[0]
    lives = read_lives([readings], Hints.of(events=log, event="PM=ignore"))
    assert lives.failed.tolist() == [True, False, True, False] * 6
    assert "--event 'pm=ignore'" in lives.notices[0]
    model = manifest_of(lives)
    found = read_readings(readings, model, Hints.of(events=log)).accepted(model)
    assert found.engines()[1].tolist() == lives.lengths[3::4].tolist()
    assert len(read_lives([readings], Hints.of(events=log, event="PM=planned")).lengths) > 60


def test_sensors_that_show_no_wear_cast_no_doubt_on_a_log():
    readings, log = wearing_plant(wear=0)
    assert len(read_lives([readings], Hints.of(events=log)).lengths) > 60


@pytest.mark.parametrize("source", ["log", "export"])
def test_events_about_a_sensor_reach_training_and_predictions(tmp_path, daily, source):
    rows, options, flow = dated(), {}, SENSORS.index("flow")
    if source == "log":
        options["events"] = content("""pump,time,kind,sensor
            P-01,2025-01-12,sensor_fault,Flow
            P-01,2025-01-15,new_normal,flow""")
    else:
        rows = [
            row
            | {"issued_rul": n, "issued_status": "healthy"}
            | {"sensor_fault": "flow" * (n == 3), "new_normal": "flow" * (n == 6)}
            for n, row in enumerate(rows)
        ]
    expected = np.zeros((len(rows), len(SENSORS)), np.int8)
    expected[3:6, flow], expected[6, flow] = Answer.IGNORE, Answer.RELEARN
    lives = trained_on(tmp_path, rows, **options)
    assert lives.columns == SENSORS and "Warning" not in said(lives)
    np.testing.assert_equal(lives.answers, expected)
    assert len(lives.lengths) == 4
    np.testing.assert_equal(scored(tmp_path, daily, rows, **options).answers, expected)
    sent = read_readings(tmp_path / "0.csv", daily, Hints.of(**options), raw=True).events["P-01"]
    assert [(one.kind, one.sensor) for one in sent] == [
        ("sensor_fault", "flow"),
        ("new_normal", "flow"),
    ]
