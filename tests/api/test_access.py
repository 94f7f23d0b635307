import httpx
import pytest

from tests.api.altered import service_after
from tests.api.calls import post, problem
from tests.lives import reading
from tests.servers import running_service

KEYS = {"RULSTREAM_API_KEY": "old-secret,new-secret", "RULSTREAM_READ_KEY": "read-secret"}
OPEN = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/static/index.html"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with (
        running_service(tmp_path_factory.mktemp("keyed"), env=KEYS) as server,
        httpx.Client(base_url=server.url, trust_env=False) as client,
    ):
        yield client
        assert "secret" not in server.log()


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def test_every_route_but_health_and_pages_needs_the_right_key(keyed):
    routes = [
        (method.upper(), path.format(engine_id="a", life=1, when=1, event_id=1))
        for path, operations in keyed.get("/openapi.json").json()["paths"].items()
        for method in operations
        if path not in OPEN
    ]
    assert ("GET", "/metrics") in routes
    for method, path in routes:
        for headers in ({}, bearer("wrong-secret"), {"authorization": "Basic new-secret"}):
            reply = keyed.request(method, path, headers=headers)
            assert problem(reply, 401) and reply.headers["www-authenticate"] == "Bearer"
        # There is no engine "a", and no request has a body.
        read = 404 if path.startswith("/v1/engines/a") else 200
        let_in = {"GET": read, "DELETE": 204 if path == "/v1/engines/a" else 404}.get(method, 422)
        for key in ("old-secret", "new-secret", "read-secret"):
            wanted = 403 if key == "read-secret" and method != "GET" else let_in
            assert keyed.request(method, path, headers=bearer(key)).status_code == wanted, path
    assert {keyed.get(path).status_code for path in OPEN} == {200}


def test_the_static_folder_is_all_that_it_serves(keyed):
    for path in ("/static/%2e%2e/settings.py", "/static/%2e%2e/v1/model", "/static/%00"):
        assert keyed.get(path).status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "origin": "http://127.0.0.1:1"},
        {"host": "rebound.example", "sec-fetch-site": "same-origin"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(http, manifest, engine, values, headers):
    path = f"/v1/engines/{engine}"
    body = reading(manifest, values, 1)
    problem(http.post(f"{path}/readings", json=body, headers=headers), 403)
    problem(http.get(f"{path}/rul"), 404)
    post(http, engine, body).raise_for_status()
    for reply in (http.get(f"{path}/rul", headers=headers), http.delete(path, headers=headers)):
        assert problem(reply, 403) and "access-control-allow-origin" not in reply.headers


def test_our_own_page_is_let_in(http, service):
    for headers in ({"origin": service.url}, {"sec-fetch-site": "same-origin"}):
        assert http.get("/v1/fleet", headers=headers).status_code == 200


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_a_reply_with_no_body_is_sent(http, connection):
    assert http.head("/static/page.js", headers={"connection": connection}).status_code == 200


def test_static_files_have_their_types_whatever_the_system_says(tmp_path):
    wanted = {"page.js": "text/javascript", "page.css": "text/css", "icon.svg": "image/svg+xml"}
    wanted["index.html"] = "text/html"
    registry = "import mimetypes\nfor end in 'js css svg html'.split():"
    with service_after(f"{registry} mimetypes.add_type('text/plain', '.' + end)", tmp_path) as own:
        for name, content_type in wanted.items():
            reply = httpx.get(f"{own.url}/static/{name}", trust_env=False)
            assert reply.headers["content-type"].split(";")[0] == content_type
