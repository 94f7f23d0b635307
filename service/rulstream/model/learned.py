"""Recognises the lives that a model learned, by their sensors' values.

A file's name, an engine's id and the numbering of cycles can all change, so a manifest keeps a
few *fingerprints* of each life: hashes of a run of consecutive readings, each with its position.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Flags, Floats, Ints
from rulstream.model.bundle import Manifest

RUN = 8  # readings in a fingerprint
FINGERPRINTS = 4  # of a life, from its first run to its last
# The multipliers of SplitMix64 (Steele, Lea and Flood, 2014).
MIX, REMIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def fingerprints(sensors: Floats, lengths: Ints) -> list[dict[str, int]]:
    """For each of the lives laid end to end: the position of each run's last reading, by hash."""
    lives = [_runs(life) for life in np.split(sensors, lengths.cumsum()[:-1])]
    _, runs, counts = np.unique(np.concatenate(lives), return_inverse=True, return_counts=True)
    found = []
    for hashes, once in zip(lives, np.split(counts[runs] == 1, lengths.cumsum()[:-1]), strict=True):
        # A run that recurs, as of counters at zero, would also match lives that were never seen.
        once[: min(RUN, len(once)) - 1] = False
        places = np.flatnonzero(once) if once.any() else np.array([len(once) - 1])
        chosen = places[np.linspace(0, len(places) - 1, FINGERPRINTS).astype(np.int64)]
        found.append({f"{hashes[place]:016x}": place for place in chosen.tolist()})
    return found


class LearnedLives:
    def __init__(self, manifest: Manifest) -> None:
        self._sensors = slice(len(manifest.settings), len(manifest.column_names))
        self._lives: dict[int, tuple[dict[str, Any], int]] = {
            int(fingerprint, 16): (life, place)
            for life in manifest.training.get("learned", ())
            for fingerprint, place in life["fingerprints"].items()
        }

    def readings_of(self, values: Floats) -> int:
        """How many of a life's opening readings the model learned: all, if it learned the failure.

        `values` are raw, [readings, settings + sensors], in order.
        """
        hashes = _runs(values[:, self._sensors]).tolist() if self._lives else []
        for row in reversed(range(len(hashes))):
            if hashes[row] in self._lives:
                life, place = self._lives[hashes[row]]
                learned: int = len(hashes) if life["failed"] else row + life["readings"] - place
                return min(learned, len(hashes))
        return 0

    def rows(self, values: Floats, lengths: Ints) -> Flags:
        """For lives laid end to end, whether each reading was learned."""
        lives = np.split(values, lengths.cumsum()[:-1])
        return np.concatenate([np.arange(len(one)) < self.readings_of(one) for one in lives])


def _runs(sensors: Floats) -> NDArray[np.uint64]:
    """For each reading of a life, a hash of the run that it ends."""
    # NaN and zero each have several bit patterns.
    plain = np.where(np.isnan(sensors), np.inf, sensors + 0).astype(np.float32)
    rows = np.zeros(len(plain), np.uint64)
    for column in plain.view(np.uint32).T:
        rows = _mixed(rows + column + np.uint64(1))
    runs = rows.copy()
    for back in range(1, RUN):
        runs[back:] = _mixed(runs[back:]) + rows[:-back]
    return runs


def _mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    numbers = (numbers ^ (numbers >> np.uint64(30))) * MIX
    numbers = (numbers ^ (numbers >> np.uint64(27))) * REMIX
    return numbers ^ (numbers >> np.uint64(31))
