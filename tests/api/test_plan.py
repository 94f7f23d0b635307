import csv
import io
from collections import Counter
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest

from rulstream import Client
from rulstream.planning.terms import Terms
from rulstream_training.evaluation.backtest import backtest
from rulstream_training.evaluation.labelled import Labelled
from tests.api.calls import overhaul, post_many, problem
from tests.lives import life, rows
from tests.servers import running_service

LEFT = {"=now": 4, "soon-1": 25, "soon-2": 26, "soon-3": 27, "later": 70, "new": 280}
FLEETS = [word for name in ("", "dated=", "followed=") for word in ("--model", name)]


@pytest.fixture(scope="module")
def http(tmp_path_factory, manifest):
    with (
        running_service(tmp_path_factory.mktemp("plan"), *FLEETS) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http,
    ):
        assert http.get("/v1/plan?slots=1").json()["engines"] == []
        values = life(manifest, 3, 320)
        for name, left in (LEFT | {"in-the-shop": 2}).items():
            post_many(http, rows(manifest, name, values[:-left]))
        overhaul(http, "in-the-shop", failed=False).raise_for_status()
        post_many(http, rows(manifest, "frozen", np.insert(values[:30], 30, values[[29] * 5], 0)))
        odd = values[:60].copy()
        odd[-8:, 9] *= 1.5
        post_many(http, rows(manifest, "odd", odd))
        yield http


def plan(http, **query):
    return http.get("/v1/plan", params=query).raise_for_status().json()


def test_each_visit_comes_before_the_failure_and_the_soonest_is_first(http):
    found = plan(http, failure_cost=10, review_every=10, lead=0)
    due = {one["engine_id"]: one["due_in"] for one in found["engines"]}
    assert set(due) == set(LEFT) - {"new"} and due["=now"] == 0
    assert list(due.values()) == sorted(due.values())
    assert all(LEFT[name] / 3 - 10 < n < LEFT[name] and n % 10 == 0 for name, n in due.items())
    assert {one["due_in"]: one["visits"] for one in found["reviews"] if one["visits"]} == Counter(
        due.values()
    )
    assert found["visits"] + found["not_due"] + found["unplanned_total"] == len(LEFT) + 2
    for one in found["engines"]:
        assert one["due_at"] is None and one["saving"] > 8 and not one["silent"]
        if one["due_in"]:
            asked = http.get(f"/v1/engines/{one['engine_id']}/rul?horizon={one['due_in']}").json()
            assert {name: asked[name] for name in one.keys() & asked}.items() <= one.items()


def test_too_few_slots_are_named_and_no_engine_vanishes(http):
    free, scarce, none = plan(http), plan(http, slots=1, lead=5), plan(http, slots=0)
    assert not plan(http, slots=free["slots_needed"])["too_few_slots"] and not free["too_few_slots"]
    assert scarce["too_few_slots"] and "too few" in scarce["notices"][0]
    hurried = [one for one in scarce["engines"] if one["action"] == "stop_or_expedite"]
    booked = scarce["engines"][len(hurried) :]
    assert hurried[0]["engine_id"] == "=now" and len(scarce["engines"]) == 5
    assert len({one["due_in"] for one in booked}) == len(booked)
    assert all(one["failure_probability"] <= 0.5 for one in booked) and scarce["late"]
    assert free["expected_failures"] < 0.1 < scarce["expected_failures"] < none["expected_failures"]
    unslotted = [one for one in none["unplanned"] if one["reason"] == "no_slot"]
    assert ids(none["engines"] + unslotted) == ids(free["engines"])


def ids(engines):
    return [one["engine_id"] for one in engines]


def test_an_engine_that_is_not_known_to_be_healthy_is_named(http):
    found = plan(http)
    assert [(one["engine_id"], one["reason"], one["status"]) for one in found["unplanned"]] == [
        ("odd", "abnormal", "abnormal"),
        ("frozen", "unknown", "unknown"),
    ]
    (inspection,) = found["inspect"]
    assert inspection["reasons"] == http.get("/v1/engines/odd/rul").json()["reasons"] != []


