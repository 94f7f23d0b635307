"""The bytes of a row and of an engine's head.

Format 2 only adds to format 1, and an engine keeps format 1 until it needs more. So nothing is
migrated, and the first release goes on sharing such engines. It leaves the others alone.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.stores.rows import SAMPLE, TIME, Records, Rows, as_bytes

FORMAT = 2

# A head's 64-bit words add up to this, so damage shows.
SEAL = np.uint64(0x72756C7374726561)
# Compare-and-set looks at a head's first bytes: its revision.
TOKEN_SIZE = 8

_HEAD_FIELDS = [
    ("revision", "<u8"),  # random, so a deleted and re-created engine never repeats one
    ("format", "<u4"),
    ("life", "<u4"),
    ("checksum", "<u8"),
    ("model", "<u8"),
    ("updated_at", "<f8"),
    ("readings", "<u4"),  # that this life's estimate rests on; 0 in the shop
    ("stored", "<u4"),  # the length of the window
    ("status", "<u2"),  # as filed in the fleet index
    ("ignored", "<u2"),  # unusable values in the last reading
    ("gap", "<u4"),  # cycles from the reading before the last
    ("scored_lives", "<u4"),  # these four are `model`'s scores on lives that ended in failure
    ("scored_cycles", "<u4"),
    ("squared_error", "<f8"),
    ("covered_cycles", "<u4"),
]
_FORMAT_AT, _MODEL_AT = slice(8, 12), slice(24, 32)
_TWO = (2).to_bytes(4, "little")

# A head of format 2 goes on with its open step, and ends with these. `fleet.heads` explains them.
_EXTRA_TIMES = ("since", "time", "anchor_time", "pace", "ahead")
_EXTRA_COUNTS = (
    *("settled_size", "settled_width", "echoed", "resent"),
    *("jumped", "open_used", "padding", "open_size"),
)
EXTRAS = np.dtype(
    [
        *((name, "<i8") for name in ("origin", "offset", "anchor_age", "settled_age")),
        *((name, "<f8") for name in _EXTRA_TIMES),
        *((name, "<u4") for name in _EXTRA_COUNTS),
    ]
)
NO_EXTRAS = np.array((0,) * 4 + (np.nan,) * len(_EXTRA_TIMES) + (0,) * len(_EXTRA_COUNTS), EXTRAS)
_NO_EXTRAS = NO_EXTRAS.tobytes()


class HeadRecords(NamedTuple):
    records: Records
    extras: Records
    open_steps: list[bytes]
    """For a timed engine, the row of its latest step, which is not yet in the window."""


class RecordFormat:
    """The records of one bundle. A head's fields up to `last` don't depend on the model."""

    def __init__(self, manifest: Manifest, state_size: int = 0, key: int = 0) -> None:
        self.manifest = manifest
        columns = len(manifest.column_names)
        self.row = np.dtype([("cycle", "<u4"), ("values", "<f4", columns), ("estimate", "<f4", 3)])
        self.samples_at = self.row.itemsize + TIME.size
        """Where a timed step's samples start in its row."""
        fields = np.dtype(
            [
                *_HEAD_FIELDS,
                ("last", self.row),
                ("outputs", "<f4", (manifest.output_size,)),
                ("state", "<f4", (state_size,)),
            ]
        )
        self.head = np.dtype([*fields.descr, ("padding", "u1", (-fields.itemsize % 8,))])
        self._shared_size = np.dtype(_HEAD_FIELDS).itemsize + self.row.itemsize
        self._model = key.to_bytes(8, "little")
        self.model_key = int.from_bytes(self._model, "little")
        blank = np.zeros(1, self.head)
        blank["life"] = 1
        self._blank = blank.tobytes(), _NO_EXTRAS, b""

    def rows(self, cycles: Ints, values: Floats, times: Doubles | None = None) -> Rows:
        rows = np.zeros(len(cycles), self.row)
        rows["cycle"] = cycles
        rows["values"] = values[:, : rows["values"].shape[1]]
        return Rows(rows, times)

    def is_row(self, blob: bytes) -> bool:
        rest = len(blob) - self.samples_at
        if self.manifest.timing:
            return rest > 0 and rest % SAMPLE.itemsize == 0
        return rest in (0, -TIME.size)

    def decode_rows(self, blobs: Sequence[bytes]) -> Rows:
        """`is_row` must hold for each."""
        size, joined = self.row.itemsize, bytearray().join(blobs)
        if len(joined) == size * len(blobs):
            return Rows(np.frombuffer(joined, self.row))
        records = np.frombuffer(bytearray().join([blob[:size] for blob in blobs]), self.row)
        times = [blob[size : self.samples_at] or TIME.pack(np.nan) for blob in blobs]
        return Rows(records, np.frombuffer(bytearray().join(times), "<f8"))

    def made_all(self, heads: Sequence[bytes | None]) -> bool:
        """Whether this bundle's model scored each of these heads."""
        return bool((self.decode_heads(heads).records["model"] == self.model_key).all())

    def decode_heads(self, blobs: Sequence[bytes | None]) -> HeadRecords:
        """A missing or damaged head reads as that of an engine never seen, with format 0."""
        size, count = self.head.itemsize, len(blobs)
        if len(plain := [blob for blob in blobs if blob and len(blob) == size]) == count:
            records = np.frombuffer(bytearray().join(plain), self.head)
            if all(((_row_sums(records) == SEAL) & (records["format"] == 1)).tolist()):
                extras = np.frombuffer(bytearray(_NO_EXTRAS * count), EXTRAS)
                return HeadRecords(records, extras, [b""] * count)
        whole = [blob if blob and len(blob) % 8 == 0 else bytes(8) for blob in blobs]
        sealed = (_sums(whole) == SEAL).tolist()
        parts = [self._parts(b) if ok else self._blank for b, ok in zip(whole, sealed, strict=True)]
        heads, ends, open_steps = zip(*parts, strict=True)
        records = np.frombuffer(bytearray().join(heads), self.head)
        return HeadRecords(records, np.frombuffer(bytearray().join(ends), EXTRAS), list(open_steps))

    def _parts(self, blob: bytes) -> tuple[bytes, bytes, bytes]:
        """Another model's outputs and state are left blank."""
        size = self.head.itemsize
        head = blob[: size if blob[_MODEL_AT] == self._model else self._shared_size]
        if blob[_FORMAT_AT] != _TWO:
            return head.ljust(size, b"\0"), _NO_EXTRAS, b""
        end, length = len(blob) - EXTRAS.itemsize, int.from_bytes(blob[-4:], "little")
        return head.ljust(size, b"\0"), blob[end:], blob[end - length : end]

    def encode_heads(self, heads: HeadRecords) -> list[bytes]:
        """Give each head a new revision, and seal it."""
        records, extras, open_steps = heads
        records["revision"] = np.frombuffer(os.urandom(8 * len(records)), "<u8")
        records["checksum"] += SEAL - _row_sums(records)
        if FORMAT not in records["format"].tolist():
            return as_bytes(records)
        extended = np.flatnonzero(records["format"] == FORMAT)
        extras["open_size"] = [len(step) for step in open_steps]
        places, ends = extended.tolist(), as_bytes(extras)
        tails = [bytes(-len(open_steps[n]) % 8) + open_steps[n] + ends[n] for n in places]
        records["checksum"][extended] -= _sums(tails)
        blobs = as_bytes(records)
        for n, tail in zip(places, tails, strict=True):
            blobs[n] += tail
        return blobs


def _row_sums(records: Records) -> NDArray[np.uint64]:
    words = np.frombuffer(records, "<u8").reshape(len(records), records.itemsize // 8)
    sums: NDArray[np.uint64] = words.sum(axis=1)
    return sums


def _sums(blobs: Sequence[bytes]) -> NDArray[np.uint64]:
    words = np.array([len(blob) for blob in blobs]) // 8
    return np.add.reduceat(np.frombuffer(b"".join(blobs), "<u8"), words.cumsum() - words)
