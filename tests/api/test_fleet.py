import csv
import io

import pytest

from rulstream import Client
from rulstream.model.bundle import STATUSES
from tests.api.calls import overhaul, post_many, problem
from tests.lives import life, rows


@pytest.fixture(scope="module")
def fleet(either, manifest):
    """Predictions by id, of engines at every age; those at the cap tie."""
    sent = []
    for n in range(90):
        age = 20 + 2 * n
        sent += rows(manifest, f"=Fleet,{n}", life(manifest, n, 200), range(age - 9, age + 1))
    found = {one["engine_id"]: one for one in post_many(either, sent)["predictions"]}
    overhaul(either, "=Fleet,89", failed=True).raise_for_status()
    del found["=Fleet,89"]
    return found


def pages(http, path, field, **query):
    found, cursor = [], {}
    while True:
        page = http.get(path, params=query | cursor).raise_for_status().json()
        found += page[field]
        if not page["next"]:
            return found
        cursor = {"cursor": page["next"]}


@pytest.mark.parametrize("status", [None, "healthy", "warning", "critical"])
def test_pages_hold_each_engine_once_lowest_first(either, fleet, status):
    query = {"limit": 7, "search": "=fLEET", "in_shop": False} | (
        {"status": status} if status else {}
    )
    listed = pages(either, "/v1/engines", "engines", **query)
    wanted = [one for one in fleet.values() if status in (None, one["status"])]
    assert wanted and [one["rul"] for one in listed] == sorted(one["rul"] for one in wanted)
    assert {one["engine_id"]: one for one in listed} == {one["engine_id"]: one for one in wanted}


def test_the_summary_counts_what_the_list_holds(either, fleet):
    listed = pages(either, "/v1/engines", "engines", limit=1000, in_shop=False)
    summary = either.get("/v1/fleet").json()
    assert summary["engines"] - summary.get("in_shop", 0) == len(listed)
    assert summary["counts"] == {
        status: sum(one["status"] == status for one in listed) for status in summary["counts"]
    }
    assert {*fleet, "=Fleet,89"} <= set(pages(either, "/v1/engine-ids", "engine_ids"))


def test_the_download_is_ranked_and_safe_in_a_spreadsheet(either, fleet):
    reply = either.get("/v1/fleet.csv", params={"search": "=fleet", "in_shop": False})
    table = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert [float(row["rul"]) for row in table] == sorted(one["rul"] for one in fleet.values())
    assert {row["engine_id"] for row in table} == {f"'{one}" for one in fleet}
    assert len(either.get("/v1/fleet.csv?search=nobody").text.splitlines()) == 1


@pytest.mark.parametrize("query", ["status=ill", "limit=0", "limit=1001", "cursor=x", "cursor=1-f"])
def test_a_bad_query_is_named(either, query):
    assert query.split("=")[0] in problem(either.get(f"/v1/engines?{query}"), 422)


def test_every_status_filters_the_list_the_download_and_the_client_alike(either, fleet):
    paths = either.get("/openapi.json").json()["paths"]
    for path in ("/v1/engines", "/v1/fleet.csv"):
        (status,) = [one for one in paths[path]["get"]["parameters"] if one["name"] == "status"]
        assert status["schema"]["anyOf"][0]["enum"] == list(STATUSES)
    with Client(str(either.base_url)) as client:
        for status in STATUSES:
            wanted = {name for name, one in fleet.items() if one["status"] == status}
            listed = client.engines(status=status, search="=fleet")
            assert {one["engine_id"] for one in listed} == wanted
            reply = either.get("/v1/fleet.csv", params={"status": status, "search": "=fleet"})
            table = csv.DictReader(
                io.StringIO(reply.raise_for_status().content.decode("utf-8-sig"))
            )
            assert {row["engine_id"][1:] for row in table} == wanted


def downloaded(http, **query):
    reply = http.get("/v1/fleet.csv", params=query).raise_for_status()
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


@pytest.mark.parametrize("search", ["", "=fleet"])
def test_the_most_urgent_come_first_and_those_in_the_shop_last(either, fleet, search):
    query = {"order": "urgency", "search": search}
    listed = pages(either, "/v1/engines", "engines", limit=37, **query)
    assert either.get("/v1/engines", params=query).json()["total"] == len(listed)
    urgency = [STATUSES.index(one["status"]) if one["readings"] else -1 for one in listed]
    places = [(-urgent, one["rul"]) for urgent, one in zip(urgency, listed, strict=True)]
    assert places == sorted(places) and len(set(urgency)) >= 4
    assert {*fleet, "=Fleet,89"} <= {one["engine_id"] for one in listed}
    statuses = [one["status"] if one["readings"] else "" for one in listed]
    assert [row["status"] for row in downloaded(either, **query)] == statuses
    (row,) = downloaded(either, search="=fleet", in_shop=True)
    assert (row["engine_id"], row["rul"], row["in_shop"]) == ("'=Fleet,89", "", "true")


def test_search_ignores_any_case_and_puts_an_exact_id_first(either, manifest, engine, values):
    ages = {"Öl": 5, "öl-2": 190, "O\u0308l-3": 170, "Ol": 195}
    for name, age in ages.items():
        post_many(either, rows(manifest, engine + name, values, range(age - 4, age + 1)))
    query, wanted = {"search": f"{engine}öL".lower()}, [engine + name for name in list(ages)[:3]]
    listed = pages(either, "/v1/engines", "engines", limit=1, **query)
    assert [one["engine_id"] for one in listed] == wanted
    assert [row["engine_id"] for row in downloaded(either, **query)] == wanted
    assert either.get("/v1/engines", params=query | {"limit": 1}).json()["total"] == 3


def test_silent_engines_have_a_filter_and_a_column(service, http, manifest, engine, values):
    quiet, shop, heard = (rows(manifest, f"{engine}{n}", values[:1])[0] for n in range(3))
    long_ago = {"time": "2020-01-01T00:00:00Z"}
    post_many(http, [quiet | long_ago, shop | long_ago, heard])
    overhaul(http, shop["engine_id"], failed=False).raise_for_status()
    silent = {row["engine_id"][-1]: row["silent"] for row in downloaded(http, search=engine)}
    assert silent == {"0": "true", "1": "false", "2": "false"}
    with Client(service.url) as client:
        for wanted, sent in ((True, quiet), (False, heard)):
            (listed,) = client.engines(silent=wanted, search=engine)
            assert listed["engine_id"] == sent["engine_id"]