def test_the_download_and_the_client_give_the_same_plan(http):
    found = plan(http, slots=2, review_every=5)
    with Client(str(http.base_url)) as client:
        assert client.plan(slots=2, review_every=5)["engines"] == found["engines"]
        assert client.plan(slots=2, review_every=5, limit=2)["engines"] == found["engines"][:2]
    text = http.get("/v1/plan.csv?slots=2&review_every=5").content.decode("utf-8-sig")
    inspection, *visits, unplanned = csv.DictReader(io.StringIO(text))
    assert [(row["visit_id"], int(row["due_in"]), row["silent"]) for row in visits] == [
        (one["visit_id"].replace("=", "'="), one["due_in"], "false") for one in found["engines"]
    ]
    assert (inspection["action"], inspection["rul"]) == ("inspect", "")
    assert "abnormal since" in inspection["note"]
    assert (unplanned["due_in"], unplanned["reason"], unplanned["status"]) == ("", *["unknown"] * 2)


@pytest.mark.parametrize(
    "query",
    [
        *("failure_cost=0.5", "failure_cost=nan", "review_every=0", "lead=125", "slots=-1"),
        *("lead=-1", "lead=1.5", "lead=soon", "review_every=99999w", "first_review=Monday"),
        "review_every=7d",  # these engines have no times
    ],
)
def test_bad_terms_are_named(http, query):
    assert query.split("=")[0] in problem(http.get(f"/v1/plan?{query}"), 422)


def test_following_the_served_plan_is_what_the_backtest_measures(http, model, manifest):
    fleet, values, age = "/fleets/followed/v1", life(manifest, 5, 163), 0
    while not any(one["due_in"] == 0 for one in http.get(f"{fleet}/plan?lead=8").json()["engines"]):
        cycles, age = range(age + 1, age + 11), age + 10
        http.post(f"{fleet}/readings", json={"readings": rows(manifest, "a", values, cycles)})
    lives = Labelled.ending_with(np.arange(1, 164), values, np.array([163]))
    found = backtest(manifest, lives, lives.scored_by(model), Terms.of(manifest.cap, lead=8))
    assert found.plan.cost_per_cycle == 1 / (age + 8)


def test_dates_follow_each_engines_own_pace(http, manifest):
    fleet, values = "/fleets/dated/v1", life(manifest, 3, 320)[:270]
    today = datetime.now(UTC).replace(microsecond=0)
    paces = {"daily": timedelta(days=1), "twice daily": timedelta(hours=12)}
    for name, pace in paces.items():
        sent = [
            row | {"time": (today - pace * (270 - row["cycle"])).isoformat()}
            for row in rows(manifest, name, values)
        ]
        http.post(f"{fleet}/readings", json={"readings": sent}).raise_for_status()
    found = http.get(f"{fleet}/plan?lead=3").json()["engines"]
    assert ids(found) == list(paces)
    for one, pace in zip(found, paces.values(), strict=True):
        due_at = datetime.fromisoformat(one["due_at"])
        assert due_at == today + one["due_in"] * pace > today
        assert datetime.fromisoformat(one["visit_at"]) == due_at + 3 * pace

    asked = {"review_every": "1w", "lead": "2d", "first_review": f"{today:%Y-%m-%d}"}
    dated = http.get(f"{fleet}/plan", params=asked).json()
    assert ids(dated["engines"]) == ["twice daily", "daily"] and dated["review_every"] == "7d"
    assert dated["reviews"][0]["due_at"] == f"{today:%Y-%m-%d}T12:00:00Z"
    assert {one["visit_id"] for one in dated["engines"]} == {one["visit_id"] for one in found}
    assert found[0]["visit_id"] == "dated/daily/overhaul-1"
