"""Which column of a table serves which purpose, as a model needs or as training finds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulstream.errors import InvalidInput
from rulstream.lives.events import ABOUT_A_SENSOR
from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import Column, Manifest
from rulstream.names import key
from rulstream.tables.columns.header import DATE_NAMES, NASA_NAMES, Header, is_index
from rulstream.tables.columns.identity import counts_rows, find_life_column
from rulstream.tables.columns.outcomes import find_flag
from rulstream.tables.columns.quality import find_qualities
from rulstream.tables.columns.times import holds_dates, is_dated
from rulstream.tables.columns.words import possible_levels
from rulstream.tables.escaping import unescape
from rulstream.tables.hints import Hints
from rulstream.tables.layout.keys import Keys, find_keys, repeats_the_date
from rulstream.tables.layout.matching import match_columns
from rulstream.tables.parsing.table import SAMPLE_ROWS, Table, quote

AGES = "(ages)"
"""Among the extra columns: an export's cycles beside its times."""
_COUNTER = re.compile(r"(row|rec|record|line|seq|sequence|sample|scan)?(n[or]?|num|number|id)?")


@dataclass
class Layout:
    keys: Keys
    life: int | None
    flag: int | None
    qualities: list[int]
    events: dict[str, int]
    """An export's columns that name sensors, by their kind of event."""
    extra: dict[str, int]
    inputs: list[Column]
    places: list[int | None]
    """Each input's column, if the table has one."""
    date: int | None = None
    """A column that dates the readings of a model that counts cycles."""


def propose(
    table: Table,
    hints: Hints,
    model: Manifest | None,
    *,
    learning: bool,
    extra: Sequence[str] = (),
    by_date: bool = False,
    partial: bool = False,
) -> Layout:
    """`extra` names other columns of numbers to read, where the table has them.

    The other keywords are as for `find_flag`, `find_keys` and `match_columns`.
    """
    if not model:
        _name_as_nasa_does(table)
    header = Header(table.names)
    rule = sample_columns(model)[len(model.column_names) :] if model else []
    telling = [header.take([name]) for name in rule]
    for name in hints.ignore:
        if not Header(rule).has(name):
            header.take_given(name, "--ignore", table)
    flag = header.take_given(hints.failed, "--failed", table) if hints.failed else None
    events = {kind: n for kind in ABOUT_A_SENSOR if (n := _sensor_names(table, header, kind))}
    if model:
        keys, places = match_columns(table, header, model, hints, partial)
    else:
        keys = find_keys(table, header, hints, by_date)
    life = find_life_column(table, header)
    kept = header.find([*hints.keep, *(hints.running or ())[:1]])
    header.taken.update(kept)
    flag = find_flag(table, header, keys.engine, learning) if flag is None else flag
    qualities = find_qualities(table, header, hints, of_tags=False)
    header.taken.difference_update(kept)
    extras = {name: column for name in extra if (column := header.take([name])) is not None}
    dated = bool(keys.clock) and is_dated(table, keys.clock) if not model or model.timing else False
    if dated and life is not None and (ages := header.take(["cycle"], exact=True)) is not None:
        extras[AGES] = ages
    shared = keys, life, flag, qualities, events, extras
    if not model:
        inputs = _find_inputs(table, header, dated, kept)
        return Layout(*shared, list(inputs.values()), list(inputs))
    dates = [] if dated else header.find(("time", *DATE_NAMES))
    date = next((column for column in dates if holds_dates(table, column)), None)
    if spare := [n for n in header.free() if not is_index(table.names[n]) and n != date]:
        table.notices.append(f"Not used: column {table.labels(spare)}.")
    if None in telling and not partial and AGES not in extras:
        table.notices.append(f"Warning: with no column {quote(rule[0])}, stops count as wear.")
    columns = model.settings + model.sensors + [Column(name=name) for name in rule]
    return Layout(*shared, columns, places + telling, date)


def _sensor_names(table: Table, header: Header, kind: str) -> int | None:
    """An export's column of this kind of event. One of numbers is some machine's own signal."""
    found = [n for n in header.find([kind]) if not np.isfinite(table.numbers(n).values).any()]
    header.taken.update(found)
    return next(iter(found), None)


def _name_as_nasa_does(table: Table) -> None:
    """Without names, a file holds an id, a cycle and the values, in that order."""
    if not all(name.isdecimal() or is_index(name) for name in table.names):
        return
    start = int(bool(table.names) and is_index(table.names[0]))
    end = table.width
    while end > start and np.isnan(table.numbers(end - 1).values).all():
        end -= 1
    count = end - start - 2
    if count < 1:
        raise InvalidInput("a table needs an engine id, a cycle and at least one sensor")
    names = NASA_NAMES if count == len(NASA_NAMES) else [f"sensor_{n + 1}" for n in range(count)]
    table.names = [""] * start + ["engine_id", "cycle", *names] + [""] * (table.width - end)
    table.notices.append(
        f"There are no column names, so they were read as engine_id, cycle, {names[0]} "
        f"to {names[-1]}."
    )


def _is_counter(table: Table, column: int) -> bool:
    return bool(_COUNTER.fullmatch(key(table.names[column]))) and counts_rows(table, column)


def _find_inputs(table: Table, header: Header, dated: bool, kept: list[int]) -> dict[int, Column]:
    """Every column that may be an input. Whether it is one also depends on the other files."""
    inputs: dict[int, Column] = {}
    left_out: dict[str, list[int]] = {"text": [], "dates": [], "row numbers or nameless": []}
    for column, name in enumerate(table.names):
        if column in header.taken:
            continue
        numbers = table.sample(SAMPLE_ROWS, column).numbers(0)
        if numbers.unreadable.any() or np.isnan(numbers.values).all():  # The sample may mislead.
            numbers = table.numbers(column)
        levels = possible_levels(table, column) if numbers.is_text else []
        if is_index(name) or (dated and column not in kept and _is_counter(table, column)):
            left_out["row numbers or nameless"] += [column] * bool(
                np.isfinite(numbers.values).any()
            )
        elif holds_dates(table, column) or (dated and repeats_the_date(table, column)):
            left_out["dates"].append(column)
        elif numbers.is_text and not levels:
            left_out["text"].append(column)
        else:
            header.take([name], exact=True)  # This refuses two columns of one name.
            inputs[column] = Column(name=unescape(name), levels=levels)
    for kind, columns in left_out.items():
        if columns:
            table.notices.append(f"Left out as {kind}: column {table.labels(columns)}.")
    return inputs
