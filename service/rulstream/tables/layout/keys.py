"""The two keys of a reading: the column of its engine, and the columns of its cycle or time."""

import re
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Ints
from rulstream.names import key, name_words, plain
from rulstream.tables.columns.header import (
    CYCLE_NAMES,
    DATE_NAMES,
    ENGINE_NAMES,
    LIFE_NAMES,
    TIME_NAMES,
    Header,
    is_index,
)
from rulstream.tables.columns.identity import counts_rows
from rulstream.tables.columns.times import holds_dates, holds_times_of_day, is_dated
from rulstream.tables.grouping import changes, group_count, groups_of
from rulstream.tables.hints import ROW_ORDER, Hints
from rulstream.tables.parsing.table import SAMPLE_ROWS, SHEET, Table, quote
from rulstream.tables.questions import Question, option

COUNTS_DOWN = re.compile(r"rul|remain|left|ttf|tofail|until")
# Beside a column of dates, a column of such a name and range only repeats a part of them.
_CALENDAR = {"year": 2100, "month": 12, "week": 53, "day": 31, "weekday": 7, "hour": 24}
# These may also head a sensor or a state, so they name the id only where the cells agree.
EQUIPMENT = re.compile(
    r"(pump|motor|compressor|fan|turbine|generator|bearing|battery|cell|filter|disk|drive|"
    r"vehicle|truck|rig|element|host|tag)(id|no|nr|num|number|name)?"
)
_IDENTIFIER = re.compile(rf".*(id|no|nr|num|number)|{SHEET}")
MOST_LABELS = 4

ClockColumns = tuple[int, ...]
"""One column, or a date's parts in several. With none, each engine's rows are counted."""


@dataclass(frozen=True)
class Keys:
    engine: int | None
    """None if the file has no ids."""
    clock: ClockColumns


def find_keys(table: Table, header: Header, hints: Hints, by_date: bool) -> Keys:
    """With no model to go by, the clock is the first likely one that advances in each engine.

    With `by_date`, dates come before all others.
    """
    engine = header.take_given(hints.id, "--id", table) if hints.id else None
    if hints.cycle == ROW_ORDER:
        clocks: list[ClockColumns] = [()]
    elif hints.cycle:
        clocks = with_partner(table, header, header.take_given(hints.cycle, "--cycle", table))
    elif not (clocks := likely_clocks(table, header)):
        raise no_clock(table, header)
    if by_date and not hints.cycle:
        clocks = [one for one in clocks if is_dated(table, one)] or clocks
    engine = header.take(ENGINE_NAMES) if engine is None else engine
    # Whether a clock advances shows only within an engine, so any label may stand for that.
    owners = [engine] if engine is not None else [None, *_labels(table, header)][:MOST_LABELS]
    clock = clocks[0]
    if len(clocks) > 1 and key(table.names[clock[0]]) not in CYCLE_NAMES:
        advancing = (one for one in clocks for n in owners if _advances(table, header, one, n))
        clock = next(advancing, clock)
        if is_dated(table, clock):  # With its time of day, if that stands apart.
            clock = [one for one in clocks if one[0] == clock[0]][-1]
    return settled_keys(table, header, hints, engine, clock)


def no_clock(table: Table, header: Header) -> Question:
    free = [n for n in range(table.width) if n not in header.taken and may_count_up(table, n)]
    return Question(
        f"no column among {table.labels(range(table.width))} is known for a cycle or a time. "
        "With none, each engine's rows must be in order from its first cycle",
        *(option("cycle", table.name(n) or str(n + 1)) for n in free[:1] if counts_rows(table, n)),
        option("cycle", ROW_ORDER),
    )


def tag_answer(table: Table) -> str:
    """The options for the likeliest columns, should this be a table with one row a tag."""
    sample = table.sample(SAMPLE_ROWS)
    columns = [n for n in range(table.width) if not holds_dates(table, n)] or [0]
    tag = max(columns, key=lambda n: sample.numbers(n).is_text * len(sample.distinct(n)[0]))
    value = max(columns, key=lambda n: int((sample.numbers(n).values % 1 > 0).sum()))
    return f"{option('tag', table.name(tag))} {option('value', table.name(value))} for a row a tag"


def _counts_samples(table: Table, column: int, clock: ClockColumns) -> bool:
    is_vague = key(table.name(column)).startswith(("id", "serial"))
    return is_vague and bool(clock) and len(table) > 10 and counts_rows(table, column)


def settled_keys(
    table: Table, header: Header, hints: Hints, engine: int | None, clock: ClockColumns
) -> Keys:
    """`engine` is the column that has an id's name, if any does."""
    header.taken.update(clock)
    # A column of such a name may only number the rows.
    if engine is not None and not hints.id and _counts_samples(table, engine, clock):
        name = table.names[engine]
        if group_count(*_codes(table, clock)) == len(table):
            doubt = f"column {quote(name)} may number the rows of one engine, or be the id"
            raise Question(doubt, option("ignore", name), option("id", name))
        other = _unnamed_id(table, header, clock)
        engine = engine if other is None else other
    if engine is None and not hints.engine:
        engine = _unnamed_id(table, header, clock)
    header.taken.update(() if engine is None else [engine])
    return Keys(engine, clock)


