"""The layout of a table with one row for each tag and time."""

import re
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Ints
from rulstream.errors import InvalidInput
from rulstream.names import key, name_words
from rulstream.tables.columns.header import ENGINE_NAMES, Header, is_index
from rulstream.tables.columns.quality import find_qualities
from rulstream.tables.columns.words import MOST_LEVELS
from rulstream.tables.grouping import group_count
from rulstream.tables.hints import Hints
from rulstream.tables.layout.keys import likely_clocks
from rulstream.tables.layout.tag_names import SAMPLE_TAGS, Parts, find_pattern, parted
from rulstream.tables.parsing.table import Table, quote
from rulstream.tables.questions import option

_TYPES = "int|integer|long|float|double|dbl|real|num|numeric|analog|discrete|bool|str|string|text"
_VALUE = re.compile(
    rf"({_TYPES}|tag|var|iptrend)?val(ue)?|val(ue)?({_TYPES})|({_TYPES})v|reading|(mess)?wert"
)
# In order of preference: beside `parameter`, a `tag` is the machine's.
TAG_WORDS = (
    *("field", "sensor", "signal", "parameter", "param", "variable", "var", "metric", "channel"),
    *("attribute", "tag", "tagname", "point", "item", "series", "topic", "measurement"),
)
TAG_NAMES = ("tagpath", "varname", "entity_id", "node_id", "name", "key", "path", "alias")


@dataclass(frozen=True)
class TagLayout:
    tag: int
    values: list[int]
    """Of these, each row fills the one that suits its value's type."""
    qualities: list[int]
    keys: list[int]
    """The columns that say whose reading a row is, and of when."""
    parts: Parts
    """The engine is empty where it is not part of the tag."""


def propose_tags(table: Table, hints: Hints, known: Header, kept: str | None) -> TagLayout | None:
    """None if the table has a column for each sensor. `known` and `kept` are a model's."""
    if not table.names and (hints.tag or hints.value):
        raise InvalidInput("--tag and --value need a header above the columns")
    header = Header(table.names)
    given = header.find(filter(None, [hints.id, hints.cycle]))
    header.taken.update(given, header.find(hints.ignore))
    values = [header.take_given(name, "--value", table) for name in hints.value] or [
        n for n in header.free() if _VALUE.fullmatch(key(table.names[n]))
    ]
    if not values and (hints.tag or header.has("entity_id")):
        values = header.find(["state"])
    if hints.tag and not values:
        raise InvalidInput("--tag: name the column of the tags' values too, with --value")
    if not values or (not hints.tag and any(known.has(table.names[n]) for n in values)):
        return None
    header.taken.update(values)
    tag = header.take_given(hints.tag, "--tag", table) if hints.tag else _tag_column(table, header)
    if tag is None:
        return None
    header.taken.add(tag)
    Header(table.names).take([table.names[values[0]]])  # This refuses two columns of one name.
    qualities = find_qualities(table, header, hints, of_tags=True)
    clock = {column for one in likely_clocks(table, header) for column in one}
    ids = header.find(name for name in ENGINE_NAMES if name not in ("id", "unit"))

    written, codes = table.distinct(tag)
    names = [cell.strip() for cell in written]
    table.reject(np.array([not name for name in names])[codes], tag, "is not a tag")
    names = list(dict.fromkeys(filter(None, names)))
    others = [n for n in header.free() if n not in clock and n not in ids]
    engine_apart = ids or hints.id or (others and _repeat(table, [tag, *clock, *given]))
    pattern = hints.tag_pattern
    if not (pattern or engine_apart or hints.engine or any(map(known.has, names))):
        pattern = find_pattern(names, known, kept)
    parts = parted(names, pattern, known) if pattern else {name: ("", name) for name in names}
    if pattern and not parts:
        raise InvalidInput(f"{option('tag_pattern', pattern)} does not fit {quote(max(names))}")
    keys = {*given, *clock, *ids}
    if others:
        sensors = [parts.get(cell.strip(), ("", ""))[1] for cell in written]
        codes = np.unique(sensors, return_inverse=True)[1][codes]
        keys.update(n for n in others if _is_label(table, n, codes))
    if unused := [n for n in others if n not in keys and not is_index(table.names[n])]:
        table.notices.append(f"Not used: column {table.labels(unused)}.")
    table.layout |= {"tag_pattern": pattern} if pattern else {}
    return TagLayout(tag, values, qualities, sorted(keys), parts)


def _repeat(table: Table, columns: list[int]) -> bool:
    codes = (table.encoded(column).indices.to_numpy() for column in columns)
    return group_count(*codes) < 0.8 * len(table)


def _tag_column(table: Table, header: Header) -> int | None:
    def is_named(column: int, word: str) -> bool:
        name = table.names[column]
        if key(name).removesuffix("id") == word:
            return True
        is_word = word in name_words(name) and key(name) not in ENGINE_NAMES
        return is_word and table.sample(SAMPLE_TAGS, column).numbers(0).is_text

    found = [n for word in TAG_WORDS for n in header.free() if is_named(n, word)]
    found += header.find(TAG_NAMES)
    varied = [n for n in found if len(found) > 1 and len(table.encoded(n).dictionary) > 1]
    return next(iter(varied + found), None)


def _is_label(table: Table, column: int, sensors: Ints) -> bool:
    """Whether a column may say whose reading a row is, and is not of the tag as a unit is."""
    numbers, (cells, codes) = table.numbers(column), table.distinct(column)
    if len(cells) == 1:
        return key(table.names[column]) != "unit" or bool(sensors.any())
    is_of_tag = group_count(sensors, codes) == len(np.unique(sensors))
    # Many large numbers are the time once more, in another unit.
    is_count = not (numbers.values % 1 > 0).any() and (
        len(cells) <= MOST_LEVELS or not (numbers.values > 2**31).any()
    )
    return not is_of_tag and 2 * len(cells) <= len(table) and (numbers.is_text or is_count)
