"""Requests as bytes, for tests of what a client library would hide."""

import socket


def connect(service):
    return socket.create_connection(("127.0.0.1", service.port), 90)


def head(target, *lines, version="1.1"):
    return "\r\n".join([f"{target} HTTP/{version}", "host: localhost", *lines, "", ""]).encode()


def whole(target, body, *lines, **options):
    return head(target, f"content-length: {len(body)}", *lines, **options) + body
