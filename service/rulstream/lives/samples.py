"""What an engine sends, as records in order of their position `at`: a cycle, or a time.

A counted reading is one record with all of its values. A timed sample is a record for each value.
"""

import functools
import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Flags, Floats, Ints

Records = NDArray[np.void]
SAMPLE = np.dtype([("at", "<f8"), ("value", "<f4"), ("column", "<u2")])
# The column of a sample that has no value. It only says that the step had a report.
NO_COLUMN = 2**16 - 1


@functools.cache
def counted_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("at", "<f8"), ("time", "<f8"), ("values", "<f4", (width,))])


def as_counted(cycles: Ints, times: Doubles | None, values: Floats) -> Records:
    records = np.empty(len(cycles), counted_type(values.shape[1]))
    records["at"], records["values"] = cycles, values
    records["time"] = np.nan if times is None else times
    return records


def as_samples(times: Doubles, values: Floats, columns: Ints) -> tuple[Records, Ints]:
    """The values that rows hold, NaN being none, and each one's row. `columns` numbers them."""
    present = values == values
    reports = ~present.any(axis=1)
    present[:, 0] |= reports
    rows, places = present.nonzero()
    samples = np.empty(len(rows), SAMPLE)
    samples["at"], samples["value"] = times.take(rows), values[present]
    samples["column"] = columns.take(places)
    if reports.any():
        samples["value"][reports[rows]], samples["column"][reports[rows]] = 0, NO_COLUMN
    return samples, rows


def width_of(records: Records) -> int:
    """How many values a counted reading has; 0 for samples."""
    return 0 if records.dtype == SAMPLE else records["values"].shape[1]


def widened(readings: Records, width: int) -> Records:
    """With at least so many values. Those of the columns that were added later are missing."""
    if (lacking := width - width_of(readings)) <= 0:
        return readings
    values = np.pad(readings["values"], ((0, 0), (0, lacking)), constant_values=np.nan)
    return as_counted(readings["at"], readings["time"], values)


def joined(*parts: Records) -> Records:
    """`np.concatenate`, which is slow on records."""
    if len({part.itemsize for part in parts}) > 1:
        width = max(map(width_of, parts))
        parts = tuple(widened(part, width) for part in parts)
    raw = [np.ascontiguousarray(part).view(np.uint8).data for part in parts]
    return np.frombuffer(bytearray().join(raw), parts[0].dtype)


def starts_of(*keys: np.ndarray) -> Flags:
    """For sorted keys, where a run of equal ones starts."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def fingerprints(readings: Records) -> NDArray[np.uint64]:
    """Equal for counted readings of one cycle and the same values. A missing value adds nothing,
    so a column that is added later changes none."""
    values = readings["values"] + np.float32(0)
    words = np.where(np.isnan(values), 0, values.view("<u4") + np.uint64(1))
    multipliers = _multipliers(values.shape[1] + 1)
    prints: NDArray[np.uint64] = words @ multipliers[1:]
    return prints + readings["at"].astype(np.uint64) * multipliers[:1]


@functools.cache
def _multipliers(count: int) -> NDArray[np.uint64]:
    words = np.frombuffer(hashlib.shake_128(b"rulstream").digest(8 * count), "<u8")
    odd: NDArray[np.uint64] = words | np.uint64(1)
    return odd


class Merged(NamedTuple):
    kept: Ints
    """The records that stay, in order."""
    repeats: Flags
    """For each record, whether an earlier one has its place and the same values."""
    clashes: Flags
    """For each record, whether an earlier one has its place and other values."""


def merge(records: Records, owners: Ints | None = None, *, replace: bool = False) -> Merged:
    """Count each record once. Of two that clash the earlier stays, or with `replace` the later."""
    is_timed = records.dtype == SAMPLE
    keys = [records["column"], records["at"]] if is_timed else [records["at"]]
    if owners is not None:
        keys.append(owners)
    order = np.lexsort(keys)
    first = starts_of(*(key[order] for key in keys))
    repeats, clashes = np.zeros(len(order), bool), np.zeros(len(order), bool)
    if first.all():
        return Merged(order, repeats, clashes)
    contents = (records["value"] if is_timed else fingerprints(records))[order]
    same = contents == contents[first][first.cumsum() - 1]
    repeats[order], clashes[order] = same & ~first, ~same
    return Merged(order[np.append(first[1:], True) if replace else first], repeats, clashes)
