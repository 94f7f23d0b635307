"""Overhauls, history and deletion."""

import numpy as np

from tests.api.calls import get, near, overhaul, post, post_many, problem
from tests.lives import estimate, expected, life, reading, rows


def test_an_overhaul_starts_a_new_life_and_keeps_the_old(either, model, manifest, engine, values):
    post_many(either, rows(manifest, engine, values))
    before = get(either, engine, "history")
    closed = {"engine_id": engine, "life": 1, "cycle": 200, "time": None, "failed": True}
    first, retried = (overhaul(either, engine, failed=True).json() for _ in range(2))
    assert first == retried == closed | {"id": first["id"], "notices": []}
    assert "overhaul" in problem(either.get(f"/v1/engines/{engine}/rul"), 404)
    assert get(either, engine, "history", life=1) == before | {"failed": True, "ended_cycle": 200}

    fresh = life(manifest, 2)
    served = post(either, engine, reading(manifest, fresh, 1)).json()
    assert (served["readings"], estimate(served)) == (1, near(expected(model, fresh[:1])))
    assert get(either, engine, "history")["life"] == 2


def test_retries_from_the_old_life_never_touch_the_new(either, manifest, engine, values):
    post_many(either, rows(manifest, engine, values))
    overhaul(either, engine, failed=False, cycle=200).raise_for_status()
    for cycle in (200, 1):
        assert (
            "closed" in post(either, engine, reading(manifest, values, cycle)).json()["warnings"][0]
        )
    assert get(either, engine, "history")["readings"] == []

    (fresh,) = post_many(either, rows(manifest, engine, life(manifest, 2)[:3]))["predictions"]
    assert post_many(either, rows(manifest, engine, values))["duplicates"] == 200
    assert post(either, engine, reading(manifest, values, 200)).json() == fresh
    assert overhaul(either, engine, failed=False, cycle=200).json()["life"] == 1
    assert get(either, engine) == fresh


def test_an_overhaul_that_contradicts_the_record_is_refused(http, manifest, engine, values):
    problem(overhaul(http, engine, failed=True), 404)
    post_many(http, rows(manifest, engine, values[:5]))
    assert "failed" in problem(overhaul(http, engine), 422)
    assert "cycle 5" in problem(overhaul(http, engine, failed=True, cycle=60_000), 409)
    overhaul(http, engine, failed=True).raise_for_status()
    assert "already closed" in problem(overhaul(http, engine, failed=False), 409)


def test_history_holds_what_was_sent(either, manifest, engine, values):
    post_many(either, rows(manifest, engine, values))
    history = get(either, engine, "history")["readings"]
    stored = np.array([one["settings"] + one["sensors"] for one in history], np.float32)
    assert np.array_equal(stored, values)
    assert estimate(history[-1]) == estimate(get(either, engine))
    problem(either.get(f"/v1/engines/{engine}/history?life=2"), 404)


def test_a_deleted_engine_is_forgotten_with_its_lives(either, manifest, engine, values):
    post_many(either, rows(manifest, engine, values[:5]))
    overhaul(either, engine, failed=True).raise_for_status()
    assert [either.delete(f"/v1/engines/{engine}").status_code for _ in range(2)] == [204, 204]
    for what in ("rul", "history", "explanation"):
        problem(either.get(f"/v1/engines/{engine}/{what}"), 404)
    assert post_many(either, rows(manifest, engine, values[:5]))["accepted"] == 5
    assert get(either, engine, "history")["life"] == 1
