"""Columns in which a source says how good its values are. A value that is not good is missing."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulstream.arrays import Flags
from rulstream.names import key, plain
from rulstream.quality import QUALITY_NAME, are_good
from rulstream.tables.columns.header import Header
from rulstream.tables.hints import Hints
from rulstream.tables.parsing.table import SAMPLE_ROWS, Table, listed, quote
from rulstream.tables.questions import Question, option

MOST_CODES = 32
_NAME = re.compile(rf"({QUALITY_NAME.pattern}|status|flags?)\d*")
_OF_A_SENSOR = re.compile(rf"(.+?)({_NAME.pattern})")
_TELLING = re.compile(r"(\b|status)(good|bad|uncertain|questionable)", re.IGNORECASE)


def find_qualities(table: Table, header: Header, hints: Hints, of_tags: bool) -> list[int]:
    """The columns that speak for a whole row. Beside tags, a status is always of the value."""
    found = [header.take_given(hints.quality, "--quality", table)] if hints.quality else []
    inputs = Header(hints.keep)
    for column in header.free():
        name, codes = key(table.names[column]), _codes(table, column)
        if not codes or inputs.has(name):
            continue
        is_telling = any(map(_TELLING.search, codes)) or (of_tags and "192" in codes)
        if QUALITY_NAME.fullmatch(name) or (of_tags and (is_telling or _NAME.fullmatch(name))):
            found.append(column)
        elif is_telling and None not in are_good(name, codes):
            raise Question(
                f"column {table.label(column)} has {listed([*map(quote, codes)])}, which may be "
                "said of the values or of the machine",
                *(option(one, table.names[column]) for one in ("quality", "ignore")),
            )
    header.taken.update(found)
    table.layout |= {"quality": table.name(found[0])} if found else {}
    return found


def _codes(table: Table, column: int) -> list[str]:
    """A sample's distinct cells, or none if they are measurements."""
    sample = table.sample(SAMPLE_ROWS, column)
    cells = sample.distinct(0)[0]
    return [] if len(cells) > MOST_CODES or (sample.numbers(0).values % 1 > 0).any() else cells


def good_rows(table: Table, columns: list[int], hints: Hints, name: str = "") -> Flags:
    """`name` stands for a column's own, where that also names a sensor."""
    good = np.ones(len(table), bool)
    for column in columns:
        cells, codes = table.distinct(column)
        judged = are_good(name or table.name(column), cells, hints.good)
        if None in judged:
            unclear = [cells[n] for n in np.argsort(-np.bincount(codes)) if judged[n] is None]
            raise Question(
                f"column {table.label(column)} looks like a quality, and it is not known whether "
                f"{listed([*map(quote, unclear)])} means good",
                *(option("good", code) for code in unclear[:2]),
                *(option(one, table.name(column)) for one in ("ignore", "keep")),
            )
        own = np.array(judged, bool)[codes]
        table.note_missing(~own, column, "is not a good quality")
        good &= own
    return good


def apply_own_qualities(table: Table, hints: Hints, known: Header) -> None:
    """Takes out a column such as `flow_quality`, or a `Quality` after each, and the bad values."""
    header, named = Header(table.names), Header([*hints.keep, *hints.ignore, hints.failed or ""])
    bare = [n for n, name in enumerate(table.names) if _NAME.fullmatch(key(name))]
    are_repeated = len({key(table.names[n]).rstrip("0123456789") for n in bare}) < len(bare)
    owners = {n: (n - 1, table.names[n]) for n in bare if are_repeated and n}
    for column, name in enumerate(table.names):
        if parts := _OF_A_SENSOR.fullmatch(key(name)) or _OF_A_SENSOR.fullmatch(plain(name)):
            for owner in header.find([parts[1], f"{parts[1]}value"]):
                owners |= {column: (owner, parts[2])} if owner != column else {}
    used = []
    for column, (owner, suffix) in owners.items():
        name = table.names[column]
        if named.has(name) or plain(name) in map(plain, known.names) or not _codes(table, column):
            continue
        if QUALITY_NAME.fullmatch(key(suffix)) or not table.numbers(owner).is_text:
            good = good_rows(table, [column], hints, suffix)
            table.columns[owner] = pc.if_else(good, table.cells(owner).cast(pa.string()), "")
            used.append(column)
    table.drop(used)
