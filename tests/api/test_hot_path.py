"""The same bytes get the same replies from the hot routes as from FastAPI."""

import gzip
import random
import re

import orjson
import pytest

from tests.api.altered import service_after
from tests.lives import reading
from tests.raw_http import chunked, exchange, request_start, whole

KEYS = ("--api-key", "writer", "--read-key", "reader", "--model=", "--model=b=", "--device=cpu")
# Each service names the path that answered, so that the test can't compare one with itself.
ONLY_FASTAPI = "from rulstream.api import hot_request; hot_request.ROUTES.clear()"
MARKED = """
from rulstream.api import hot_request
answer = hot_request.HotRequest._answer
hot_request.HotRequest._answer = lambda *given: print("hot", flush=True) or answer(*given)
"""
ODD_IDS = ["%C3%BC%20x", "a%2Fb", "a%2fb%", "%FF", "a%0A", "%", "..", "x" * 129, "a;b", "ü", "a+b"]
ODD_BODIES = [b"", b"{", b"[]", b"\xff", b'{"cycle": 0}', b"\r\n\r\n" * 9, b" " * 70_000]
ODD_LINES = [
    ["expect: 100-continue"],
    ["Expect: something-else"],
    ["connection: close"],
    ["connection: keep-alive"],
    ["connection: Upgrade", "connection: HTTP2-Settings", "upgrade: h2c"],
    ["connection: upgrade, close", "upgrade: websocket"],
    ["content-type: text/plain"],
    ["content-encoding: br"],
    ["content-encoding: identity"],
    ["host: other"],
    ["content-length: 3"],
    ["x-long: " + "x" * 70_000],
    ["no colon"],
    ["accept: text/html", "range: bytes=0-5", "if-none-match: *"],
]
KEY_LINES = [["authorization: Bearer writer"]] * 12 + [
    [],
    ["authorization: Bearer reader"],
    ["Authorization: bearer  writer "],
    ["authorization: Bearer wrong"],
]
LAST = request_start("GET /healthz", "connection: close")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with (
        service_after(MARKED, tmp_path_factory.mktemp("hot"), *KEYS) as hot,
        service_after(MARKED + ONLY_FASTAPI, tmp_path_factory.mktemp("plain"), *KEYS) as plain,
    ):
        yield hot, plain


def any_request(rng, manifest, values):
    def seldom(odd, usual):
        return rng.choice(odd) if rng.random() < 0.15 else usual

    engine = seldom(ODD_IDS, f"E{rng.randrange(12)}")
    lines = rng.choice(KEY_LINES) + seldom(ODD_LINES, []) + seldom(ODD_LINES, [])
    sent = reading(manifest, values, rng.randint(1, 20))
    body = seldom(ODD_BODIES, orjson.dumps(sent | seldom([{"cycle": 1}], {})))
    path = seldom(["/fleets/b", "/fleets/b", "/fleets/c"], "") + f"/v1/engines/{engine}"
    target = f"POST {path}/readings"
    if rng.random() < 0.4:
        target, body = f"GET {path}/rul", seldom([body], b"")
    if seldom([True], False):
        body, lines = gzip.compress(body, mtime=0), [*lines, "content-encoding: gzip"]
    if rng.random() < 0.7:
        return whole(target, body, *lines, version=seldom(["1.0"], "1.1"))
    cut = rng.randint(0, len(body))
    trailers = seldom([b"authorization: Bearer writer\r\n", b"x: y\r\n" * 20_000, b"?\r\n"], b"")
    return chunked(target, [body[:cut], body[cut:]], *lines, trailers=trailers)


def timeless(replies):
    return [
        (
            status,
            [(name, "" if name == "date" else value) for name, value in headers],
            re.sub(rb'"updated_at":"[^"]+"', b"", body),
        )
        for status, headers, body in replies
    ]


def test_both_paths_give_the_same_status_headers_and_body(pair, manifest, values):
    rng, statuses = random.Random(12), set()
    for _ in range(300):
        requests = [any_request(rng, manifest, values) for _ in range(rng.randint(1, 4))]
        data = b"".join([*requests, LAST])
        cuts = [rng.randrange(len(data)) for _ in range(rng.choice([0, 0, 1, 3]))]
        hot, plain = (timeless(exchange(service, data, cuts)) for service in pair)
        assert hot == plain, [request[:400] for request in requests]
        for status, headers, _ in hot:
            statuses.add(status)
            secured = {("x-content-type-options", "nosniff"), ("cache-control", "no-cache")}
            assert status == 100 or secured <= set(headers)
    assert statuses == {100, 200, 400, 401, 403, 404, 409, 413, 415, 422}
    marks = [service.log().splitlines().count("hot") for service in pair]
    assert marks[0] > 300 and marks[1] == 0
    assert not any("Traceback" in service.log() for service in pair)
