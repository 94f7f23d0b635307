"""What becomes of each kind of reading."""

import json
from urllib.parse import quote

import numpy as np
import pytest

from tests.api.calls import get, near, post, post_many, problem
from tests.lives import estimate, expected, life, reading, rows


def test_each_cycle_gets_its_prediction(either, model, manifest, engine, values):
    for cycle in (1, 2, 3):
        served = post(either, engine, reading(manifest, values, cycle)).json()
        assert estimate(served) == near(expected(model, values[:cycle]))
    assert get(either, engine) == served
    assert served.keys() == {
        *("engine_id", "cycle", "rul", "lower", "upper", "capped", "status", "readings"),
        *("warnings", "model", "updated_at", "time"),
        *("life", "anomaly", "reasons", "standing_since", "in_hand"),
    }
    assert (served["status"], served["capped"], served["warnings"]) == ("healthy", True, [])
    assert (served["engine_id"], served["readings"], served["model"]) == (engine, 3, manifest.id)


def test_an_engine_wears_through_every_status(http, manifest, engine, values):
    statuses = []
    for first in range(1, 201, 5):
        sent = rows(manifest, engine, values, range(first, first + 5))
        (served,) = post_many(http, sent)["predictions"]
        assert 0 <= served["lower"] <= served["rul"] <= served["upper"] <= manifest.cap
        statuses.append(served["status"])
    assert list(dict.fromkeys(statuses)) == ["healthy", "warning", "critical"]
    assert served["rul"] < 20 and not served["capped"]


def test_a_late_reading_answers_with_the_current_prediction(either, model, engine, values):
    post_many(either, rows(model.manifest, engine, values, [150, 152, 153]))
    served = post(either, engine, reading(model.manifest, values, 151)).json()
    assert (served["cycle"], served["readings"]) == (153, 4)
    assert estimate(served) == near(expected(model, values, range(150, 154)))


def test_a_retry_changes_nothing(either, manifest, engine, values):
    (before,) = post_many(either, rows(manifest, engine, values[:5]))["predictions"]
    for cycle in (5, 2):
        assert post(either, engine, reading(manifest, values, cycle)).json() == before


def test_the_latest_cycle_is_a_retry_only_with_the_same_values(either, manifest, engine, values):
    (before,) = post_many(either, rows(manifest, engine, values[:5]))["predictions"]
    other = reading(manifest, values, 5)
    other["sensors"][20] += 0.001
    assert "cycle 5" in problem(post(either, engine, other), 409)
    assert get(either, engine) == before
    assert post(either, engine, other, replace=True).json()["readings"] == 5
    assert "cycle 5" in problem(post(either, engine, reading(manifest, values, 5)), 409)


def test_other_values_for_a_stored_cycle_need_replace(either, model, manifest, engine, values):
    (before,) = post_many(either, rows(manifest, engine, values[:150]))["predictions"]
    corrected = values[:150].copy()
    corrected[148] = values[199]
    detail = problem(post(either, engine, reading(manifest, corrected, 149)), 409)
    assert all(words in detail for words in ("cycle 149", "overhaul", "?replace=true"))
    assert get(either, engine) == before
    served = post(either, engine, reading(manifest, corrected, 149), replace=True).json()
    assert estimate(served) == near(expected(model, corrected))
    assert served["readings"] == 150 and served["rul"] != before["rul"]


def test_history_shows_the_window_of_a_long_life(either, model, manifest, engine):
    length = manifest.window + 10
    values = life(manifest, 2, length + 1)
    post_many(either, rows(manifest, engine, values[:length]))
    served = post(either, engine, reading(manifest, values, length + 1)).json()
    assert served["readings"] == length + 1
    assert estimate(served) == near(expected(model, values))
    history = get(either, engine, "history")["readings"]
    assert [one["cycle"] for one in history] == list(range(12, length + 2))
    assert post(either, engine, reading(manifest, values, 3)).json() == served


@pytest.mark.parametrize(("value", "cause"), [(None, "missing"), (-9999.0, "stands for no value")])
def test_an_unusable_sensor_is_stored_ignored_and_named(http, model, engine, values, value, cause):
    manifest = model.manifest
    body = reading(manifest, values, 150)
    body["sensors"][3] = value
    served = post(http, engine, body).json()
    (warning,) = served["warnings"]
    assert manifest.sensors[3].name in warning and cause in warning
    blanked = values.copy()
    blanked[:, 3 + len(manifest.settings)] = np.nan
    assert estimate(served) == near(expected(model, blanked, [150]))
    assert get(http, engine, "history")["readings"][0]["sensors"][3] == value
    assert post(http, engine, body).json() == served


def test_only_a_reading_of_other_equipment_is_refused(http, manifest, engine, values):
    body = reading(manifest, values, 1)
    backwards = body | {"sensors": body["sensors"][::-1]}
    assert "units and order" in problem(post(http, engine, backwards), 422)
    served = post(http, engine, body | {"sensors": [None] * len(manifest.sensors)}).json()
    assert (served["status"], served["lower"], served["upper"]) == ("unknown", 0, manifest.cap)
    assert len(served["warnings"]) == len(manifest.sensors) + 1


