"""Headers and trailers at their limits, and requests that are not well-formed HTTP."""

import orjson
import pytest

from tests.api.calls import get, post, problem
from tests.lives import reading
from tests.raw_http import chunked, connect, exchange, refusal, request_start, whole

LIMIT = 64 * 1024
CLOSE = "connection: close"


def request_of(size):
    return request_start(
        "GET /healthz",
        CLOSE,
        "x: " + "x" * (size - len(request_start("GET /healthz", CLOSE, "x: "))),
    )


@pytest.mark.parametrize(
    "before",
    [
        b"",
        request_start("GET /healthz"),
        whole("GET /healthz", b"x" * 9000),
        chunked("GET /healthz", [b"x"]),
    ],
    ids=["first", "after headers", "after a body", "after chunks"],
)
@pytest.mark.parametrize("from_the_end", [[], [1], [2], [3], [4, 3, 2, 1], [60_000, 30_000]])
def test_the_limit_on_headers_is_exact_however_they_arrive(service, before, from_the_end):
    for size, status in ((LIMIT, 200), (LIMIT + 1, 400)):
        data = before + request_of(size)
        answered = exchange(service, data, [len(data) - place for place in from_the_end])
        assert [one[0] for one in answered] == [200] * bool(before) + [status]
    assert "65,536" in refusal(answered[-1], 400)


def test_thousands_of_pipelined_requests_are_all_answered(service, engine):
    data = request_start(f"GET /v1/engines/{engine}/rul") * 2000 + request_start(
        "GET /healthz", CLOSE
    )
    assert [one[0] for one in exchange(service, data)] == [404] * 2000 + [200]


@pytest.mark.parametrize(
    "start",
    [
        b"GET /healthz HTTP/1.1\r\nx: ",
        b"GET /",
        b"",
        request_start("POST /v1/readings", "transfer-encoding: chunked") + b"1;",
        request_start("POST /v1/readings", "transfer-encoding: chunked") + b"0\r\nx: ",
        request_start("POST /v1/engines/a/readings", "transfer-encoding: chunked") + b"0\r\nx: ",
        request_start("POST /v1/readings", "transfer-encoding: chunked", "origin: null")
        + b"0\r\nx: ",
    ],
)
@pytest.mark.parametrize("filling", [b"xxxxxx", b"x: y\r\n", b"\r\n\r\n\r\n"])
def test_what_never_ends_is_cut_off(service, start, filling):
    with connect(service) as connection, pytest.raises(ConnectionError):
        connection.sendall(start + filling * 2**22)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"cycle,sensor_1\r\n", "not valid HTTP"),
        (b"GET /healthz HTTP/1.1\r\n\r\n", "Host"),
        (b"GET /v1/engines/a/rul HTTP/1.1\r\n\r\n", "Host"),
        (request_start("GET /v1/engines/a/rul", "Host: localhost"), "Host"),
        (b"GET /healthz HTTP/1.1\r\nhost: a@localhost\r\n\r\n", "Host"),
        (request_start("GET /healthz", version="2.0"), "HTTP/1.1"),
        (request_start("GET /healthz", *["x: y"] * 1000), "1,000 headers"),
        (request_start("GET /Kühler"), "URL"),
        (request_start("CONNECT localhost:80"), "proxy"),
        (
            request_start("POST /v1/readings", "transfer-encoding: gzip, chunked"),
            "Transfer-Encoding",
        ),
        (whole("POST /v1/readings", b"0\r\n\r\n", "transfer-encoding: chunked"), "Content-Length"),
        (
            request_start("POST /v1/readings", "transfer-encoding: chunked") + b"zz\r\n",
            "chunk size",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_gets_problem_details(service, data, named):
    (reply,) = exchange(service, data)
    assert named.lower() in refusal(reply, 400).lower()


def test_http_1_0_needs_no_host_and_gets_no_interim_reply(service, manifest, engine, values):
    body = orjson.dumps(reading(manifest, values, 1))
    for query in ("", "?replace=false"):
        target = f"POST /v1/engines/{engine}/readings{query}"
        data = whole(target, body, "expect: 100-continue", version="1.0")
        data = data.replace(b"host: localhost\r\n", b"")
        assert [one[0] for one in exchange(service, data, [len(data) - len(body)])] == [200]


@pytest.mark.parametrize("query", ["", "?replace=false"])
def test_a_stray_byte_does_not_cost_the_request_before_it_its_reply(
    service, http, manifest, engine, values, query
):
    body = orjson.dumps(reading(manifest, values, 1))
    stored, stray = exchange(
        service, whole(f"POST /v1/engines/{engine}/readings{query}", body) + b"}"
    )
    assert stored[0] == 200 and orjson.loads(stored[2]) == get(http, engine)
    assert refusal(stray, 400)


def test_a_request_that_ends_badly_changes_nothing(service, http, manifest, engine, values):
    path, body = f"/v1/engines/{engine}", reading(manifest, values, 1)
    broken = chunked(f"POST {path}/readings", [orjson.dumps(body)], trailers=b"?\r\n")
    assert refusal(*exchange(service, broken), 400)
    problem(http.get(f"{path}/rul"), 404)
    post(http, engine, body).raise_for_status()
    assert refusal(*exchange(service, chunked(f"DELETE {path}", [], trailers=b"?\r\n")), 400)
    assert get(http, engine)["readings"] == 1


def test_a_trailer_is_not_taken_for_a_header(service):
    data = chunked("GET /v1/fleet", [b"x"], CLOSE, trailers=b"origin: null\r\n")
    assert [one[0] for one in exchange(service, data)] == [200]
