"""Request bodies in and JSON replies out."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

import orjson
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive

from rulstream.errors import TooLarge, Unavailable
from rulstream.schemas import Problem

SMALL_BODY = 64 * 1024
BODY_SECONDS = 120
SLOW_BODY = f"the body took over {BODY_SECONDS} s to arrive"
_ADVICE = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}


async def read_body(
    receive: Receive, limit: int, on_chunk: Callable[[int], None] | None = None
) -> bytes:
    chunks: list[bytes] = []
    size, deadline = 0, None
    while True:
        if deadline is None:  # most bodies come whole, and a timer costs more than they do
            message = await receive()
        else:
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise Unavailable(SLOW_BODY) from None
        if message["type"] != "http.request":
            raise ClientDisconnect
        chunk = message.get("body", b"")
        size += len(chunk)
        check_size(size, limit)
        if on_chunk:
            on_chunk(len(chunk))
        chunks.append(chunk)
        if not message.get("more_body"):
            return b"".join(chunks)
        deadline = deadline or asyncio.get_running_loop().time() + BODY_SECONDS


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"body: over the limit of {limit:,} bytes for this route")


def encode(content: object) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def json_reply(content: object) -> Response:
    """For content that needs no second validation."""
    return Response(encode(content), media_type="application/json")


def problem_reply(status: int, detail: str) -> Response:
    problem: Problem = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
    }
    return Response(encode(problem), status, _ADVICE.get(status), "application/problem+json")
