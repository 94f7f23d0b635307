"""Reads formats 1 and 2, of the releases 0.1 and 0.2. An engine's next commit makes it format 3.

A *row* was a cycle, `width` values and the estimate made at it. Format 2 could add its time, and to
a timed step its samples. The window held the open life's rows, and record N the closed life N.
"""

import math
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from rulstream.lives.events import Event
from rulstream.lives.samples import SAMPLE, as_counted, joined, merge
from rulstream.stores.catalogue import Life, Page, known
from rulstream.stores.pages import CATALOGUE_TAG, ISSUED, NO_SAMPLES, Contents, is_entry

# After the revision: format, life, model, time, readings, window's length, band and scored lives.
_HEAD = struct.Struct("<8xII8xI4xdIIH6xI16x")
# A head of format 2 ends with its open step, and then these: its time, and that step's size.
_EXTRAS = struct.Struct("<40xd52xI")
# Before a window that had rolled: the readings that had left it, the last one's cycle or step,
# and the cycle or step at which the age was 0.
_PAST, _PAST_TAG = struct.Struct("<4xQdq"), b"\xff\xff\xff\xff"
_CLOSED = struct.Struct("<B?qddI")
_TIME = struct.Struct("<d")
NO_STATUS = 255
"""These formats kept no status with an estimate."""


class EarlierHead(NamedTuple):
    life: int
    issuer: int
    updated_at: float
    readings: int
    band: int
    scored_lives: int
    cycle: int
    estimate: tuple[float, ...]
    time: float
    open_step: bytes


def read_head(blob: bytes, width: int) -> EarlierHead:
    """`blob` must be whole."""
    found, life, issuer, updated_at, readings, _, band, scored = _HEAD.unpack_from(blob)
    last = blob[_HEAD.size :].ljust(_row_size(width), b"\0")
    cycle, *estimate = struct.unpack_from(f"<I{4 * width}x3f", last)
    time, open_step = math.nan, b""
    if found == 2:
        end = len(blob) - _EXTRAS.size
        time, size = _EXTRAS.unpack_from(blob, end)
        open_step = blob[end - size : end]
    facts = life, issuer, updated_at, readings, band, scored
    return EarlierHead(*facts, cycle, tuple(estimate), time, open_step)


def _row_size(width: int) -> int:
    return 16 + 4 * width


def is_row(blob: bytes, width: int, timed: bool) -> bool:
    rest = len(blob) - _row_size(width) - _TIME.size
    if blob[1:4] == _PAST_TAG[1:]:
        return False
    return rest > 0 and rest % SAMPLE.itemsize == 0 if timed else rest in (0, -_TIME.size)


def could_be_ours(blob: bytes, width: int, timed: bool) -> bool:
    """Whether an item of a window, of any format, may be of equipment with so many columns."""
    if is_entry(blob):
        return int.from_bytes(blob[4:6], "little") == (0 if timed else width)
    return blob.startswith(CATALOGUE_TAG) or is_row(blob, width, timed)


def read_life(
    blobs: Sequence[bytes], width: int, timed: bool, issuer: int
) -> tuple[Life, list[bytes]]:
    """A window's rows as a life of one page, and the blobs that are no part of it."""
    rows = [blob for blob in blobs if is_row(blob, width, timed)]
    pasts = [blob for blob in blobs if blob.startswith(_PAST_TAG) and len(blob) >= _PAST.size]
    size = _row_size(width)
    row_type = np.dtype([("cycle", "<u4"), ("values", "<f4", (width,)), ("estimate", "<f4", 3)])
    fixed = np.frombuffer(b"".join(row[:size] for row in rows), row_type)
    times = np.array(
        [(*_TIME.unpack_from(row, size),)[0] if row[size:] else np.nan for row in rows]
    )
    issued = np.zeros(len(rows), ISSUED)
    issued["at"], issued["estimate"] = times if timed else fixed["cycle"], fixed["estimate"]
    issued["status"], issued["issuer"] = NO_STATUS, issuer
    if timed:
        packs = (np.frombuffer(row[size + _TIME.size :], SAMPLE) for row in rows)
        records = joined(NO_SAMPLES, *packs)
    else:
        records = as_counted(fixed["cycle"], times, fixed["values"])
    # A crash of Redis could double rows. Of each, the one written last stands.
    contents = Contents(records[merge(records, replace=True).kept], issued[fixed["cycle"] > 0])
    life = Life([Page(_contents=contents)])
    if pasts and rows:
        readings, position, offset = _PAST.unpack_from(pasts[0])
        note_past(life, readings, 0 if timed else offset)
        contents.last_step, contents.last_age = position, position - offset
    return life, [blob for blob in blobs if not is_row(blob, width, timed) and blob not in pasts]


def note_past(life: Life, readings: int, origin: int) -> None:
    """So many readings had rolled out of the life's window."""
    first = float(life.pages[0].contents.records["at"][0])
    life.pages[0].readings, life.origin = readings, origin
    life.fixed_until = math.nextafter(first, -math.inf)


def read_closed(
    record: bytes | None, number: int, width: int, timed: bool, issuer: int
) -> tuple[Life, Event] | None:
    """A closed life and its overhaul; None unless the record is whole."""
    if not record or len(record) <= 2 or record[0] not in (1, 2):
        return None
    if record[0] == 1:
        cuts = [*range(2, len(record), _row_size(width)), len(record)]
        failed, time = bool(record[1]), math.nan
        cycle = int.from_bytes(record[cuts[-2] :][:4], "little")
    else:
        try:
            _, failed, cycle, time, _, count = _CLOSED.unpack_from(record)
            sizes = struct.unpack_from(f"<{count}I", record, _CLOSED.size)
        except struct.error:
            return None
        cuts = list(accumulate(sizes, initial=_CLOSED.size + 4 * count))
    life, unreadable = read_life([record[a:b] for a, b in pairwise(cuts)], width, timed, issuer)
    if unreadable or cuts[-1] != len(record):
        return None
    life.end = f"overhaul-{number}"
    return life, Event("overhaul", life.end, cycle or None, known(time), failed=failed)