def test_a_lifetime_counter_makes_the_age_unknown(http, manifest, engine, values):
    served = [
        post(http, f"{engine}-{cycle}", reading(manifest, values, 1) | {"cycle": cycle}).json()
        for cycle in (25_000, 2_000_000_000)
    ]
    assert all("age is unknown" in one["warnings"][0] for one in served)
    assert estimate(served[0]) == near(estimate(served[1]))


def test_values_may_be_named_in_any_order_and_spelling(http, model, manifest, engine, values):
    body = reading(manifest, values, 150)
    for group in ("settings", "sensors"):
        names = [[one.name, *one.aliases][-1].upper() for one in getattr(manifest, group)]
        body[group] = dict(reversed(list(zip(names, body[group], strict=True))))
    served = post(http, engine, body | {"cycle": 150.0}).json()
    assert estimate(served) == near(expected(model, values, [150]))


@pytest.mark.parametrize("order", [list, sorted])
def test_values_may_have_the_model_s_own_names(http, model, manifest, engine, values, order):
    body = reading(manifest, values, 150)
    names = [one.name for one in manifest.sensors]
    body["sensors"] = dict(order(zip(names, body["sensors"], strict=True)))
    assert estimate(post(http, engine, body).json()) == near(expected(model, values, [150]))


@pytest.mark.parametrize("spelling", ["s{}", "Sensor {:02}", "sensor_measurement_{} (unit)"])
def test_json_takes_the_names_that_a_table_does(http, manifest, engine, values, spelling):
    body = reading(manifest, values, 1)
    listed = post(http, engine, body).json()
    body["sensors"] = {spelling.format(n): value for n, value in enumerate(body["sensors"], 1)}
    assert post(http, engine, body).json() == listed
    body["sensors"]["sensor_2"] = 1.0
    assert "sensor_2 is given twice" in problem(post(http, engine, body), 422)


def spoil(field, value, place=None):
    def change(body):
        if place is None:
            body[field] = value
        else:
            body[field][place] = value

    return change


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (spoil("sensors", float("nan"), 4), "sensors[4]"),
        (spoil("sensors", float("inf"), 4), "sensors[4]"),
        (spoil("sensors", 1e39, 4), "sensors[4]"),
        (spoil("sensors", True, 4), "sensors[4]"),
        (spoil("sensors", "hot", 0), "sensors[0]"),
        (spoil("sensors", [1.0] * 20), "sensors"),
        (spoil("sensors", [1.0] * 22), "sensors"),
        (spoil("sensors", {"nonsense": 1}), "nonsense"),
        (spoil("sensors", 3), "sensors: should be a list"),
        (lambda body: body["sensors"].reverse(), "units and order"),
        (spoil("settings", "hot", 1), "settings[1]"),
        (spoil("settings", [35_000, 0.84, 100]), "operating condition"),
        (spoil("cycle", 0), "cycle"),
        (spoil("cycle", 1.5), "cycle"),
        (spoil("cycle", True), "cycle"),
        (spoil("cycle", 10**30), "cycle"),
        (spoil("cylce", 1), "cylce"),
        (lambda body: body.pop("settings"), "settings"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(http, manifest, engine, values, change, named):
    body = reading(manifest, values, 1)
    change(body)
    reply = http.post(f"/v1/engines/{engine}/readings", content=json.dumps(body))
    assert named in problem(reply, 422)
    good = rows(manifest, engine + "-good", values[:1])
    mixed = json.dumps({"readings": [{"engine_id": engine, **body}, *good]})
    reply = http.post("/v1/readings", content=mixed).json()
    assert reply["accepted"] == 1
    assert [(one["index"], named in one["detail"]) for one in reply["rejected"]] == [(0, True)]
    problem(http.get(f"/v1/engines/{engine}/rul"), 404)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b"[" * 5000, b'{"cycle": 1e999}'])
@pytest.mark.parametrize(
    "path", ["/v1/engines/a/readings", "/v1/engines/a/overhaul", "/v1/readings"]
)
def test_a_body_that_is_not_ours_gets_422(http, path, body):
    assert problem(http.post(path, content=body), 422)


@pytest.mark.parametrize("name", ["007", "Pump 7", "Kühler-2", "a?b#c%20", ".x", "{1}", "x" * 128])
def test_an_id_is_text_as_people_write_it(either, manifest, values, name):
    path = quote(name, safe="")
    assert post(either, path, reading(manifest, values, 1)).json()["engine_id"] == name
    assert get(either, path, "history")["engine_id"] == name


@pytest.mark.parametrize("path", ["x" * 129, "a%2Fb", "a%0Ab", "a%0A", "%2E%2E%2E", "%FF"])
def test_a_bad_id_is_refused(http, manifest, values, path):
    assert "engine_id" in problem(post(http, path, reading(manifest, values, 1)), 422)
    assert "engine_id" in problem(http.get(f"/v1/engines/{path}/history"), 422)


def test_failure_probability_rises_with_the_horizon(http, manifest, engine, values):
    (served,) = post_many(http, rows(manifest, engine, values[:160]))["predictions"]
    horizons = [1, round(served["lower"]), round(served["upper"]), manifest.cap]
    chances = [get(http, engine, horizon=n)["failure_probability"] for n in horizons]
    assert chances == pytest.approx([0, 0.05, 0.95, 1], abs=0.05)
    for horizon in (0, manifest.cap + 1, "soon"):
        reply = http.get(f"/v1/engines/{engine}/rul", params={"horizon": horizon})
        assert "horizon" in problem(reply, 422)
