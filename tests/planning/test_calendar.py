"""Plans by the calendar, for a plant in Berlin whose pumps run five days in seven."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rulstream.errors import InvalidInput
from rulstream.model.bundle import STATUSES
from rulstream.model.timing import Timing
from rulstream.planning.calendar import parse_first_review
from rulstream.planning.plan import FACTS, FleetPlan, RunningEngines
from rulstream.planning.reviews import PlanRequest
from tests.planning.forecasts import outputs_for

DAY, ZONE = 86_400, ZoneInfo("Europe/Berlin")
SUNDAY = datetime(2026, 3, 15, 21, tzinfo=ZONE).timestamp()  # the clocks go forward on the 29th
WEEKLY = {"review_every": timedelta(7), "lead": timedelta(14)}


@pytest.fixture(scope="module")
def pumps(manifest):
    timing = Timing(step_seconds=DAY, timezone=ZONE.key)
    return manifest.model_copy(update={"timing": timing})


def plan(manifest, medians, now=SUNDAY, heard=SUNDAY, pace=1.4, status="warning", **terms):
    facts = np.zeros(len(medians), FACTS)
    facts["life"], facts["status"], facts["pace"] = (
        2,
        STATUSES.index(status),
        np.multiply(pace, DAY),
    )
    facts["time"] = facts["heard"] = heard
    facts["silent"] = facts["heard"] < now - DAY
    ids = [f"P-{n}" for n in range(len(medians))]
    outputs = outputs_for(manifest, medians, 0.3)
    reasons = {one: [{"kind": "departure", "since": 7}] for one in ids if status == "abnormal"}
    engines = RunningEngines("", ids, outputs, facts, reasons, {})
    found = FleetPlan(engines, manifest, PlanRequest(**terms), now)
    lists = {"engines": found.visits, "inspect": found.inspections, "unplanned": found.unplanned}
    return found.summary | {name: rows(0, 99) for name, rows in lists.items()}


def test_each_review_has_one_date_and_its_visits_come_the_lead_later(pumps):
    found = plan(pumps, [4, 13, 13, 23, 23], pace=[1.4, 1.4, 1.3, 1.4, 1], slots=2, **WEEKLY)
    assert [(one["engine_id"], one["due_at"], one["visit_at"]) for one in found["engines"]] == [
        ("P-0", "2026-03-15T21:00:00+01:00", None),
        ("P-1", "2026-03-16T12:00:00+01:00", "2026-03-30T12:00:00+02:00"),
        ("P-2", "2026-03-16T12:00:00+01:00", "2026-03-30T12:00:00+02:00"),
        ("P-4", "2026-03-23T12:00:00+01:00", "2026-04-06T12:00:00+02:00"),
        ("P-3", "2026-03-30T12:00:00+02:00", "2026-04-13T12:00:00+02:00"),
    ]
    assert found["engines"][0]["action"] == "stop_or_expedite"
    assert [one["visits"] for one in found["reviews"][:4]] == [2, 1, 1, 0]
    assert (found["slots_needed"], found["late"], found["lead"]) == (2, 0, "14d")


@pytest.mark.parametrize("first", ["2026-03-18", "2019-01-02", "2026-03-11T12:00+01:00"])
def test_a_first_review_in_the_past_keeps_its_weekday(pumps, first):
    found = plan(pumps, [40], first_review=parse_first_review(first, ZONE), **WEEKLY)
    assert found["reviews"][0]["due_at"] == "2026-03-18T12:00:00+01:00"


def test_a_review_is_now_for_all_of_its_day(pumps):
    for hour in (0, 12, 23):
        now = datetime(2026, 3, 17, hour, 30, tzinfo=ZONE).timestamp()
        (visit,) = plan(pumps, [13], now, now, **WEEKLY)["engines"]
        assert (visit["due_in"], visit["due_at"]) == (0, "2026-03-17T12:00:00+01:00")


def test_hours_keep_their_length_when_the_clocks_change(pumps):
    reviews = plan(pumps, [40], review_every=timedelta(hours=36))["reviews"]
    times = [datetime.fromisoformat(one["due_at"]).timestamp() for one in reviews]
    assert set(np.diff(times)) == {36 * 3600}


def test_on_old_data_the_plan_stands_as_of_the_newest_reading(pumps):
    then, old = (plan(pumps, [30], now, **WEEKLY) for now in (SUNDAY, SUNDAY + 700 * DAY))
    assert old["as_of"] == "2026-03-15T21:00:00+01:00" and old["as_of"] in old["notices"][0]
    assert old["engines"][0]["due_at"] == then["engines"][0]["due_at"]


def test_a_silent_engine_among_others_is_taken_to_have_run_on(pumps):
    heard = SUNDAY - DAY * np.array([0, 40, 400])
    found = plan(pumps, [30, 30, 500], heard=heard, status="healthy", **WEEKLY)
    assert [(one["engine_id"], one["action"]) for one in found["engines"]] == [
        ("P-1", "stop_or_expedite"),
        ("P-0", "overhaul"),
    ]
    assert [one["reason"] for one in found["unplanned"]] == ["silent"]


def test_an_engine_that_outruns_the_model_s_sight_is_named(pumps):
    found = plan(pumps, [500] * 3, pace=[1.4, 1.4, 0.1], status="healthy", **WEEKLY)
    assert [(one["engine_id"], one["reason"]) for one in found["unplanned"]] == [
        ("P-2", "out_of_sight")
    ]


def test_an_abnormal_engine_is_inspected_and_its_known_wear_is_booked(pumps):
    found = plan(pumps, [30, 500], status="abnormal", **WEEKLY)
    assert [one["visit_id"] for one in found["inspect"]] == [
        "P-0/inspection-2-7",
        "P-1/inspection-2-7",
    ]
    (visit,) = found["engines"]
    assert visit["visit_id"] == "P-0/overhaul-2" and visit["failure_probability"] is None
    assert found["not_due"] == 0


def test_a_watch_alone_gives_inspections_and_no_figure(pumps):
    watch = pumps.model_copy(update={"checksums": {}, "wear": None, "cap": 1})
    found = plan(watch, [np.nan], status="abnormal", **WEEKLY)
    assert found["inspections"] == 1 and found["engines"] == found["reviews"] == []
    assert found["expected_failures"] is found["horizon"] is None


def test_the_calendar_is_used_where_it_is_asked_for(pumps):
    assert plan(pumps, [30])["review_every"] == 10
    assert plan(pumps, [30], prefer_calendar=True, lead=3)["review_every"] == 10
    assert plan(pumps, [30], prefer_calendar=True)["review_every"] == "7d"
    assert plan(pumps, [], lead=timedelta(2))["review_every"] == "7d"


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"review_every": timedelta(7), "lead": 14}, "give both a unit"),
        ({"review_every": timedelta(0)}, "more than 0"),
        ({"review_every": timedelta(7), "lead": timedelta(180)}, "less than 182 days after"),
        ({"first_review": datetime(2030, 1, 1, tzinfo=ZONE)}, "sees no further"),
    ],
)
def test_terms_that_make_no_calendar_are_refused(pumps, terms, cause):
    with pytest.raises(InvalidInput, match=cause):
        plan(pumps, [30], **terms)
