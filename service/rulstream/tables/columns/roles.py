"""Which column of a table serves which purpose, as a model needs or as training finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rulstream.errors import InvalidInput
from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import Column, Manifest
from rulstream.tables.columns.header import DATE_NAMES, NASA_NAMES, Header, is_index
from rulstream.tables.columns.identity import find_life_column
from rulstream.tables.columns.keys import Keys, find_keys, repeats_the_date
from rulstream.tables.columns.matching import match_columns
from rulstream.tables.columns.outcomes import find_flag
from rulstream.tables.columns.times import holds_dates, is_dated
from rulstream.tables.columns.words import possible_levels
from rulstream.tables.escaping import unescape
from rulstream.tables.hints import Hints
from rulstream.tables.parsing.table import Table, quote

AGES, DATES = "(ages)", "(dates)"
"""Keys among the extra columns: an export's cycles beside its times, and dates beside cycles."""


@dataclass
class Roles:
    keys: Keys
    life: int | None
    flag: int | None
    inputs: list[Column]
    places: list[int | None]
    """Each input's column, if the table has one."""
    spare: list[int]
    """The columns that no one named, any of which might be a failure flag in disguise."""
    extra: dict[str, int] = field(default_factory=dict)
    date: int | None = None
    """A column that dates the readings of a model that counts cycles."""


def find_roles(
    table: Table,
    hints: Hints,
    model: Manifest | None,
    *,
    ignore: Sequence[str] = (),
    failed: str | None = None,
    extra: Sequence[str] = (),
    by_date: bool = False,
    partial: bool = False,
) -> Roles:
    """`extra` names other columns of numbers to read, where the table has them.

    `by_date` is as for `find_keys`, and `partial` as for `match_columns`.
    """
    if not model:
        _name_as_nasa_does(table)
    header = Header(table.names)
    for name in ignore:
        header.take_given(name, "--ignore", table)
    flag = header.take_given(failed, "--failed", table) if failed else None
    if model:
        rule = [Column(name=name) for name in sample_columns(model)[len(model.column_names) :]]
        telling = [header.take([one.name]) for one in rule]
        keys, places = match_columns(table, header, model, hints, partial)
    else:
        keys = find_keys(table, header, hints, by_date)
    life = find_life_column(table, header)
    flag = find_flag(table, header, keys.engine) if flag is None else flag
    extras = {name: column for name in extra if (column := header.take([name])) is not None}
    dated = bool(keys.clock) and is_dated(table, keys.clock) if not model or model.timing else False
    if dated and life is not None and (ages := header.take(["cycle"], exact=True)) is not None:
        extras[AGES] = ages
    dates = header.find(("time", *DATE_NAMES)) if model and not dated else []
    date = next((column for column in dates if holds_dates(table, column)), None)
    spare = [
        n
        for n, name in enumerate(table.names)
        if n not in header.taken and not is_index(name) and n != date
    ]
    if not model:
        inputs = _find_inputs(table, header, dated)
        return Roles(keys, life, flag, list(inputs.values()), list(inputs), spare, extras)
    if spare:
        table.notices.append(f"Not used: column {table.labels(spare)}.")
    if None in telling and not partial and AGES not in extras:
        table.notices.append(f"Warning: with no column {quote(rule[0].name)}, stops count as wear.")
    columns = model.settings + model.sensors + rule
    return Roles(keys, life, flag, columns, places + telling, spare, extras, date)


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


def _find_inputs(table: Table, header: Header, dated: bool) -> dict[int, Column]:
    """Every column that may be an input. Whether it is one also depends on the other files."""
    inputs: dict[int, Column] = {}
    left_out: dict[str, list[int]] = {"text": [], "dates": [], "row numbers or nameless": []}
    for column, name in enumerate(table.names):
        if column in header.taken:
            continue
        numbers = table.numbers(column)
        levels = possible_levels(table, column) if numbers.is_text else []
        if is_index(name):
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
