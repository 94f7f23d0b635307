"""A bare HTTP client: cheap enough to make a load, and it never retries by itself."""

import http.client
import time
from dataclasses import dataclass

import orjson
from prometheus_client.parser import text_string_to_metric_families

NO_REPLY = 0


@dataclass
class Reply:
    status: int
    body: object = None
    retry_after: str | None = None
    seconds: float = 0.0


class Caller:
    def __init__(self, service):
        self._connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=90)

    def __call__(self, method, path, body=None):
        started, content = time.monotonic(), None if body is None else orjson.dumps(body)
        try:
            self._connection.request(method, path, content, {"content-type": "application/json"})
            response = self._connection.getresponse()
            content = response.read()
        except (ConnectionError, http.client.HTTPException):
            self.close()
            return Reply(NO_REPLY)
        is_json = "json" in response.getheader("content-type", "")
        return Reply(
            response.status,
            orjson.loads(content) if content and is_json else content.decode(),
            response.getheader("retry-after"),
            time.monotonic() - started,
        )

    def close(self):
        self._connection.close()


def call(service, method, path, body=None):
    caller = Caller(service)
    try:
        return caller(method, path, body)
    finally:
        caller.close()


def get(service, path):
    reply = call(service, "GET", path)
    assert reply.status == 200, reply
    return reply.body


def post(service, path, body):
    reply = call(service, "POST", path, body)
    assert reply.status == 200, reply
    return reply.body


def is_ready(service):
    return call(service, "GET", "/readyz").status == 200


def metric(service, name, **labels):
    """The sum of the series that have these labels."""
    families = text_string_to_metric_families(get(service, "/metrics"))
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )
