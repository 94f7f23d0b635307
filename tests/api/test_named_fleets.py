"""Several fleets in one service."""

import httpx
import pytest

from rulstream import Client
from rulstream.errors import NotFound
from tests.api.calls import get, post, problem
from tests.commands import refusal
from tests.lives import reading
from tests.needs import ROOT
from tests.servers import running_service

PUMPS = ROOT / "tests" / "formats" / "1" / "pumps"
KEYS = ("--api-key", "writer", "--read-key", "reader", "--device", "cpu")


def client_of(url, key="writer"):
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"}, trust_env=False)


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def site(request, tmp_path_factory, redis_url):
    store = ["--redis", f"{redis_url}/12"] if request.param == "redis" else []
    models = ["--model", f"pumps={PUMPS}", "--model", "jets=", "--model", ""]
    with running_service(tmp_path_factory.mktemp("site"), *models, *store, *KEYS) as server:
        yield server


def test_each_fleet_has_its_own_model_engines_and_examples(site, engine):
    urls, served = [site.url + end for end in ("", "/fleets/jets", "/fleets/pumps/")], []
    for count, url in enumerate(urls, 1):
        with client_of(url) as http:
            schema = http.get("/openapi.json").json()
            assert site.url + schema.get("servers", [{"url": ""}])[0]["url"] == url.rstrip("/")
            body = schema["paths"]["/v1/engines/{engine_id}/readings"]["post"]["requestBody"]
            example = body["content"]["application/json"]["example"]
            for cycle in range(1, count + 1):
                sent = post(http, engine, example | {"cycle": cycle}).json()
            assert sent == get(http, engine) and sent["readings"] == count
            assert get(http, engine, horizon=1)["cycle"] == count
            served.append(sent["model"])
    assert served[0] == served[1] != served[2]
    with Client(urls[1], "writer") as jets, Client(urls[2], "reader") as pumps:
        jets.delete(engine)
        assert engine not in jets.engine_ids() and pumps.rul(engine)["readings"] == 3
        assert pumps.fleets() == ["", "jets", "pumps"]
    with client_of(site.url) as http:
        assert get(http, engine)["readings"] == 1
        counted = 'fleet="pumps",method="POST",route="/v1/engines/{engine_id}/readings"'
        assert f'rulstream_requests_total{{{counted},status="200"}} 3' in http.get("/metrics").text


def test_a_fleet_s_pages_are_open_and_its_data_is_not(site, manifest, values):
    with client_of(f"{site.url}/fleets/jets", "wrong") as http:
        for path in ("/", "/docs", "/static/page.js", "/healthz", "/readyz"):
            assert http.get(path).status_code == 200
        for path in ("/v1/fleets", "/metrics", "/v1/engines/a/rul", "/fleets/pumps/v1/model"):
            problem(http.get(path), 401)
        moved = http.get(f"{site.url}/fleets/jets", follow_redirects=True)
        assert moved.status_code == 200 and moved.url.path == "/fleets/jets/"
    for key, can_write in (("reader", False), ("writer", True)):
        with client_of(f"{site.url}/fleets/jets", key) as http:
            assert http.get("/v1/fleets").json()["can_write"] is can_write
            stored = post(http, "a", reading(manifest, values, 1))
            assert stored.status_code == (200 if can_write else 403)


def test_a_wrong_address_says_where_the_fleets_are(tmp_path):
    with running_service(tmp_path, env={"RULSTREAM_MODEL": f"jets=,pumps={PUMPS}"}) as service:
        for end, advice in (
            ("", "/fleets/jets, /fleets/pumps"),
            ("/fleets/fans", "no fleet 'fans'"),
        ):
            with Client(service.url + end) as client, pytest.raises(NotFound, match=advice):
                client.rul("a")
        with client_of(service.url) as http:
            page = http.get("/fleets/fans", headers={"accept": "text/html"}, follow_redirects=True)
            assert page.status_code == 404 and page.headers["content-type"].startswith("text/html")
            for path in ("/", "/readyz", "/metrics", "/v1/fleets", "/openapi.json"):
                assert http.get(path).status_code == 200


@pytest.mark.parametrize(
    ("models", "said"),
    [
        ([PUMPS, PUMPS], "NAME=DIR"),
        (["a=", "A="], "twice"),
        ([f"../a={PUMPS}"], "a fleet's name"),
        (["a=nowhere"], "does not exist"),
    ],
)
def test_a_second_model_never_silently_replaces_the_first(models, said):
    assert said in refusal("serve", *(f"--model={one}" for one in models))
