"""CSV, TSV and NASA's text, split into columns by Arrow."""

import io
import re
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rulstream.arrays import Flags
from rulstream.errors import InvalidInput, TooLarge
from rulstream.tables.hints import Limits
from rulstream.tables.parsing.numbers import Notation, find_notation
from rulstream.tables.parsing.outline import SAMPLE_BYTES, SAMPLE_LINES, Outline, find_outline
from rulstream.tables.parsing.table import Table, quote

BLOCK_BYTES = 2**20
LONE_RETURN = re.compile(b"\r(?!\n)")
# InfluxDB puts annotations above each table's header, and printed lists have ruled lines.
NO_ROW = re.compile(rb"^(#(group|datatype|default),[^\r\n]*|[|+ ]*[-=]{3}[-=|+ ]*(?=\r?$))", re.M)
INFLUX_HEADER = re.compile(rb"^,result,table,.*", re.MULTILINE)
MOST_TABLES = 100


def tables_in(text: bytes) -> list[bytes]:
    """InfluxDB starts a new table wherever the columns change."""
    if not INFLUX_HEADER.search(text, 0, SAMPLE_BYTES // 100):
        return [text]
    runs = groupby(INFLUX_HEADER.finditer(text), lambda header: header[0])
    starts = [next(headers).start() for _, headers in runs]
    if len(starts) > MOST_TABLES:
        raise TooLarge(f"its columns may change {MOST_TABLES} times at most")
    return [NO_ROW.sub(b"", text[a:b]) for a, b in pairwise([0, *starts[1:], len(text)])]


def _tidied(text: bytes, limits: Limits) -> tuple[bytes, Outline]:
    """UTF-8 as Arrow can split it."""
    if b"\r" in text and LONE_RETURN.search(text):
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if NO_ROW.search(text, 0, SAMPLE_BYTES // 100):
        text = NO_ROW.sub(b"", text)
    if not text.endswith(b"\n"):
        text += b"\n"
    outline = find_outline(text, limits)
    if outline.offset == len(text):
        raise InvalidInput("it has no rows of data")
    # A few of the lines may be empty, so the exact count of rows is checked once they are split.
    limits.check_shape(text.count(b"\n", outline.offset) - SAMPLE_LINES, outline.width)
    if outline.separator == " ":
        return _single_spaced(text, outline.offset), replace(outline, offset=0)
    return text, outline


def read_texts(texts: list[bytes], decimal: str | None, limits: Limits) -> list[Table]:
    """Their rows are numbered on from one to the next. The list is emptied, to free its memory."""
    tables, before = [], 0
    while texts:
        lines = texts[0].count(b"\n") if len(texts) > 1 else 0
        text, outline = _tidied(texts.pop(0), limits)
        outline = replace(outline, skipped_rows=outline.skipped_rows + before)
        tables.append(_read(text, outline, decimal, limits))
        before += lines
    return tables


def _read(text: bytes, outline: Outline, decimal: str | None, limits: Limits) -> Table:
    body = memoryview(text)[outline.offset :]
    table, row_count = _split(body, outline)
    runs_over_lines = b'"' in text and row_count < text.count(b"\n", outline.offset)
    if runs_over_lines and _has_swallowed_rows(table, outline):
        # Without the stray quotes, the rows that they held together stand alone again.
        parted = [
            line.replace(b'"', b"\xef\xbf\xbd") if line.count(b'"') % 2 else line
            for line in bytes(body).split(b"\n")
        ]
        table, _ = _split(memoryview(b"\n".join(parted)), outline)
    if (no_data := _empty_rows(table) | _repeated_headers(table)).any():
        table = table.without(no_data)
    limits.check_shape(len(table) + len(table.faults), outline.width)
    if decimal:
        table.notation = Notation(decimal, grouped=True)
    elif len(table) and (b'"' if outline.separator == "," else b",") in text:
        table.notation = find_notation(table.columns)
    return table


def _single_spaced(text: bytes, start: int) -> bytes:
    """Aligned columns, with one space between cells and none around them."""
    spaced = io.BytesIO()
    while start < len(text):  # Each step takes a copy, so it works on a block of whole lines.
        end = text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
        block = np.frombuffer(text, np.uint8, end - start, start)
        blank = (block == ord(" ")) | (block == ord("\t")) | (block == ord("\r"))
        blank[:-1] &= blank[1:] | (block[1:] == ord("\n"))
        cells = block[~blank].tobytes().replace(b"\t", b" ")
        spaced.write(re.sub(rb"\n ", b"\n", cells).removeprefix(b" "))
        start = end
    return spaced.getvalue()


def _split(body: memoryview, outline: Outline) -> tuple[Table, int]:
    """The table, and how many rows of any kind the text holds."""
    ragged: dict[int, str] = {}
    blank: list[int] = []
    remarks: list[int] = []

    def set_aside(found: csv.InvalidRow) -> str:
        row = outline.skipped_rows + found.number
        if found.text.replace(outline.separator, "").strip():
            ragged[row] = (
                f"row {row} has {found.actual_columns} cells where the table has "
                f"{outline.width}: {quote(found.text)}"
            )
            if found.actual_columns == 1 and re.search(r"[^\W\d]{2}:? ", found.text):
                remarks.append(row)
        else:
            blank.append(row)
        return "skip"

    places = [str(place) for place in range(outline.width)]
    try:
        cells = csv.read_csv(
            pa.BufferReader(body),
            # Arrow numbers the rows that it sets aside only when it reads in one thread.
            csv.ReadOptions(use_threads=False, block_size=BLOCK_BYTES, column_names=places),
            csv.ParseOptions(
                delimiter=outline.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(places, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InvalidInput(
            "a row is over a megabyte long, or a quote is opened and never closed"
        ) from error
    count = cells.num_rows + len(ragged) + len(blank)
    first = outline.skipped_rows + 1
    rows = np.arange(first, first + count)
    if ragged or blank:
        rows = np.delete(rows, [row - first for row in [*ragged, *blank]])
    notices = list(outline.notices)
    for row in remarks:
        if len(rows) and row > rows[-1]:
            del ragged[row]
            notices.append(f"Row {row} was skipped as a note below the table.")
    return Table(outline.names, cells.columns, rows, notices=notices, faults=ragged), count


def _has_swallowed_rows(table: Table, outline: Outline) -> bool:
    """Whether cells run over lines because a quote was left open, and not as notes do."""
    whole_row = rf"\n([^\n]*\x{{{ord(outline.separator):x}}}){{{min(outline.width - 1, 999)}}}"
    found = (pc.any(pc.match_substring_regex(one, whole_row)).as_py() for one in table.columns)
    return bool(table.faults) or any(found)


def _among(column: pa.ChunkedArray, texts: list[str]) -> Flags:
    """Which cells are one of these texts. Trimming copies, so it takes a block at a time."""
    wanted = pa.array([mark + text for text in texts for mark in ("", "\ufeff")])
    found = [pc.is_in(pc.ascii_trim_whitespace(one), wanted) for one in column.chunks]
    return np.asarray(pa.chunked_array(found, pa.bool_()))


def _empty_rows(table: Table) -> Flags:
    empty = np.ones(len(table), bool)
    for column in table.columns:
        empty &= _among(column, [""])
        if not empty.any():
            break
    return empty


def _repeated_headers(table: Table) -> Flags:
    """Tables that were written one after another repeat their header."""
    named = [
        (column, name) for column, name in zip(table.columns, table.names, strict=False) if name
    ]
    if len(named) < 2 or any(name.isdecimal() for _, name in named):
        return np.zeros(len(table), bool)
    headers, same = np.ones(len(table), bool), np.ones(len(table), bool)
    for column, name in named:
        headers &= _among(column, [name for _, name in named])
        if not headers.any():
            return headers
        same &= _among(column, [name])
    if (other := headers & ~same).any():
        raise InvalidInput(
            f"row {table.rows[other.argmax()]} starts another table, with its columns in another "
            "order. Save each table as a file of its own"
        )
    return headers
