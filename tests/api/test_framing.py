"""However a client frames its requests, the hot routes answer alike and in order."""

import socket
from http.client import parse_headers

import orjson
import pytest

from tests.api.calls import get, near
from tests.lives import estimate, expected, reading, rows
from tests.raw_http import connect, request_start, whole


@pytest.fixture
def wire(service):
    with connect(service) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection.makefile("rwb") as file:
            yield file


def send(wire, *parts):
    for part in parts:
        wire.write(part)
        wire.flush()


def receive(wire):
    status, headers = int(wire.readline().split()[1]), parse_headers(wire)
    if status == 100:
        return receive(wire)
    assert headers["date"] and "json" in headers["content-type"]
    return status, orjson.loads(wire.read(int(headers["content-length"])))


def in_chunks(target, body):
    chunks = [body[:9], body[9:], b""]
    framed = [b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks]
    return [request_start(target, "transfer-encoding: chunked"), *framed]


FRAMINGS = {
    "whole": lambda target, body: [whole(target, body)],
    "byte by byte": lambda target, body: [bytes([byte]) for byte in whole(target, body)],
    "in chunks": in_chunks,
    "with Expect": lambda target, body: [whole(target, body, "expect: 100-continue")],
    "with a query": lambda target, body: [whole(f"{target}?replace=false", body)],
    # As Java's HttpClient does by default.
    "offering HTTP/2": lambda target, body: [
        whole(target, body, "connection: Upgrade, HTTP2-Settings", "upgrade: h2c")
    ],
    "offering it in two lines": lambda target, body: [
        whole(target, body, "connection: Upgrade", "connection: HTTP2-Settings", "upgrade: h2c")
    ],
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_each_framing_is_answered_alike(wire, http, model, engine, values, framing):
    target = f"POST /v1/engines/{engine}%20%C3%BC/readings"
    for cycle in (1, 2):
        send(wire, *FRAMINGS[framing](target, orjson.dumps(reading(model.manifest, values, cycle))))
        status, prediction = receive(wire)
        assert status == 200 and prediction == get(http, f"{engine} ü")
        assert estimate(prediction) == near(expected(model, values[:cycle]))
        send(wire, *FRAMINGS[framing](target, b'{"cycle": "three"}'))
        status, problem = receive(wire)
        assert status == 422 and "cycle" in problem["detail"]


@pytest.mark.parametrize("query", ["", "?replace=false"])
def test_a_client_that_waits_for_leave_to_send_gets_it(wire, manifest, engine, values, query):
    body = orjson.dumps(reading(manifest, values, 1))
    request = whole(f"POST /v1/engines/{engine}/readings{query}", body, "expect: 100-continue")
    send(wire, request.removesuffix(body))
    assert wire.readline() + wire.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
    send(wire, body)
    assert receive(wire)[0] == 200


def test_pipelined_requests_take_effect_and_are_answered_in_order(wire, manifest, engine, values):
    path = f"/v1/engines/{engine}"
    requests = [request_start(f"GET {path}/rul")]
    for cycle in range(1, 6):
        requests += [
            whole(f"POST {path}/readings", orjson.dumps(reading(manifest, values, cycle))),
            whole(f"POST {path}/readings", b"{}"),
            request_start(f"GET {path}/rul"),
        ]
    send(wire, b"".join(requests))
    assert receive(wire)[0] == 404
    for cycle in range(1, 6):
        (_, stored), (refused, _), (_, read) = (receive(wire) for _ in range(3))
        assert (stored["cycle"], refused, read["cycle"]) == (cycle, 422, cycle)


@pytest.mark.parametrize("offer", ["h2c", "websocket"])
def test_an_offer_of_another_protocol_costs_no_route_its_body(
    wire, manifest, engine, values, offer
):
    body = orjson.dumps({"readings": rows(manifest, engine, values)})
    send(wire, 2 * whole("POST /v1/readings", body, "connection: Upgrade", f"upgrade: {offer}"))
    assert receive(wire)[1]["accepted"] == receive(wire)[1]["duplicates"] == len(values)


@pytest.mark.parametrize(("version", "lines"), [("1.0", []), ("1.1", ["connection: close"])])
def test_a_connection_for_one_request_is_closed(wire, manifest, engine, values, version, lines):
    body = orjson.dumps(reading(manifest, values, 1))
    send(wire, whole(f"POST /v1/engines/{engine}/readings", body, *lines, version=version))
    assert receive(wire)[0] == 200
    assert wire.read() == b""


@pytest.mark.parametrize(("line", "status"), [("x: y", 413), ("origin: http://other.example", 403)])
def test_a_refusal_comes_before_the_body_ends_and_spares_the_connection(wire, engine, line, status):
    request = whole(f"POST /v1/engines/{engine}/readings", b" " * 200_000, line)
    send(wire, request[:100_000])
    assert receive(wire)[0] == status
    send(wire, request[100_000:], request_start(f"GET /v1/engines/{engine}/rul"))
    assert receive(wire)[0] == 404
