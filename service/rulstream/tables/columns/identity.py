"""Which engine and which life each row belongs to."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.readings import MAX_ID_LENGTH, check_engine_id
from rulstream.tables.columns.header import LIFE_NAMES, Header
from rulstream.tables.escaping import unescape
from rulstream.tables.parsing.table import SAMPLE_ROWS, Table, quote

_WHOLE_AS_FLOAT = re.compile(r"\s*(\d+[.,]0+|\d\.\d+[eE]\+\d\d)\s*")


def read_engines(table: Table, column: int, cycle_column: int | None) -> tuple[list[str], Ints]:
    """The engine ids as first seen, and which one each row has."""
    cells, codes = table.distinct(column)
    ids = [unescape(cell) for cell in cells]
    if (
        cycle_column is not None
        and _all_floats(cells)
        and _all_floats(table.sample(SAMPLE_ROWS, cycle_column).texts(0))
    ):
        # The whole table was saved as floats, so engine 1.0 is engine 1.
        ids = [f"{float(cell.replace(',', '.')):.15g}" for cell in cells]
    causes = {}
    for code, engine_id in enumerate(ids):
        try:
            check_engine_id(engine_id)
        except InvalidInput as error:
            causes[code] = str(error).removeprefix("engine_id: ")
    for cause in set(causes.values()):
        refused = [code for code in causes if causes[code] == cause]
        table.reject(np.isin(codes, refused), column, f"is not an engine id: {cause}")
    number = {engine_id: n for n, engine_id in enumerate(dict.fromkeys(ids))}
    _point_out_lookalikes(table, list(number))
    return list(number), np.array([number[engine_id] for engine_id in ids], np.int64)[codes]


def _point_out_lookalikes(table: Table, engine_ids: list[str]) -> None:
    first: dict[str, str] = {}
    for one in engine_ids:
        other = first.setdefault(
            "".join(normalize("NFKC", one[:MAX_ID_LENGTH]).casefold().split()), one
        )
        if other != one:
            table.notices.append(
                f"Warning: ids such as {quote(other)} and {quote(one)} differ only in case or "
                "spacing, and were read as two engines."
            )
            return


def _all_floats(cells: list[str]) -> bool:
    return all(map(_WHOLE_AS_FLOAT.fullmatch, cells))


def find_life_column(table: Table, header: Header) -> int | None:
    """The `life` column of an export. One that changes with every row is a remaining life."""
    column = header.take(LIFE_NAMES)
    if column is None:
        return None
    numbers = table.numbers(column).values
    distinct = len(np.unique(numbers))
    counts_down = distinct > 20 and (np.diff(numbers) != 0).mean() > 0.5
    if not _whole(numbers).any() or distinct > max(2, len(numbers) // 4) or counts_down:
        header.taken.remove(column)
        return None
    return column


def read_life_numbers(table: Table, column: int) -> Ints:
    numbers = table.numbers(column).values
    table.reject(~_whole(numbers), column, "is not the number of a life")
    return np.where(_whole(numbers), numbers, 0).astype(np.int64)


def _whole(numbers: Doubles) -> Flags:
    whole: Flags = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**31)
    return whole


def id_from_name(file: str, pattern: str | None) -> str:
    """The id of a file that has none: its name, a part of that, or as `--engine` gives it."""
    name = Path(file).name.split(".")[0] or "engine"
    start, has_place, end = (pattern or "{engine}").partition("{engine}")
    if not has_place:
        return check_engine_id(start)
    start, end = (".*".join(map(re.escape, one.split("*"))) for one in (start, end))
    found = re.fullmatch(f"{start}(.+?){end}", name)
    return (found[1] if found else name)[: MAX_ID_LENGTH - 10]


def counts_rows(table: Table, column: int) -> bool:
    """Whether a column only numbers the rows, as a logger's `No.` or `RECORD` does."""
    steps = np.diff(table.sample(SAMPLE_ROWS, column).numbers(0).values)
    return len(steps) > 1 and bool((steps == 1).mean() > 0.9)
