"""The settings and sensors of a table, as one array. A cell that is no measurement is missing."""

from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Doubles, Floats
from rulstream.model.bundle import Column, Manifest
from rulstream.quality import BEYOND_MEASURE, sentinels
from rulstream.tables.columns.words import read_words
from rulstream.tables.parsing.table import Table, quote


def read_values(
    table: Table, places: Sequence[int | None], inputs: Sequence[Column], model: Manifest | None
) -> Floats:
    """[rows, inputs], NaN where missing. `places` has each input's column, if there is one."""
    values = np.empty((len(inputs), len(table)), np.float32)
    ranges = list(zip(*trained_range(model), strict=True)) if model else []
    for n, (column, one) in enumerate(zip(places, inputs, strict=True)):
        if column is None:
            values[n] = np.nan
        elif one.levels:
            values[n] = read_words(table, column, one)
        else:
            values[n] = _measured(table, column, ranges[n] if n < len(ranges) else None)
    return np.ascontiguousarray(values.T)


def trained_range(model: Manifest) -> tuple[Doubles, Doubles]:
    """The least and the greatest plausible value of each setting and sensor."""
    low, high = zip(*((one.low, one.high) for one in model.conditions), strict=True)
    return np.min(low, axis=0), np.max(high, axis=0)


def _measured(table: Table, column: int, usual: tuple[float, float] | None) -> Doubles:
    numbers = table.numbers(column)
    # A word is a historian's status, but a malformed number casts doubt on how the row was read.
    table.reject_numbers(numbers.malformed, column)
    unit = f" in {quote(numbers.unit)}" if numbers.unit else ""
    table.note_missing(numbers.unreadable & ~numbers.malformed, column, f"is not a number{unit}")
    if unit:
        table.notices.append(f"Column {table.label(column)} was read as numbers{unit}.")
    # Most columns have no sentinel, which their two extremes show.
    values = numbers.values
    ends = np.array([end.reduce(values, initial=0) for end in (np.fmin, np.fmax)])
    if not sentinels(ends, 0, 0).any():
        return values
    found = sentinels(values, *(usual or _usual_range(values[~sentinels(values, 0, 0)])))
    table.note_missing(found, column, "stands for no value")
    return np.where(found, np.nan, values)


def _usual_range(others: Doubles) -> tuple[float, float]:
    """Wide enough that a real 999 among readings of 900 stays."""
    others = others[np.isfinite(others)]
    if not len(others):
        return 0, BEYOND_MEASURE
    low, high = np.quantile(others, [0.01, 0.99])
    margin = max(2 * (high - low), abs(low), abs(high))
    return min(low - margin, others.min()), max(high + margin, others.max())