def likely_clocks(table: Table, header: Header) -> list[ClockColumns]:
    """Cycles come first, then ages, then dates, since a date does not tell an age."""
    free = header.free()
    named = header.find(CYCLE_NAMES + TIME_NAMES + DATE_NAMES)
    dates = [column for column in dict.fromkeys(named + free) if holds_dates(table, column)]
    hours = [column for column in free if holds_times_of_day(table, column)]
    clocks = [(date, *time) for date in dates for time in [[], *([n] for n in hours[:2])]]
    clocks += calendar_clocks(header)
    counters = [
        column
        for column in free
        if {"cycle", "cycles"} & set(name_words(table.names[column]))
        and may_count_up(table, column)
    ]
    ages = [
        (column,)
        for column in dict.fromkeys(named + counters)
        if not (clocks and (repeats_the_date(table, column) or column in hours))
        and column not in dates
    ]
    return ages + clocks


def calendar_clocks(header: Header) -> list[ClockColumns]:
    """Columns year, month and day, and then those with the hour."""
    parts = header.find(["year", "month", "day"])
    return [tuple(parts), tuple(parts + header.find(["hour"]))] if len(parts) == 3 else []


def with_partner(table: Table, header: Header, column: int) -> list[ClockColumns]:
    """A column as the clock, and then, if dates and times of day stand apart, both together."""
    others = sorted(set(header.free()) - {column}, key=lambda n: abs(n - column - 0.1))
    if holds_times_of_day(table, column):
        return [(n, column) for n in others if holds_dates(table, n)] or [(column,)]
    if holds_dates(table, column):
        return [(column,), *((column, n) for n in others if holds_times_of_day(table, n))]
    return [(column,)]


def repeats_the_date(table: Table, column: int) -> bool:
    most = _CALENDAR.get(key(table.names[column]))
    return most is not None and not (table.numbers(column).values > most).any()


def may_count_up(table: Table, column: int) -> bool:
    rising = np.diff(table.numbers(column).values) > 0
    named_as_answer = COUNTS_DOWN.search(plain(table.name(column)))
    return not named_as_answer and 2 * int(rising.sum()) >= len(rising)


def _advances(table: Table, header: Header, clock: ClockColumns, engine: int | None) -> bool:
    owners = (*header.find(LIFE_NAMES), *(() if engine is None else [engine]))
    lives = groups_of(np.zeros(len(table), np.int64), *_codes(table, owners))
    if group_count(lives, *_codes(table, clock)) < 0.8 * len(table):
        return False
    if len(clock) > 1 or holds_dates(table, clock[0]):
        return True
    # A sensor called T has many values too, but they go up and down.
    order = np.argsort(lives, kind="stable")
    steps = changes(lives[order], table.numbers(clock[0]).values[order])
    return bool(max((steps > 0).sum(), (steps < 0).sum()) >= 0.9 * np.isfinite(steps).sum() > 0)


def _labels(table: Table, header: Header) -> list[int]:
    """The free columns of words or whole numbers in which each comes a few times at least."""
    found, lives = [], header.find(LIFE_NAMES)
    for column in header.free():
        numbers = table.sample(SAMPLE_ROWS, column).numbers(0)
        is_label = numbers.is_text or (numbers.values == np.rint(numbers.values)).mean() > 0.99
        is_other = column in lives or is_index(table.names[column]) or holds_dates(table, column)
        if is_label and not is_other and 3 * len(table.distinct(column)[0]) <= len(table):
            found.append(column)
    return found


def _unnamed_id(table: Table, header: Header, clock: ClockColumns) -> int | None:
    """A label that tells rows of one time apart, or is like P-05, if it is named for equipment."""
    labels = _labels(table, header)
    times = _codes(table, (*clock, *header.find(LIFE_NAMES))) if labels else []
    alone = group_count(*times) if clock and labels else len(table)

    def tells_apart(column: int) -> bool:
        # A few rows of one time may stay together, as at a clock change.
        count = group_count(*_codes(table, (column,)), *times)
        return count >= max(0.9 * len(table), alone + 1)

    def is_like_ids(column: int) -> bool:
        cells, codes = table.distinct(column)
        if table.numbers(column).is_text and all(re.search(r"\d", cell) for cell in cells):
            return len(cells) > 1 or column < MOST_LABELS
        # An engine's rows usually stand together, where a mode comes and goes.
        is_first = column == 0 or table.names[column] == SHEET
        return is_first and int(np.count_nonzero(np.diff(codes))) < len(cells)

    parting = [n for n in labels if alone < 0.99 * len(table) and tells_apart(n)]
    found = parting or [*filter(is_like_ids, labels)]
    for column in found:
        name = key(table.names[column])
        if EQUIPMENT.fullmatch(name) or (parting and _IDENTIFIER.fullmatch(name)):
            return column
    if not found:
        return None
    raise Question(
        f"no column is named as the engine's id, and {table.labels(found)} may hold it",
        *(option("id", table.names[column]) for column in found[:MOST_LABELS]),
        tag_answer(table)
        if parting
        else option("engine", "{engine}") + " for a file of one engine",
    )


def _codes(table: Table, columns: tuple[int, ...]) -> list[Ints]:
    return [table.distinct(column)[1] for column in columns]
