"""A bulk request's JSON as rows. Parsing stops the worker and takes many times the body's size
in memory, so the body's parts are counted first."""

import asyncio
import codecs
import re

from pydantic_core import from_json

from rulstream.errors import InvalidInput, TooLarge

VALUES_PER_ROW, CONTAINERS_PER_ROW = 30, 4
# Names that repeat share one string, and cost a tenth of what different ones do.
MANY_NAMES, MAX_DIFFERENT_NAMES = 500_000, 10_000
_NAME = re.compile(rb'"([^"]*+)(?="\s*+:)')
_BLOCK = 128 * 1024


async def parse_rows(body: bytes, max_rows: int) -> list[object]:
    """Its readings or messages, not yet validated, so that a bad one costs no other."""
    if len(body) > CONTAINERS_PER_ROW * max_rows:
        _check_values(body, max_rows)
        await _check_names(body)
    try:
        document = from_json(body.removeprefix(codecs.BOM_UTF8), cache_strings="keys")
    except ValueError as error:
        raise InvalidInput(
            f"body: invalid JSON: {error}. A table needs the header Content-Type: text/csv."
        ) from None
    match document:
        case {"readings": list(rows)} if len(document) == 1:
            pass
        case [_, *_]:
            rows = document
        case dict():
            rows = [document]
        case _:
            raise InvalidInput('body: should be {"readings": [...]}, or what a gateway sends')
    if len(rows) > max_rows:
        raise TooLarge(f"readings: over the limit of {max_rows:,} in one request")
    return rows


def _check_values(body: bytes, max_rows: int) -> None:
    most_values, containers = VALUES_PER_ROW * max_rows, body.count(b"[") + body.count(b"{")
    if body.count(b",") > most_values or containers > CONTAINERS_PER_ROW * max_rows:
        raise TooLarge(f"body: over the limit of {max_rows:,} readings or {most_values:,} values")


async def _check_names(body: bytes) -> None:
    if body.count(b":") <= MANY_NAMES:
        return
    names: set[bytes] = set()
    for start in range(0, len(body), _BLOCK):
        unescaped = body[start : start + _BLOCK].replace(b"\\\\", b"\0").replace(b'\\"', b"\1")
        names.update(_NAME.findall(unescaped))
        if len(names) > MAX_DIFFERENT_NAMES:
            raise TooLarge(f"body: over the limit of {MAX_DIFFERENT_NAMES:,} different names")
        await asyncio.sleep(0)
