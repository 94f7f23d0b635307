"""A workbook's sheets of one kind, as the table that saving them as text would give."""

import csv
import functools
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from rulstream.errors import InvalidInput, TooLarge
from rulstream.tables.hints import Hints, Limits
from rulstream.tables.parsing.delimited import read_texts
from rulstream.tables.parsing.table import SHEET, Table, listed, quote, stacked

# A sheet is loaded as a full rectangle, so a large one must not be nearly empty.
SMALL_SHEET_CELLS, MOST_CELLS_PER_FILLED = 1_000_000, 20
SCANNED_AT_ONCE, TITLE_ROWS = 2**22, 50
_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3}\d{1,9})"[^>/]*><(?!/)')


def read_workbook(content: bytes, hints: Hints, limits: Limits) -> Table:
    try:
        reaches = dict(_reaches(content, limits))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if hints.sheet and hints.sheet not in book.sheet_names:
            found = listed([quote(name) for name in book.sheet_names])
            raise InvalidInput(f"it has no sheet {quote(hints.sheet)}, only {found}")
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        wanted = [hints.sheet] if hints.sheet else visible
        for name in wanted:
            _check_reach(name, *reaches.get(name, (0, "A", 0)))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError) as error:
        raise InvalidInput(f"it is a damaged workbook, or an archive to unpack: {error}") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise InvalidInput("it is empty")
    largest = max(sheets, key=lambda one: one.height * one.width)
    limits.check_shape(sum(one.total_height for one in sheets), largest.total_width)
    (table,) = read_texts([_text(largest)], hints.decimal, limits)
    heading = set(table.names) - {""}
    alike = [one for one in sheets if one is largest or _is_headed(one, heading)]
    if len(alike) > 1:
        tables = read_texts([*map(_text, alike)], hints.decimal, limits)
        for sheet, one in zip(alike, tables, strict=True):
            one.names = [*one.names, SHEET]
            one.columns.append(pa.chunked_array([pa.repeat(sheet.name, len(one))]))
        table = stacked(tables)
    if len(sheets) > 1:
        table.notices.append(
            f"Of {len(sheets)} sheets, {listed([quote(one.name) for one in alike])} were read as "
            "one table, with its rows numbered on; choose one with --sheet."
        )
    return table


def _is_headed(sheet: CalamineSheet, heading: set[str]) -> bool:
    """Whether some row has more than half of these names, and a later one has data."""
    rows = ({str(cell).strip() for cell in row} for row in sheet.to_python(nrows=TITLE_ROWS)[:-1])
    return any(2 * len(row & heading) > len(heading | (row - {""})) for row in rows)


def _text(sheet: CalamineSheet) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    )
    return text.getvalue().encode()


def _reaches(content: bytes, limits: Limits) -> Iterator[tuple[str, tuple[int, str, int]]]:
    """For each sheet of an xlsx file: its count of filled cells, last column and last row."""
    if not content.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_size(sum(part.file_size for part in archive.infolist()))
    for name, path in _sheet_paths(archive):
        filled, column, row = 0, b"A", 0
        with archive.open(path) as part:
            if _is_declared_full(part.read(2**12), archive.getinfo(path).file_size):
                continue
            part.seek(0)
            while block := part.read(SCANNED_AT_ONCE):
                if cells := _FILLED_CELL.findall(block):
                    columns = {cell.rstrip(b"0123456789") for cell in cells}
                    filled += len(cells)
                    column = max(column, *columns, key=lambda one: (len(one), one))
                    row = max(row, int(re.sub(rb"\D", b"", cells[-1])))  # Rows are in order.
        yield name, (filled, column.decode(), row)


def _is_declared_full(start: bytes, size: int) -> bool:
    """Whether a large sheet's stated extent suits its size in bytes, which spares the search."""
    found = _EXTENT.search(start)
    cells = _width(found[1].decode()) * int(found[2]) if found else 0
    return size > SCANNED_AT_ONCE and size / 200 < cells < size / 10


def _width(column: str) -> int:
    return functools.reduce(lambda number, letter: 26 * number + ord(letter) - ord("@"), column, 0)


def _sheet_paths(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    index, links, parts = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", set(archive.namelist())
    if not {index, links} <= parts:
        return
    targets = {one.get("Id"): one.get("Target") for one in ElementTree.XML(archive.read(links))}
    for sheet in ElementTree.XML(archive.read(index)).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        path = "xl/" + (targets.get(link) or "").removeprefix("/xl/")
        if path in parts:
            yield sheet.get("name", ""), path


def _check_reach(name: str, filled: int, column: str, row: int) -> None:
    if _width(column) * row > max(SMALL_SHEET_CELLS, MOST_CELLS_PER_FILLED * filled):
        raise TooLarge(
            f"sheet {quote(name)} reaches to row {row:,} and column {column}, but only {filled:,} "
            "cells are filled. Delete the stray cells outside the table"
        )
