"""Clients that fall silent are cut off, and meanwhile cost the others nothing."""

import socket
import sys
from contextlib import ExitStack, suppress

import pytest

from tests.api.altered import service_after
from tests.raw_http import connect, exchange, refusal, replies, request_start, whole
from tests.servers import wait_until

IMPATIENT = """
from rulstream.api import connection as limits, connection_limits
limits.HEADER_SECONDS = limits.BODY_SECONDS = limits.IDLE_SECONDS = limits.REPLY_SECONDS = 0.5
connection_limits.SWEEP_SECONDS = 0.05
"""
FEW_FILES = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))"
KEY = "authorization: Bearer secret"
TARGETS = [
    *("POST /v1/engines/a/readings", "POST /v1/engines/a/overhaul", "POST /v1/readings"),
    *("GET /v1/engines/a/rul", "GET /v1/fleet", "DELETE /v1/engines/a"),
]


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with service_after(IMPATIENT, tmp_path_factory.mktemp("slow"), "--api-key", "secret") as server:
        yield server
        assert "Traceback" not in server.log()


def test_every_kind_of_silence_ends_with_a_reply_that_fits(impatient):
    statuses = {
        b"": [],
        b"GET /healthz HTTP/1.1\r\nhost: loc": [408],
        request_start("GET /healthz"): [200],
        request_start("GET /healthz") + b"G": [200, 408],
        whole("POST /nowhere", b" " * 10, KEY)[:-5]: [404],
    }
    for target in TARGETS:
        statuses[whole(target, b" " * 10, KEY)[:-5]] = [503]
        statuses[whole(target, b" " * 10, KEY)[:-10]] = [503]
        statuses[request_start(target, "transfer-encoding: chunked", KEY) + b"0\r\nx: "] = [503]
        statuses[whole(target, b" " * 10)[:-5]] = [401]
    with ExitStack() as stack:
        connections = {}
        for sent in statuses:
            connections[sent] = stack.enter_context(connect(impatient))
            connections[sent].sendall(sent)
        answered = {sent: list(replies(one)) for sent, one in connections.items()}
    assert {sent: [one[0] for one in answered[sent]] for sent in statuses} == statuses
    assert "headers took" in refusal(answered[request_start("GET /healthz") + b"G"][1], 408)


def hangs_up_on(connection, more):
    try:
        connection.send(more)
    except BlockingIOError:
        pass
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (b"GET /healthz HTTP/1.1\r\nx: ", b"x"),
        (request_start("POST /v1/readings", "content-length: 1000000"), b" "),
        (request_start("GET /static/vendor/swagger-ui/swagger-ui-bundle.js") * 50, b"\r\n"),
    ],
    ids=["headers", "a refused body", "replies that are never read"],
)
def test_a_drip_does_not_keep_a_connection_open(impatient, start, more):
    with connect(impatient) as connection:
        connection.sendall(start)
        connection.setblocking(False)
        wait_until(lambda: hangs_up_on(connection, more), 25)


@pytest.mark.skipif(sys.platform == "win32", reason="limits open files")
def test_more_silent_clients_than_files_lock_no_one_out(tmp_path):
    stalls = [
        b"",
        b"GET /heal",
        request_start("GET /healthz"),
        whole("POST /v1/readings", b"{ }")[:-1],
    ]
    with service_after(FEW_FILES, tmp_path) as service, ExitStack() as stack:
        for number in range(400):
            with suppress(ConnectionError):
                silent = stack.enter_context(socket.create_connection(("127.0.0.1", service.port)))
                silent.sendall(stalls[number % 4])
            if number % 20 == 0:
                (reply,) = exchange(service, request_start("GET /", "connection: close"))
                assert reply[0] == 200
        wait_until(lambda: "silent ones" in service.log())
        assert "Traceback" not in service.log()
