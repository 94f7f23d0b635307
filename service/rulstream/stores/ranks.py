"""An engine's place in the fleet index, as one integer that a double holds exactly.

From the top: its band (its status), 24 bits of RUL in hundredths, 27 of a hash of its id. The
hash orders the many engines that share the cap, so a page can start among them. The last band lies
past 2**53, where a double holds only even numbers, so every rank is even.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Doubles, Ints
from rulstream.schemas import Status

# These numbers are stored.
STATUS_BANDS: dict[Status, int] = {
    "healthy": 0,
    "unknown": 4,
    "warning": 1,
    "abnormal": 5,
    "critical": 2,
}
BETWEEN_LIVES = 3
BANDS = range(6)
_HASH_BITS = 27
BAND_SIZE = 1 << (24 + _HASH_BITS)


def ranks(engine_ids: Sequence[str], bands: Ints, rul: Doubles) -> list[int]:
    hashes = np.array([zlib.crc32(engine_id.encode()) for engine_id in engine_ids], np.int64)
    hashes = hashes >> 6 << 1
    hundredths = np.rint(rul * 100).astype(np.int64)
    packed: list[int] = (bands * BAND_SIZE + (hundredths << _HASH_BITS) + hashes).tolist()
    return packed


def by_status(counts: Sequence[int]) -> dict[Status, int]:
    """From the engines in each band."""
    return {status: counts[band] for status, band in STATUS_BANDS.items()}


def span(band: int, start: int = 0) -> tuple[int, int]:
    """A band's first and last rank, from the place `start` within it."""
    return band * BAND_SIZE + start, (band + 1) * BAND_SIZE - 1
