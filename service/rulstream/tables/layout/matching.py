"""Which of a file's columns is which of a model's: by name, or by position if the values fit."""

import numpy as np

from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.names import key
from rulstream.tables.columns.header import CYCLE_NAMES, ENGINE_NAMES, Header, is_index
from rulstream.tables.columns.times import holds_dates, is_dated
from rulstream.tables.columns.values import read_values, trained_range
from rulstream.tables.escaping import escape
from rulstream.tables.hints import ROW_ORDER, Hints
from rulstream.tables.layout.keys import (
    ClockColumns,
    Keys,
    calendar_clocks,
    likely_clocks,
    no_clock,
    settled_keys,
    tag_answer,
    with_partner,
)
from rulstream.tables.parsing.dates import DAY
from rulstream.tables.parsing.table import SAMPLE_ROWS, Table, listed, quote
from rulstream.tables.questions import Question, option


def match_columns(
    table: Table, header: Header, model: Manifest, hints: Hints, partial: bool
) -> tuple[Keys, list[int | None]]:
    """The keys, and the column of each setting and sensor: None for a sensor that is not there.

    With `partial`, the table may have as few of them as one.
    """
    engine = header.take_given(hints.id, "--id", table) if hints.id else None
    counted = hints.cycle == ROW_ORDER
    cycle = (
        header.take_given(hints.cycle, "--cycle", table) if hints.cycle and not counted else None
    )
    values = _by_name(table, header, model, hints)
    if engine is None:
        engine = header.take([model.engine.name, *ENGINE_NAMES, *model.engine.aliases])
    clock = () if counted else _clock_by_name(table, header, model, cycle)
    header.taken.update(clock)
    in_order = hints.by_position or all(one.isdecimal() or is_index(one) for one in table.names)
    if hints.by_position or (None in values and not (partial and set(values) != {None})):
        header.taken -= set(values)
        values = _by_position(table, header, model, values, in_order, bool(hints.column))
        header.taken.update(column for column in values if column is not None)
    if in_order:  # An id and a cycle stand before the values, in that order.
        before = [n for n in _unclaimed(table, header) if n < (values[0] or 0)]
        if len(before) == (engine is None) + (not clock and not counted):
            engine = before.pop(0) if engine is None else engine
            clock = clock or tuple(before)
    if engine is None and not table.names and not hints.engine:
        raise Question("it has no header, and position does not tell the id", option("id", "1"))
    if not clock and not counted:
        raise no_clock(table, header)
    return settled_keys(table, header, hints, engine, clock), values


def _clock_by_name(
    table: Table, header: Header, model: Manifest, given: int | None
) -> ClockColumns:
    column = given
    if model.timing and column is None:
        dated = [one for one in likely_clocks(table, header) if is_dated(table, one)]
        named = [one for one in dated if one[0] in header.find([model.cycle.name])] or dated
        if named:
            return [one for one in named if one[0] == named[0][0]][-1]
        return tuple(header.find(CYCLE_NAMES)[:1])
    if model.timing and column is not None:
        return with_partner(table, header, column)[-1]
    if column is None:
        column = header.take([model.cycle.name, *CYCLE_NAMES, *model.cycle.aliases])
    if column is None and not model.time_step:
        ages = (one for one in likely_clocks(table, header) if not holds_dates(table, one[0]))
        return next((one for one in ages if len(one) == 1), ())
    if model.time_origin is not None:
        # Under another name, a time may well be in another unit than the model's.
        return () if column is None else (column,)
    if column is None:  # Dates have their own unit, so any column of them will do.
        clocks = [one for one in likely_clocks(table, header) if is_dated(table, one)]
    elif key(table.name(column)) == "year":
        clocks = calendar_clocks(Header(table.names)) or [(column,)]
    else:
        clocks = with_partner(table, header, column)
    clocks = [one for one in clocks if one[0] == clocks[0][0]] or [()]
    return clocks[-1] if (model.time_step or DAY) < DAY else clocks[0]


def _by_name(table: Table, header: Header, model: Manifest, hints: Hints) -> list[int | None]:
    wanted = model.settings + model.sensors
    values: list[int | None] = [None] * len(wanted)
    for name, given in hints.column.items():
        known = [n for n, one in enumerate(wanted) if Header([one.name, *one.aliases]).has(name)]
        if not known:
            names = listed(model.column_names)
            raise InvalidInput(f"--column: the model has no {quote(name)}, only {names}")
        values[known[0]] = header.take_given(given, "--column", table)
    # Exact names first: two of the model's may differ only in case or punctuation.
    for exact in (True, False):
        for place, one in enumerate(wanted):
            if values[place] is None:
                values[place] = header.take([one.name, escape(one.name), *one.aliases], exact=exact)
    return values


def _unclaimed(table: Table, header: Header) -> list[int]:
    indexed = bool(table.names) and is_index(table.names[0])
    return [column for column in range(indexed, table.width) if column not in header.taken]


def _by_position(
    table: Table,
    header: Header,
    model: Manifest,
    named: list[int | None],
    in_order: bool,
    mapped: bool,
) -> list[int | None]:
    """With `in_order`, a run of columns whose values fit the model. Else the named ones."""
    sample, names, settings = table.sample(SAMPLE_ROWS), model.column_names, len(model.settings)
    free = [n for n in _unclaimed(table, header) if n in named or not sample.numbers(n).is_text]
    runs = [free[start : start + len(named)] for start in range(len(free) - len(named) + 1)]
    (low, high), fitting, closest = trained_range(model), [], names
    for run in [] if mapped else runs:
        values = read_values(sample, run, model.settings + model.sensors, None)
        misfits = 2 * ((values >= low) & (values <= high)).sum(axis=0) <= len(values)
        closest = min(closest, [names[n] for n in np.flatnonzero(misfits)], key=len)
        # One sensor of many may be dead, but two columns that changed places must not pass.
        if misfits.sum() <= (len(names) > 9) and not misfits[:settings].any():
            fitting.append(run)
    fitting = [run for run in fitting if run[0] == 2 and not table.names] or fitting
    lacking = [name for name, column in zip(names, named, strict=True) if column is None]
    doubt, mapping = (
        f"there is no column named {listed(lacking)}",
        f"{[*lacking, 'NAME'][0]}=COLUMN",
    )
    if len(fitting) == 1:
        first, last = table.label(fitting[0][0]), table.label(fitting[0][-1])
        fit = f"columns {first} to {last} fit the ranges of {names[0]} to {names[-1]}"
        if not in_order:
            raise Question(f"{doubt}, but {fit}", option("by_position"), option("column", mapping))
        table.notices.append(f"Read by position: {fit}.")
        return list(fitting[0])
    if not in_order and None not in named[:settings] and 3 * len(lacking) <= len(model.sensors):
        table.notices.append(
            f"There is no column for {listed(lacking)}: read as missing. If it has another name, "
            "give that with --column."
        )
        return named
    if in_order:
        cause = f"the values do not fit the model's ranges for {listed(closest)}"
        if len(fitting) > 1 or not runs:
            cause = f"it has {len(free)} columns of numbers for the model's {len(named)}"
        raise InvalidInput(f"position does not tell the columns: {cause}. Name them with --column")
    answers = [
        option("column", mapping),
        option("tag_pattern", "{engine}.{sensor}") + ", or as your tags are named",
    ]
    if set(named) == {None}:
        is_tall = not table.tags and len(free) < len(named)
        answers = [tag_answer(table), answers[0]] if is_tall else answers[::-1]
    raise Question(f"{doubt}, only {table.labels(range(table.width))}", *answers)
