"""An engine's place in the fleet index, as one integer that a double holds exactly.

From the top: 2 bits of band (its status), 24 of RUL in hundredths, 27 of a hash of its id. The
hash orders the many engines that share the cap, so a page can start among them.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Doubles, Ints

BETWEEN_LIVES = 3  # the band after the three statuses
BANDS = range(BETWEEN_LIVES + 1)
_HASH_BITS = 27
BAND_SIZE = 1 << (24 + _HASH_BITS)


def ranks(engine_ids: Sequence[str], bands: Ints, rul: Doubles) -> list[int]:
    hashes = np.array([zlib.crc32(engine_id.encode()) for engine_id in engine_ids], np.int64)
    hundredths = np.rint(rul * 100).astype(np.int64)
    packed: list[int] = (bands * BAND_SIZE + (hundredths << _HASH_BITS) + (hashes >> 5)).tolist()
    return packed


def span(band: int, start: int = 0) -> tuple[int, int]:
    """A band's first and last rank, from the place `start` within it."""
    return band * BAND_SIZE + start, (band + 1) * BAND_SIZE - 1
