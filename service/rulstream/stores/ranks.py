"""An engine's place in the fleet index, as one integer that a double holds exactly.

From the top: its band (its status), 24 bits of RUL in hundredths, 27 of a hash of its id. The
hash orders the many engines that share the cap, so a page can start among them. The last bands lie
past 2**53, where a double holds only even numbers, so every rank is even.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Floats, Ints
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
# These fit between the longest cap and the end of 24 bits.
_LAST_RUL, _MOST_ANOMALY = np.float64(167_000), 5000
BAND_SIZE = 1 << (24 + _HASH_BITS)


def places(rul: Floats, anomaly: Floats) -> Ints:
    """Within a band: by rising RUL in hundredths, and then those with none, by falling anomaly."""
    found = np.where(
        rul == rul, rul.astype(np.float64), _LAST_RUL - np.fmin(anomaly, _MOST_ANOMALY)
    )
    hundredths: Ints = np.rint(found * 100).astype(np.int64)
    return hundredths


def ranks(engine_ids: Sequence[str], bands: Sequence[int], places: Ints) -> list[int]:
    return [
        band * BAND_SIZE + (place << _HASH_BITS) + (zlib.crc32(engine_id.encode()) >> 6 << 1)
        for engine_id, band, place in zip(engine_ids, bands, places.tolist(), strict=True)
    ]


def by_status(counts: Sequence[int]) -> dict[Status, int]:
    """From the engines in each band."""
    return {status: counts[band] for status, band in STATUS_BANDS.items()}


def span(band: int, start: int = 0) -> tuple[int, int]:
    """A band's first and last rank, from the place `start` within it."""
    return band * BAND_SIZE + start, (band + 1) * BAND_SIZE - 1
