"""CSV that is safe to open in a spreadsheet."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Floats
from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import UNKNOWN_LEVEL, Column, Manifest
from rulstream.names import key
from rulstream.readings import Readings
from rulstream.tables.escaping import escape

Cells = Sequence[str] | NDArray[Any]
UNKNOWN_WORD = "(unknown)"
"""Stands for a word that the model was not trained on, as the word itself is not stored."""
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def reading_columns(manifest: Manifest, readings: Readings) -> dict[str, Cells]:
    """Readings as the model's training files had them, and with their dates."""
    inputs = manifest.settings + manifest.sensors
    inputs += [Column(name=name) for name in sample_columns(manifest)[len(inputs) :]]
    paired = zip(inputs, readings.values.T, strict=False)
    values = {one.name: _words(one, cells) if one.levels else cells for one, cells in paired}
    return {"engine_id": readings.engine_ids, **_clock_columns(manifest, readings), **values}


def _clock_columns(manifest: Manifest, readings: Readings) -> dict[str, Cells]:
    if manifest.timing:
        times: dict[str, Cells] = {"time": time_cells(readings.dates)}
        are_samples = len(readings) and not readings.cycles.any()
        return times if are_samples else times | {"cycle": readings.cycles}
    name, step, origin = manifest.cycle.name, manifest.time_step, manifest.time_origin
    ages: NDArray[Any] = readings.cycles
    if origin is None:
        name = "cycle"
    elif step:
        ages = np.round(ages * step + origin, 9 - math.floor(math.log10(step)))
    else:
        ages = ages + int(origin)
    if readings.times is None:
        return {name: ages}
    return {name: ages, "timestamp" if key(name) == "time" else "time": time_cells(readings.times)}


def time_cells(times: Doubles) -> list[str]:
    """RFC 3339, with fractions of a second only if there are any. NaN is an empty cell."""
    known = np.isfinite(times)
    micros = np.rint(np.where(known, times, 0) * 1e6).astype("datetime64[us]")
    texts = np.datetime_as_string(micros, "us" if (times % 1 > 0).any() else "s", "UTC")
    cells: list[str] = np.where(known, texts, "").tolist()
    return cells


def _words(setting: Column, values: Floats) -> list[str]:
    words: dict[float, str] = dict(enumerate(setting.levels))
    words[UNKNOWN_LEVEL] = UNKNOWN_WORD
    return [words.get(value, "") for value in values.tolist()]


def csv_bytes(columns: Mapping[str, Cells], header: bool = True) -> bytes:
    """UTF-8. An array holds numbers, with NaN for an empty cell; any other column holds text."""
    lines = [b",".join(map(_text_cell, columns))] if header else []
    lines += map(b",".join, zip(*_pieces(list(columns.values())), strict=True))
    return b"\n".join([*lines, b""])


def _pieces(columns: list[Cells]) -> Iterator[list[bytes]]:
    """For each text column, and each run of numeric ones of one type, its part of every line."""
    for kind, run in itertools.groupby(columns, lambda one: str(getattr(one, "dtype", "text"))):
        if kind == "text":
            for column in run:
                written = {text: _text_cell(text) for text in set(column)}
                yield list(map(written.__getitem__, column))
        else:
            # orjson writes each number's shortest exact form, many times faster than `repr`.
            block = np.ascontiguousarray(np.column_stack(list(run)))
            numbers = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY)
            yield numbers[2:-2].replace(b"null", b"").split(b"],[") if len(block) else []


def _text_cell(text: str) -> bytes:
    text = escape(text)
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()
