"""CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from rulstream.arrays import Ints
from rulstream.bundle import STATUSES
from rulstream.tables.escaping import escape

Cells = Sequence[str] | NDArray[Any]
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def prediction_columns(
    engine_ids: Sequence[str], cycles: Ints, estimates: NDArray[np.float64], statuses: Ints
) -> dict[str, Cells]:
    return {
        "engine_id": engine_ids,
        "cycle": cycles,
        "rul": estimates[:, 0],
        "lower": estimates[:, 1],
        "upper": estimates[:, 2],
        "status": [STATUSES[status] for status in statuses.tolist()],
    }


def csv_bytes(columns: Mapping[str, Cells], header: bool = True) -> bytes:
    """UTF-8. An array holds numbers, with NaN for an empty cell; any other column holds text."""
    lines = [b",".join(map(_text_cell, columns))] if header else []
    lines += map(b",".join, zip(*map(_cells, columns.values()), strict=True))
    return b"\n".join([*lines, b""])


def _cells(column: Cells) -> list[bytes]:
    if not isinstance(column, np.ndarray):
        written = {text: _text_cell(text) for text in set(column)}
        return list(map(written.__getitem__, column))
    # orjson writes each number's shortest exact form, many times faster than `repr`.
    numbers = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
    return numbers[1:-1].replace(b"null", b"").split(b",") if len(column) else []


def _text_cell(text: str) -> bytes:
    text = escape(text)
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()
