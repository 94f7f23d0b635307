"""The column that says which lives ended in a failure."""

import re
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Ints
from rulstream.names import key, name_words
from rulstream.tables.columns.header import THINGS, Header
from rulstream.tables.grouping import least
from rulstream.tables.parsing.table import SAMPLE_ROWS, Table, quote
from rulstream.tables.questions import Question, option

FEW_MARKS = 4

_YES = {"1", "true", "yes", "y", "t", "x", "ja", "wahr"}
_NO = {"0", "false", "no", "n", "f", "nein", "falsch", "", "none", "na", "nan", "n/a", "null", "-"}
_FAILED = re.compile(r"(is|has)?(fail(ed|ures?|s)?|broken?|breakdown|dead|death|died|eol|ausfall)")
_CENSORED = re.compile(r"(is)?(censor(ed|ing)?|suspen(ded|sion)|surviv(ed|or))")
_WORKING = re.compile(
    r"ok|good|normal|healthy|alive|active|run(ning)?|working|operat(ing|ional)|in.?service|"
    r"no.?failure|not.?failed|prevent(at)?ive|planned|scheduled"
)
# Words that leave the meaning of a flag's name as it is, unlike "next" or "sensor".
_FILLERS = {
    *THINGS,
    *("is", "has", "was", "did", "flag", "status", "state", "indicator", "label", "event"),
    *("observed", "occurred", "right", "end", "of", "life", "y", "n"),
}
_EVENT_NAMES = (["event"], ["event", "observed"], ["end", "of", "life"])
_SUSPICIOUS = re.compile(r"fail\w*|fault\w*|broke\w*|defect\w*|censor\w*|outcome")

Outcomes = NDArray[np.int8]


class Ending(IntEnum):
    """What a row says of its life. Of two rows of one cycle, the higher value counts."""

    UNSAID = 0
    SKIPPED = 1
    """The flag is a tag, and was not sampled with this row."""
    RUNNING = 2
    CENSORED = 3
    FAILED_LIFE = 4
    """Every row of the life has the mark, so it says that the life failed, and not when."""
    FAILED_HERE = 5


def find_flag(table: Table, header: Header, engine: int | None, learning: bool) -> int | None:
    """The column `failed`, or for learning, one that is named as a flag. Any other is asked about.

    In a prediction a flag cuts off the readings before it, so a lookalike must never pass for one.
    """
    fillers = _FILLERS | set(name_words(table.name(engine)) if engine is not None else ())

    def is_named(column: int) -> bool:
        words = name_words(table.names[column])
        rest = [word for word in words if word not in fillers]
        if re.search(r"\d", table.names[column]):
            return False
        return words in _EVENT_NAMES or (len(rest) == 1 and _tells_outcome(rest[0]))

    def is_suspect(column: int) -> bool:
        if len(table.sample(SAMPLE_ROWS, column).distinct(0)[0]) > FEW_MARKS:
            return False
        words = _words(table, column)[0]
        is_marked = any(word in _YES or _tells_outcome(word) for word in words)
        if not learning:
            return is_marked and is_named(column)
        has_the_name = any(map(_SUSPICIOUS.fullmatch, name_words(table.names[column])))
        is_said = any(map(_tells_outcome, words)) or (has_the_name and len(words) > 1)
        return is_said and len(words) <= FEW_MARKS

    named = [
        n for n in header.free() if (learning or key(table.names[n]) == "failed") and is_named(n)
    ]
    if named:
        column = min(named, key=lambda one: not _is_readable(table, one))
        header.taken.add(column)
        return column if learning or _is_readable(table, column) else None
    for column in filter(is_suspect, header.free()):
        raise flag_question(table.names[column], "of its name or its words")
    return None


def flag_question(name: str, reason: str) -> Question:
    doubt = f"column {quote(name)} may mark failures, and so end lives, because {reason}"
    return Question(doubt, *(option(one, name) for one in ("failed", "ignore", "keep")))


def _tells_outcome(word: str) -> bool:
    return bool(_FAILED.fullmatch(word) or _CENSORED.fullmatch(word))


def _words(table: Table, column: int) -> tuple[list[str], Ints]:
    cells, codes = table.distinct(column)
    return [re.sub(r"[.,]0+$", "", cell.strip().casefold()) for cell in cells], codes


def _is_known(word: str) -> bool:
    return word in _YES or word in _NO or _tells_outcome(word) or bool(_WORKING.fullmatch(word))


def _is_readable(table: Table, column: int) -> bool:
    return all(map(_is_known, _words(table, column)[0]))


def read_outcomes(table: Table, column: int, lives: Ints) -> Outcomes:
    """A mark means a failure, or under a name such as `censored`, the lack of one."""
    words, codes = _words(table, column)
    # Without a T beside it, F may as well be "failed" as "false".
    known = np.array(
        [_is_known(word) and (word != "f" or "t" in words or len(words) == 1) for word in words],
        bool,
    )
    cause = "does not say whether the life failed: use 1 or 0, or --ignore the column"
    table.reject(~known[codes], column, cause)
    if any(map(_CENSORED.fullmatch, name_words(table.name(column)))):
        marks = [word in _YES or _CENSORED.fullmatch(word) is not None for word in words]
        return np.where(np.array(marks, bool)[codes], Ending.CENSORED, Ending.UNSAID).astype(
            np.int8
        )
    marks = [word in _YES or _FAILED.fullmatch(word) is not None for word in words]
    failed = np.array(marks, bool)[codes]
    # A tag that is only ever written at a failure says by its absence that the machine runs.
    writes_no = any(word and not mark for word, mark in zip(words, marks, strict=True))
    skipped = np.array([not word for word in words], bool)[codes] & bool(table.tags and writes_no)
    on_every_row = least(lives, np.where(skipped, np.nan, failed)) > 0
    choices = [Ending.SKIPPED, Ending.FAILED_LIFE, Ending.FAILED_HERE]
    return np.select([skipped, on_every_row, failed], choices, Ending.RUNNING).astype(np.int8)
