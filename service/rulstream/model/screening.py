"""Which operating condition a reading is in, and which of its values can be believed."""

from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream.model.bundle import Condition, Manifest

ROWS_AT_ONCE = 4096  # whose ranges stay in the CPU's cache
# A setting within this many trained ranges of the trained range may be a new operating condition.
NEW_CONDITION_RANGES = 1
MOST_FAULTY = 4  # one breakdown may throw so many sensors far out, however few there are


class Conditions:
    """A bundle's operating conditions, as arrays. `values` is [readings, settings + sensors]."""

    def __init__(self, conditions: Sequence[Condition], setting_scales: Sequence[float]) -> None:
        self.setting_count = len(setting_scales)
        self.centres = np.array([one.centre for one in conditions], np.float32)
        self.low = np.array([one.low for one in conditions], np.float32)
        self.high = np.array([one.high for one in conditions], np.float32)
        self.healthy = np.array([one.healthy for one in conditions], np.float32)
        self.spread = np.array([one.spread for one in conditions], np.float32)
        level = np.zeros((self.setting_count, self.healthy.shape[1]))
        self.slopes = np.array([one.slopes or level for one in conditions], np.float32)
        # |x - c|² = |x|² - 2 x.c + |c|², and the first term is the same for every centre.
        weighted = self.centres / np.square(setting_scales)
        self.pull = weighted.T
        self.offset = (weighted * self.centres).sum(axis=1) / 2

    def nearest(self, values: Floats) -> Ints:
        settings = values[:, : self.setting_count]
        closeness = (
            np.where(np.isnan(settings), self.centres[0], settings) @ self.pull - self.offset
        )
        nearest: Ints = closeness.argmax(axis=1)
        return nearest

    def usable(self, values: Floats) -> Flags:
        """For each value, whether it is present and plausible in its reading's condition."""
        if len(values) > ROWS_AT_ONCE:
            blocks = np.array_split(values, len(values) // ROWS_AT_ONCE + 1)
            return np.concatenate([self.usable(block) for block in blocks])
        nearest = self.nearest(values)
        return (values >= self.low.take(nearest, 0)) & (values <= self.high.take(nearest, 0))

    def healthy_at(self, values: Floats) -> tuple[Floats, Floats]:
        """What a healthy engine's sensors read at each reading's settings, and their spreads."""
        nearest = self.nearest(values)
        away = values[:, : self.setting_count] - self.centres[nearest]
        shift = np.einsum("rs,rsn->rn", away, self.slopes[nearest])
        return self.healthy[nearest] + shift, self.spread[nearest]

    def drift(self, values: Floats) -> Floats:
        """Each sensor's distance from healthy, in spreads; NaN where it is unusable."""
        healthy, spread = self.healthy_at(values)
        sensors = np.where(self.usable(values), values, np.nan)[:, self.setting_count :]
        drift: Floats = (sensors - healthy) / spread
        return drift


class Refusals:
    """Finds the readings that can't be this equipment at all.

    A refusal leaves the engine's last prediction standing, so whatever a faulty machine or a
    faulty plant might send is taken, and left to the watch.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._names, self._count = manifest.column_names, len(manifest.settings)
        self._most_faulty = max(MOST_FAULTY, len(manifest.sensors) / 2)
        low = np.min([one.low for one in manifest.conditions], axis=0)
        high = np.max([one.high for one in manifest.conditions], axis=0)
        margins = [np.inf if one.levels else NEW_CONDITION_RANGES for one in manifest.settings]
        margin = np.pad(margins, (0, len(manifest.sensors))) * (high - low)
        self._low, self._high = low - margin, high + margin

    def of(self, values: Floats) -> dict[int, str]:
        """Why each is refused, by row."""
        far, count, names = (values < self._low) | (values > self._high), self._count, self._names
        if not np.count_nonzero(far):
            return {}
        refused = far[:, :count].any(axis=1) | (far[:, count:].sum(axis=1) > self._most_faulty)
        causes = {}
        for row in np.flatnonzero(refused).tolist():
            if far[row, :count].any():
                found = ", ".join(f"{names[n]}={values[row, n]:g}" for n in range(count))
                cause = f"settings: {found} is far from every known operating condition"
            else:
                found = ", ".join(names[n] for n in np.flatnonzero(far[row]))
                cause = f"sensors: over half are far outside the trained range: {found}"
            causes[row] = f"{cause}. Check their units and order."
        return causes
