"""What a user's bundle may have and the shipped one lacks: words, cautions and odd names."""

import csv
import io

import httpx
import pytest

from rulstream import Client
from tests.api.altered import service_with
from tests.api.calls import CSV, get, near, post, post_many, problem
from tests.commands import succeeds
from tests.lives import estimate, life
from tests.pumps import save

ODD_NAME = 'oil\r\ntemp, "aft"'
CAUTION = "Only 3 lives failed."


def with_words(manifest):
    manifest["settings"][0] |= {"name": "mode", "levels": ["eco", "2", "full, wet", "1"]}
    manifest["settings"][1] |= {"name": "bypass", "levels": ["false", "true"]}
    manifest["sensors"][1] |= {"name": ODD_NAME, "aliases": []}
    manifest["measured"]["cautions"] = [CAUTION]
    manifest["watch"] = None  # it was fitted on all the conditions
    manifest["conditions"] = [max(manifest["conditions"], key=lambda one: one["share"])]
    condition = manifest["conditions"][0]
    condition["centre"][:2], condition["low"][:2], condition["high"][:2] = (
        [0.2, 0],
        [-1, -1],
        [3, 1],
    )


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with service_with(with_words, tmp_path_factory.mktemp("own")) as server:
        yield server


@pytest.fixture(scope="module")
def http(own):
    with httpx.Client(base_url=own.url, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def example(http):
    operation = http.get("/openapi.json").json()["paths"]["/v1/engines/{engine_id}/readings"]
    return operation["post"]["requestBody"]["content"]["application/json"]["example"]


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ([" ECO", "False"], ["eco", "false"]),
        (["full, wet", True], ["full, wet", "true"]),
        ([1, False], ["1", "false"]),
        ([2.0, "true"], ["2", "true"]),
        (["turbo", "true"], [None, "true"]),
        ([0, "true"], [None, "true"]),
    ],
)
def test_a_word_is_sent_as_text_and_comes_back_so(http, example, engine, sent, kept):
    listed = [*sent, example["settings"][2]]
    named = dict(zip(["Mode", "bypass", "op3"], listed, strict=True))
    post(http, engine, example | {"settings": listed}).raise_for_status()
    post_many(http, [example | {"engine_id": engine, "cycle": 2, "settings": named}])
    assert [one["settings"][:2] for one in get(http, engine, "history")["readings"]] == [kept] * 2


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (["eco", 1, 100], "bypass should be a word"),
        ([True, "true", 100], "mode should be a word"),
        ([["eco"], "true", 100], "mode should be a word"),
        (["eco", "true", "100"], "setting_3 should be a finite number"),
        (["eco", "true", True], "setting_3 should be a finite number"),
    ],
)
def test_a_number_is_never_taken_for_a_word_s_place(http, example, engine, settings, named):
    assert named in problem(post(http, engine, example | {"settings": settings}), 422)


def test_the_examples_have_words_and_work(http, example):
    assert example["settings"][:2] == ["eco", "false"]
    operation = http.get("/openapi.json").json()["paths"]["/v1/readings"]["post"]
    bodies = operation["requestBody"]["content"]
    assert post_many(http, bodies["application/json"]["example"]["readings"])["accepted"] == 2
    table = {"content": bodies["text/csv"]["example"], "headers": {"content-type": "text/csv"}}
    assert http.post("/v1/readings", **table).json()["duplicates"] == 2


def test_words_go_through_the_client_replay_and_export(own, example, engine, tmp_path):
    modes = ["eco", "full, wet", "turbo", "1"]
    with Client(own.url) as client:
        names, table = client.manifest().column_names, []
        for cycle, mode in enumerate(modes, 1):
            settings = [mode, "true", example["settings"][2]]
            sent = client.send(engine, cycle, settings=settings, sensors=example["sensors"])
            values = dict(zip(names, settings + example["sensors"], strict=True))
            table += [{"id": one, "cycle": cycle, **values} for one in (engine, f"{engine}-b")]
        said = succeeds("replay", save(tmp_path / "in.csv", table), "--url", own.url).stdout
        assert "4 readings stored, 4 already there" in said
        assert estimate(client.rul(f"{engine}-b")) == near(estimate(sent))
    exported = csv.DictReader(io.StringIO(succeeds("export", "--url", own.url).stdout))
    found = [row["mode"] for row in exported if row["engine_id"] == f"{engine}-b"]
    assert found == ["eco", "full, wet", "", "1"]


def test_cautions_are_served_and_logged(own, http, service):
    assert http.get("/v1/model").json()["cautions"] == [CAUTION]
    (line,) = [line for line in own.log().splitlines() if CAUTION in line]
    assert '"level":"warning"' in line
    assert httpx.get(f"{service.url}/v1/model", trust_env=False).json()["cautions"] == []


def test_a_name_with_a_line_break_does_not_break_the_download(http, example, engine):
    first, _, *others = example["sensors"]
    post(http, engine, example | {"sensors": [first, None, *others]}).raise_for_status()
    reply = http.get("/v1/fleet.csv", params={"search": engine})
    (row,) = csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig")))
    assert row["engine_id"] == engine and 'oil temp, "aft"' in row["warnings"]


def with_dates(manifest):
    manifest |= {"cycle": {"name": "date"}, "time_step": 86_400, "time_origin": None}


def test_a_later_period_of_dates_never_overwrites_an_earlier_one(tmp_path, manifest):
    values = life(manifest, 1, 60)

    def table(engine, days):
        rows = [["engine_id", "date", *manifest.column_names]]
        rows += [[engine, f"{day:02}/03/2026", *values[day]] for day in days]
        return "\n".join(",".join(map(str, row)) for row in rows).encode()

    with service_with(with_dates, tmp_path) as service, Client(service.url) as client:
        options = {"date_format": "%d/%m/%Y", "timezone": "Europe/Berlin"}
        assert client.send_csv(table("a", range(1, 5)), **options)["accepted"] == 4
        before = client.history("a")
        later = table("a", range(5, 12)) + b"\n" + table("b", range(5, 12)).partition(b"\n")[2]
        for replace in (False, True):
            reply = client.send_csv(later, replace=replace, **options)
            rejected = [(one["index"], one["status"]) for one in reply["rejected"]]
            assert rejected == [(index, 409) for index in range(7)]
            assert client.history("a") == before and client.rul("b")["readings"] == 7
        reply = client.send_csv(table("a", range(1, 12)), **options)
        assert (reply["accepted"], reply["duplicates"]) == (7, 4)
        for bad in ({"date_format": "%d%d%"}, {"timezone": "../Mars"}, {"decimal": ";"}):
            sent = {"content": table("a", [1]), "headers": CSV, "params": options | bad}
            assert problem(httpx.post(f"{service.url}/v1/readings", trust_env=False, **sent), 422)
