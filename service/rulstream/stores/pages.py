"""The bytes of what an engine sent, and of the answers that it was given.

A life is a row of *pages*. Each holds some records, and a checkpoint from before them, so a late
record costs a replay from its page on. The open life's last page is the engine's window, to which
each commit appends an *entry*. The other pages are among the store's numbered records.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from rulstream.arrays import Ints
from rulstream.lives.samples import SAMPLE, Records, counted_type, joined, width_of

# No row of formats 1 and 2 starts with these, as no cycle is that large.
ENTRY_TAG, PAGE_TAG, CATALOGUE_TAG = (bytes([last, 255, 255, 255]) for last in (254, 253, 252))

ISSUED = np.dtype([("at", "<f8"), ("estimate", "<f4", 3), ("status", "u1"), ("issuer", "<u4")])
"""An answer, with the position of the reading that it was about; NaN if there was none."""
NO_ISSUED, NO_SAMPLES = np.empty(0, ISSUED), np.empty(0, SAMPLE)
# An entry starts so, and goes on with its records. `width` is 0 for samples.
ENTRY = np.dtype([("tag", "V4"), ("width", "<u2"), ("issued", ISSUED)])
_ISSUED_AT = ENTRY.itemsize - ISSUED.itemsize
_CHECKSUM = struct.Struct("<4sI")
_PAGE = struct.Struct("<HdddIII")


@dataclass(slots=True)
class Contents:
    records: Records
    issued: Records
    """In the order in which they were given."""
    checkpoint: bytes = b""
    """The life's progress before these records, as one model made it."""
    held: Records = field(default_factory=NO_SAMPLES.copy)
    last_step: float = np.nan
    last_age: float = 0
    pace: float = np.nan
    """These four are what any model can use of the checkpoint."""

    def encode(self) -> bytes:
        counts = len(self.checkpoint), len(self.held), len(self.issued)
        parts = [
            _PAGE.pack(width_of(self.records), self.last_step, self.last_age, self.pace, *counts),
            self.checkpoint,
            *(part.tobytes() for part in (self.held, self.issued, self.records)),
        ]
        body = b"".join(parts)
        return _CHECKSUM.pack(PAGE_TAG, zlib.crc32(body)) + body


def checksum_of(page: bytes) -> int:
    checksum: int = _CHECKSUM.unpack_from(page)[1]
    return checksum


def decode_page(blob: bytes | None) -> Contents | None:
    """None unless it is a page, and whole."""
    if not blob or not blob.startswith(PAGE_TAG) or len(blob) < _CHECKSUM.size + _PAGE.size:
        return None
    # A copy, since numba compiles anew for arrays that are read-only.
    body = memoryview(bytearray(blob))[_CHECKSUM.size :]
    if zlib.crc32(body) != checksum_of(blob):
        return None
    width, last_step, last_age, pace, checkpoint, held, issued = _PAGE.unpack_from(body)
    sizes = _PAGE.size, checkpoint, held * SAMPLE.itemsize, issued * ISSUED.itemsize
    parts = [body[a:b] for a, b in pairwise([*accumulate(sizes), len(body)])]
    return Contents(
        np.frombuffer(parts[3], _type(width)),
        np.frombuffer(parts[2], ISSUED),
        bytes(parts[0]),
        np.frombuffer(parts[1], SAMPLE),
        last_step,
        last_age,
        pace,
    )


def encode_entries(issued: Records, records: Records, lengths: Ints) -> list[list[bytes]]:
    """For each engine, the one entry that holds its `lengths` records and its answer."""
    start, size = ENTRY_TAG + width_of(records).to_bytes(2, "little"), ISSUED.itemsize
    answers, sent = issued.tobytes(), records.tobytes()
    cuts = pairwise(accumulate((lengths * records.itemsize).tolist(), initial=0))
    return [
        [start + answers[n * size : (n + 1) * size] + sent[a:b]] for n, (a, b) in enumerate(cuts)
    ]


def is_entry(blob: bytes) -> bool:
    size = len(blob) - ENTRY.itemsize
    width = int.from_bytes(blob[len(ENTRY_TAG) : _ISSUED_AT], "little")
    each = 16 + 4 * width if width else SAMPLE.itemsize
    return blob.startswith(ENTRY_TAG) and size > 0 and size % each == 0


def decode_entries(entries: Sequence[bytes]) -> tuple[Records, Records]:
    """The records and answers of at least one entry, of each of which `is_entry` holds."""
    starts = np.frombuffer(b"".join([entry[: ENTRY.itemsize] for entry in entries]), ENTRY)
    widths, bodies = starts["width"].tolist(), [entry[ENTRY.itemsize :] for entry in entries]
    if len(set(widths)) == 1:
        widths, bodies = widths[:1], [b"".join(bodies)]
    parts = [np.frombuffer(body, _type(width)) for body, width in zip(bodies, widths, strict=True)]
    return joined(*parts), starts["issued"][~np.isnan(starts["issued"]["at"])]


def _type(width: int) -> np.dtype[np.void]:
    return counted_type(width) if width else SAMPLE
