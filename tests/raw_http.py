"""Requests as bytes, for tests of what a client library would hide."""

import json
import socket
import time
from contextlib import suppress
from http.client import parse_headers
from itertools import pairwise


def connect(service):
    return socket.create_connection(("127.0.0.1", service.port), 90)


def request_start(target, *lines, version="1.1"):
    return "\r\n".join([f"{target} HTTP/{version}", "host: localhost", *lines, "", ""]).encode()


def whole(target, body, *lines, **options):
    return request_start(target, f"content-length: {len(body)}", *lines, **options) + body


def chunked(target, chunks, *lines, trailers=b""):
    framed = [b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks if chunk]
    start = request_start(target, "transfer-encoding: chunked", *lines)
    return b"".join([start, *framed, b"0\r\n", trailers, b"\r\n"])


def send_in_pieces(connection, data, cuts=()):
    """The service may refuse a request, and hang up, before it has all been sent."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(ConnectionError):
        for start, end in pairwise([0, *sorted(cuts), len(data)]):
            time.sleep(0.001 * (start > 0))  # so that each piece is likely to be a read of its own
            connection.sendall(data[start:end])


def replies(connection):
    """Each (status, header lines, body), until the service hangs up."""
    with connection.makefile("rb") as file, suppress(ConnectionResetError):
        while line := file.readline():
            headers = parse_headers(file)
            body = file.read(int(headers.get("content-length", 0)))
            yield int(line.split()[1]), headers.items(), body


def exchange(service, data, cuts=()):
    """The replies on one connection, which the last request must close."""
    with connect(service) as connection:
        send_in_pieces(connection, data, cuts)
        return list(replies(connection))


def refusal(reply, status):
    """The detail of a raw reply that must be this problem."""
    assert reply[0] == json.loads(reply[2]).get("status") == status, reply
    assert ("content-type", "application/problem+json") in reply[1]
    return json.loads(reply[2])["detail"]
