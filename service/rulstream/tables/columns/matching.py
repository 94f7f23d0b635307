"""Which of a file's columns is which of a model's: by name, or by position if the values fit."""

import numpy as np

from rulstream.arrays import Flags, Floats
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.model.screening import Conditions
from rulstream.names import key
from rulstream.tables.columns.header import CYCLE_NAMES, ENGINE_NAMES, Header, is_index
from rulstream.tables.columns.keys import (
    ClockColumns,
    Keys,
    calendar_clocks,
    claim,
    likely_clocks,
    likely_id,
    may_count_up,
    with_partner,
)
from rulstream.tables.columns.times import holds_dates, is_dated
from rulstream.tables.columns.values import read_values
from rulstream.tables.escaping import escape
from rulstream.tables.hints import ROW_ORDER, Hints
from rulstream.tables.parsing.dates import DAY
from rulstream.tables.parsing.table import Table, listed, quote

SAMPLE_ROWS = 400


def match_columns(
    table: Table, header: Header, model: Manifest, hints: Hints, partial: bool
) -> tuple[Keys, list[int | None]]:
    """The keys, and the column of each setting and sensor: None for a sensor that is not there.

    With `partial`, the table may have as few of them as one.
    """
    engine = header.take_given(hints.id, "--id", table) if hints.id else None
    counted = hints.cycle == ROW_ORDER
    cycle = None
    if hints.cycle and not counted:
        cycle = header.take_given(hints.cycle, "--cycle", table)
    values = _by_name(table, header, model, hints)
    if engine is None:
        engine = header.take([model.engine.name, *ENGINE_NAMES, *model.engine.aliases])
    clock = () if counted else _clock_by_name(table, header, model, cycle)
    header.taken.update(clock)
    if None in values and not (partial and set(values) != {None}):
        values = _by_position(table, header, model, values, fixed=bool(hints.column))

    # An id and a cycle with unknown names stand before the values, in that order.
    first_value = min(column for column in values if column is not None)
    before = [column for column in _unclaimed(table, header) if column < first_value]
    wanted = ["engine id"] * (engine is None) + ["cycle"] * (not clock and not counted)
    if len(before) == len(wanted) > 0:
        guessed = dict(zip(wanted, before, strict=True))
        engine = guessed.get("engine id", engine)
        if (
            "cycle" in guessed
            and not (model.time_step or model.timing)
            and _may_be_cycle(table, guessed["cycle"])
        ):
            clock = (guessed["cycle"],)
        header.taken.update(before)
        read_as = [
            f"column {table.label(column)} as the {role}" for role, column in guessed.items()
        ]
        table.notices.append(f"Read {' and '.join(read_as)}, by position.")
    found = table.labels(range(table.width))
    if engine is None and not table.names:
        raise InvalidInput(f"there is no engine id among columns {found}. Name it with --id")
    if not clock and not counted:
        raise InvalidInput(
            f"there is no cycle column ({quote(model.cycle.name)}) among {found}. Name it with "
            "--cycle, or use --cycle rows if each engine's rows are in order from its first cycle"
        )
    keys = Keys(likely_id(table, header, clock, set()) if engine is None else engine, clock)
    claim(table, header, keys, guessed_id=engine is None)
    return keys, values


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


def _may_be_cycle(table: Table, column: int) -> bool:
    return not table.names or table.names[column].isdecimal() or may_count_up(table, column)


def _by_position(
    table: Table, header: Header, model: Manifest, named: list[int | None], fixed: bool
) -> list[int | None]:
    """A run of columns whose values fit the model, or else the named ones if they are enough."""
    conditions = Conditions(model.conditions, model.setting_scales)
    sample = table.sample(SAMPLE_ROWS)
    claimed = {column for column in named if column is not None}
    numbers = {one: sample.numbers(one) for one in sorted({*_unclaimed(table, header), *claimed})}
    free = [column for column in numbers if column in claimed or not numbers[column].is_text]
    inputs = model.settings + model.sensors

    def misfits(columns: list[int | None]) -> Flags:
        return _misfits(conditions, read_values(sample, columns, inputs, None))

    # Names are believed unless the values under several of them belong elsewhere.
    settings, names = len(model.settings), model.column_names
    believed = fixed or misfits(named).sum() <= 1
    runs: list[list[int | None]] = [
        list(free[start : start + len(named)]) for start in range(len(free) - len(named) + 1)
    ]
    if None not in named[:settings] and believed:
        runs = [run for run in runs if all(one in (None, run[n]) for n, one in enumerate(named))]
    # One sensor may be dead, but two columns that changed places must not pass.
    fitting = [
        run for run in runs if _fits(read_values(sample, run, inputs, None), misfits(run), settings)
    ]
    if not table.names:
        fitting = [run for run in fitting if run[0] == 2] or fitting
    if len(fitting) == 1:
        run = [column for column in fitting[0] if column is not None]
        header.taken = header.taken - claimed | set(run)
        table.notices.append(
            f"Read columns {table.label(run[0])} to {table.label(run[-1])} as {names[0]} to "
            f"{names[-1]}, by position: their values fit the model's ranges."
        )
        return fitting[0]

    lacking = [name for name, column in zip(names, named, strict=True) if column is None]
    if None not in named[:settings] and 3 * len(lacking) <= len(model.sensors):
        table.notices.append(
            f"There is no column for {listed(lacking)}: read as missing. If it has another name, "
            "give that with --column."
        )
        return named
    cause = f"it has {len(free)} columns of numbers for the model's {len(named)}"
    if fitting:
        cause = "several runs of columns would fit"
    elif runs:
        wrong = min((misfits(run) for run in runs), key=np.count_nonzero)
        unfit = listed([names[place] for place in np.flatnonzero(wrong)]) or "them"
        cause = f"the values do not fit the model's ranges for {unfit}"
    raise InvalidInput(
        f"there is no column named {listed(lacking)}, and position does not tell: {cause}. "
        f"Check the units and the order, or map columns with --column {lacking[0]}=COLUMN"
    )


def _misfits(conditions: Conditions, values: Floats) -> Flags:
    """For each column, whether most of the values that it has are implausible."""
    misfits: Flags = 2 * conditions.usable(values).sum(axis=0) < np.isfinite(values).sum(axis=0)
    return misfits


def _fits(values: Floats, misfits: Flags, settings: int) -> bool:
    unusable = misfits | np.isnan(values).all(axis=0)
    enough = 3 * unusable.sum() <= len(unusable) - settings
    return bool(enough and not unusable[:settings].any() and misfits.sum() <= (len(misfits) > 9))
