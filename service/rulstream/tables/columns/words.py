"""Text columns that hold a few words, such as a mode or a maker, as inputs to a model."""

import re

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.model.bundle import UNKNOWN_LEVEL, Column
from rulstream.names import name_words
from rulstream.tables.escaping import unescape
from rulstream.tables.parsing.dates import DATE_LIKE
from rulstream.tables.parsing.numbers import MISSING
from rulstream.tables.parsing.table import Table, listed, quote

MOST_LEVELS = 16
LONGEST_WORD = 40
# These describe the record or what became of the machine, and not how the machine was run.
_NOT_INPUTS = re.compile(
    r"notes?|comments?|remarks?|description|message|text|quality|file|filename|sheet|source|"
    r"date|month|weekday|fail\w*|fault\w*|outcome|cause|label|split"
)
_NOT_A_LEVEL = re.compile(r"^(fail(ed|ure)?|broken|censored)$|\d:\d\d")


def possible_levels(table: Table, column: int) -> list[str]:
    """A text column's words, sorted. There are none if it holds notes, dates or outcomes."""
    if any(map(_NOT_INPUTS.fullmatch, name_words(table.names[column]))):
        return []
    levels = sorted(set(_words(table, column)[0]) - {""})
    if len(levels) > MOST_LEVELS or any(
        len(word) > LONGEST_WORD or _NOT_A_LEVEL.search(word) or DATE_LIKE.search(word)
        for word in levels
    ):
        return []
    return levels


def are_inputs(values: Floats, engines: Ints) -> bool:
    """Whether a column's words, as a fleet has them, vary and are neither rare notes nor ids."""
    filled = np.isfinite(values)
    places = values[filled].astype(np.int64)
    count = len(np.unique(places))
    if not 1 < count <= MOST_LEVELS or 2 * len(places) < len(values) or 3 * count > len(places):
        return False
    # A word that only one engine has, and always has, is another id.
    owners, held = np.divmod(np.unique((engines[filled] << 32) + places), 1 << 32)
    own = (np.bincount(held)[held] == 1) & (np.bincount(owners)[owners] == 1)
    return bool(2 * own.sum() <= len(own))


def with_new_levels(table: Table, column: int, setting: Column) -> Column:
    """The setting with this column's unseen words after its own, whose values so stay the same."""
    new = sorted({word for word in _words(table, column)[0] if word and setting.code(word) < 0})
    return setting.model_copy(update={"levels": setting.levels + new})


def read_words(table: Table, column: int, setting: Column) -> Floats:
    """Each row's word as the setting's value for it; NaN for an empty cell."""
    words, codes = _words(table, column)
    values = np.array([setting.code(word) if word else np.nan for word in words], np.float32)
    if unseen := [quote(words[n]) for n in np.flatnonzero(values == UNKNOWN_LEVEL)]:
        label = table.label(column)
        table.notices.append(
            f"Warning: the model has never seen {listed(unseen)} in column {label}."
        )
    return values[codes]


def _words(table: Table, column: int) -> tuple[list[str], Ints]:
    cells, codes = table.distinct(column)
    words = [unescape(cell).strip().casefold() for cell in cells]
    # Among words, "none" is one more word.
    return ["" if word != "none" and re.match(MISSING, word) else word for word in words], codes
