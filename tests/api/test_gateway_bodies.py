"""Gateways' JSON, and tags that the model does not know, over HTTP."""

import codecs
import json

import httpx
import pytest

from tests.api.altered import service_with
from tests.api.calls import get, post, post_many, problem
from tests.lives import reading, rows
from tests.messages.plant import NOON, NOON_SECONDS


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    def daily(manifest):
        manifest["timing"] = {"step_seconds": 86_400}

    with (
        service_with(daily, tmp_path_factory.mktemp("timed")) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http,
    ):
        yield http


def stored(http, engine):
    return get(http, engine, "history")["readings"][0]["sensors"][1:3]


def test_a_large_message_is_stored_but_for_what_is_bad_or_unknown(plant):
    values = [
        {"id": f"Line.K-{n}.{tag}", "v": value, "q": good, "t": NOON_SECONDS * 1000}
        for n in range(400)
        for tag, value, good in [("s2", "642.5", True), ("s3", 0, False), ("rssi", -71, True)]
    ]
    values.append({"id": "Line.K-7.s4", "v": "hot", "t": NOON})
    reply = plant.post("/v1/readings", json={"values": values}).json()
    assert reply["accepted"] == 400 and "'Line.K-0.rssi'" in reply["notices"][0]
    assert [(one["index"], "'hot'" in one["detail"]) for one in reply["rejected"]] == [(0, True)]
    assert stored(plant, "K-7") == [642.5, None]


def test_the_query_says_what_a_shape_does_not(plant, engine):
    sent = [{"serial": engine, "when": "2026-06-01 14:00", "s2": 642.5}, {"serial": engine}]
    assert "?id=" in problem(plant.post("/v1/readings", json=sent), 422)
    query = {"id": "serial", "cycle": "when", "timezone": "Europe/Berlin"}
    body = codecs.BOM_UTF8 + json.dumps(sent).encode()
    reply = plant.post("/v1/readings", content=body, params=query).json()
    assert reply["predictions"][0]["time"] == NOON
    assert [(one["index"], one["detail"]) for one in reply["rejected"]] == [
        (1, "it holds no value")
    ]


def test_an_unknown_tag_costs_only_itself(plant, engine):
    sample = {"time": NOON, "sensors": {"s2": 642.5, "rssi": -71}}
    assert any("'rssi'" in one for one in post(plant, engine, sample).json()["warnings"])
    reply = post_many(plant, [sample | {"engine_id": engine + "b"}])
    assert not reply["rejected"] and "'rssi'" in reply["notices"][0]
    assert stored(plant, engine) == stored(plant, engine + "b") == [642.5, None]
    assert "rssi" in problem(post(plant, engine, {"time": NOON, "sensors": {"rssi": 1}}), 422)
    assert "by its time" in problem(post(plant, engine, sample | {"life": 1}), 422)


def test_counted_readings_may_be_flat_and_in_text(http, manifest, engine, values):
    (own,) = rows(manifest, engine, values[:1])
    named = dict(zip(manifest.column_names, own["settings"] + own["sensors"], strict=True))
    flat = {"machine": engine, "cycle": "1", **{name: str(one) for name, one in named.items()}}
    as_text = own | {"sensors": list(map(str, own["sensors"]))}
    reply = http.post("/v1/readings", json=[flat, own, as_text]).json()
    assert (reply["accepted"], reply["duplicates"], reply["rejected"]) == (1, 2, [])


def test_a_counted_reading_may_name_its_life(http, manifest, engine, values):
    assert post(http, engine, reading(manifest, values, 1) | {"life": 1}).status_code == 200
    assert "life" in problem(post(http, engine, reading(manifest, values, 2) | {"life": 0}), 422)
