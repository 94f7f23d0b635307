"""The bytes of an engine's head: all that its next reading and its prediction need.

A head is one record of fixed size, little-endian, and then as JSON any events that are in force.
It is a cache: `pages` and `catalogue` hold the truth.
"""

import functools
import hashlib
import os
from collections.abc import Sequence

import numpy as np
import orjson

from rulstream.lives.advance import Advancer
from rulstream.lives.events import Event
from rulstream.lives.samples import Records
from rulstream.stores.earlier_formats import read_head

FORMAT = 3

# A head's 64-bit words add up to this, so damage shows.
SEAL = np.uint64(0x72756C7374726561)
# Compare-and-set looks at a head's first bytes: its revision.
TOKEN_SIZE = 8

_FIELDS = [
    ("revision", "<u8"),  # random, so a deleted and re-created engine never repeats one
    ("format", "<u4"),
    ("band", "<u2"),  # as filed in the fleet index
    ("in_hand_at", "<i2"),  # the best status since it was taken in hand; -1 once it got worse
    ("checksum", "<u8"),
    ("model", "<u8"),  # the key of the model that made its progress and scores
    ("updated_at", "<f8"),
    ("entries", "<u4"),  # the window's length,
    ("size", "<u4"),  # and the bytes of its records
    ("closed_rows", "<u4"),  # the readings of the closed lives
    ("ended", "<u4"),  # the cycle at which the life before ended
    ("scored_lives", "<u4"),  # these four are the model's scores on lives that ended in failure
    ("scored_cycles", "<u4"),
    ("covered_cycles", "<u8"),
    ("squared_error", "<f8"),
]
_FORMAT_AT, _MODEL_AT = slice(8, 12), slice(24, 32)
_SHARED_OUTPUTS = 4  # rul, lower, upper and anomaly


class HeadFormat:
    """The heads of one model."""

    def __init__(self, advancer: Advancer, earlier_width: int) -> None:
        self.earlier_width = earlier_width
        fields = np.dtype([*_FIELDS, ("progress", advancer.progress_type)])
        self.type = np.dtype([*fields.descr, ("padding", "u1", (-fields.itemsize % 8,))])
        self._shown = advancer.shown
        reading = self.type["progress"][self._shown]
        self._shared_size = 4 * _SHARED_OUTPUTS + (
            _offset(self.type, "progress")
            + _offset(self.type["progress"], self._shown)
            + _offset(reading, "outputs")
        )
        parts = advancer.model.key, advancer.manifest.timing, advancer.columns.tolist(), self.type
        self._key = hashlib.sha256(repr(parts).encode()).digest()[:8]
        self.key = int.from_bytes(self._key, "little")
        """Names all that a checkpoint or a head's progress depends on."""
        blank = np.zeros(1, self.type)
        blank["progress"], blank["in_hand_at"] = (
            advancer.begin(1, np.nan if advancer.rules else 0),
            -1,
        )
        self._blank = blank.tobytes()

    def decode(self, blobs: Sequence[bytes | None]) -> tuple[Records, list[bytes]]:
        """The records, and each one's events as JSON.

        A missing or damaged head reads as that of an engine never seen, with format 0. Of another
        model's head, only what all models share is filled in.
        """
        size, start = self.type.itemsize, FORMAT.to_bytes(4, "little")
        usual = [
            blob
            for blob in blobs
            if blob
            and len(blob) == size
            and blob[_MODEL_AT] == self._key
            and blob[_FORMAT_AT] == start
        ]
        if len(usual) == len(blobs):
            records = np.frombuffer(bytearray().join(usual), self.type)
            if (_sums(records) == SEAL).all():
                return records, [b""] * len(blobs)
        parts = [self._parts(blob) for blob in blobs]
        records = np.frombuffer(bytearray().join([record for record, _ in parts]), self.type)
        return records, [events for _, events in parts]

    def _parts(self, blob: bytes | None) -> tuple[bytes, bytes]:
        if not blob or len(blob) % 8 or np.frombuffer(blob, "<u8").sum() != SEAL:
            return self._blank, b""
        found = int.from_bytes(blob[_FORMAT_AT], "little")
        if found == FORMAT and blob[_MODEL_AT] == self._key:
            return blob[: self.type.itemsize], blob[self.type.itemsize :]
        if found == FORMAT:
            return blob[: self._shared_size] + self._blank[self._shared_size :], b""
        record = np.frombuffer(bytearray(self._blank), self.type)
        record["format"] = found
        if found < FORMAT:
            earlier, progress = read_head(blob, self.earlier_width), record["progress"]
            record["band"], record["updated_at"] = earlier.band, earlier.updated_at
            progress["life"], progress["heard"] = earlier.life, earlier.time
            shown = progress[self._shown]
            shown["count"], shown["cycle"] = earlier.readings, earlier.cycle
            shown["outputs"][0, :3] = earlier.estimate
        return record.tobytes(), b""

    def encode(self, records: Records, events: Sequence[bytes]) -> list[bytes]:
        """Give each head a new revision, and seal it."""
        records["revision"] = np.frombuffer(os.urandom(8 * len(records)), "<u8")
        records["checksum"] += SEAL - _sums(records)
        if not any(events):
            return as_bytes(records)
        sums = [np.frombuffer(text, "<u8").sum() for text in events]
        records["checksum"] -= np.array(sums, np.uint64)
        return [record + text for record, text in zip(as_bytes(records), events, strict=True)]


def encode_events(events: Sequence[Event]) -> bytes:
    """Padded to whole words."""
    text = orjson.dumps(events, option=orjson.OPT_SERIALIZE_NUMPY) if events else b""
    return text + b" " * (-len(text) % 8)


@functools.lru_cache(4096)
def decode_events(text: bytes) -> tuple[Event, ...]:
    return tuple(Event(**fields) for fields in orjson.loads(text))


def as_bytes(records: Records) -> list[bytes]:
    blobs: list[bytes] = records.view(f"V{records.itemsize}").tolist()
    return blobs


def _offset(dtype: np.dtype[np.void], name: str) -> int:
    assert dtype.fields
    return dtype.fields[name][1]


def _sums(records: Records) -> np.ndarray:
    words = np.frombuffer(records, "<u8").reshape(len(records), records.itemsize // 8)
    sums: np.ndarray = words.sum(axis=1)
    return sums
