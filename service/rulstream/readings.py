"""Readings in columns: the form in which they travel from a request or a file to the model."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.errors import InvalidInput

MAX_CYCLE = 2_000_000_000
# Times are seconds since 1970, from 1900 to 2200.
MIN_TIME, MAX_TIME = -2_208_988_800, 7_258_118_400
MAX_VALUE = 1e30  # well inside float32
MAX_ID_LENGTH = 128
MAX_CLOSED_LIVES = 1000
# U+FFFD stands in for bytes that were not UTF-8, so two different ids could share it.
_BARRED = r"/\x00-\x1f\x7f-\x9f\ufffd"
ENGINE_ID_PATTERN = rf"^\.*[^.{_BARRED}][^{_BARRED}]*$"
ENGINE_ID_RULE = (
    f"use 1 to {MAX_ID_LENGTH} characters of UTF-8, with no slash or control character, "
    "and not just dots"
)
_EPOCH = datetime(1970, 1, 1)
_ENGINE_ID = re.compile(ENGINE_ID_PATTERN)

JsonReading = dict[str, Any]
"""One validated reading, with its settings and sensors as lists of numbers, and any `time` in
seconds since 1970."""


def check_engine_id(engine_id: str) -> str:
    if len(engine_id) > MAX_ID_LENGTH or not _ENGINE_ID.fullmatch(engine_id):
        raise InvalidInput(f"engine_id: {ENGINE_ID_RULE}")
    return engine_id


@functools.lru_cache(4096)
def timestamp(seconds: float) -> str:
    """RFC 3339 in UTC, with a fraction only if there is one."""
    return (_EPOCH + timedelta(seconds=seconds)).isoformat() + "Z"


def cuts_between(lengths: Ints, size: int) -> Ints:
    """Before which lives to cut, for parts of about `size` readings."""
    return np.flatnonzero(np.diff((lengths.cumsum() - 1) // size)) + 1


@dataclass(slots=True)
class Readings:
    """`values` is [readings, settings + sensors] in the model's order, NaN where missing."""

    engine_ids: list[str]
    cycles: Ints
    values: Floats
    times: Doubles | None = None
    """Seconds since 1970, NaN where a reading has no date; None if none has.

    For a timed bundle each row is a sample: it has a time, its cycle is 0, and its `values` follow
    `lives.steps.sample_columns`, with NaN for those that it does not name.
    """
    lives: Ints | None = None
    """The life that each counted reading names, 0 where it names none; None if none does."""

    @property
    def dates(self) -> Doubles:
        """`times`, as an array in any case."""
        return np.full(len(self), np.nan) if self.times is None else self.times

    @property
    def named_lives(self) -> Ints:
        """`lives`, as an array in any case."""
        return np.zeros(len(self), np.int64) if self.lives is None else self.lives

    def __len__(self) -> int:
        return len(self.engine_ids)

    def take(self, rows: Ints) -> "Readings":
        engine_ids = [self.engine_ids[row] for row in rows.tolist()]
        times = None if self.times is None else self.times[rows]
        lives = None if self.lives is None else self.lives[rows]
        return Readings(engine_ids, self.cycles[rows], self.values[rows], times, lives)

    @staticmethod
    def join(parts: Sequence["Readings"]) -> "Readings":
        dated = any(part.times is not None for part in parts)
        named = any(part.lives is not None for part in parts)
        return Readings(
            [engine_id for part in parts for engine_id in part.engine_ids],
            np.concatenate([part.cycles for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.dates for part in parts]) if dated else None,
            np.concatenate([part.named_lives for part in parts]) if named else None,
        )

    def by_engine(self, rows: Ints) -> tuple[list[str], Ints, Ints]:
        """These rows' engines as first seen, the rows by engine in order, and each one's count."""
        engine_ids = [self.engine_ids[row] for row in rows.tolist()]
        if len(set(engine_ids)) == len(rows):
            return engine_ids, rows, np.ones(len(rows), np.int64)
        number = {engine_id: n for n, engine_id in enumerate(dict.fromkeys(engine_ids))}
        owners = np.fromiter(map(number.__getitem__, engine_ids), np.int64, len(rows))
        keys: list[np.ndarray] = [self.cycles[rows], owners]
        if self.times is not None:
            keys.insert(0, self.times[rows])
        return list(number), rows[np.lexsort(keys)], np.bincount(owners)


def as_readings(given: Sequence[JsonReading]) -> Readings:
    values: list[float | None] = []  # flat, as numpy takes long over nested lists
    for one in given:
        values += one.get("settings", ())
        values += one["sensors"]
    times = [one.get("time") for one in given]
    lives = [one.get("life") or 0 for one in given]
    return Readings(
        [one["engine_id"] for one in given],
        np.array([one.get("cycle", 0) for one in given], np.int64),
        np.fromiter(values, np.float32, len(values)).reshape(len(given), -1),  # None is NaN
        None if times.count(None) == len(times) else np.array(times, np.float64),
        np.array(lives, np.int64) if any(lives) else None,
    )
