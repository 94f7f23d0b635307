"""Runs the model for the fleet, and reads each engine's status off its outputs."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rulstream import metrics
from rulstream.arrays import Ints
from rulstream.fleet.heads import Heads
from rulstream.model.bundle import STATUSES
from rulstream.model.runtime import Model
from rulstream.model.verdict import UNKNOWN, statuses, verdicts
from rulstream.stores.ranks import BETWEEN_LIVES, STATUS_BANDS

Result = TypeVar("Result")

_BAND_OF_STATUS = np.array([STATUS_BANDS[status] for status in STATUSES])


class Scorer:
    def __init__(self, model: Model, warning_at: float, critical_at: float) -> None:
        self._model = model
        self.thresholds = warning_at, critical_at
        # Loads the verdict's kernels now, which a first request would have to wait for.
        none = np.zeros((0, model.output_size), np.float32)
        verdicts(model, np.zeros(0, np.int64), none, none, *self.thresholds)
        statuses(model.manifest, none, *self.thresholds)

    async def run(self, work: Callable[[], Result], is_quick: bool) -> Result:
        """Work with the model, in a thread unless it is quick."""
        started = time.perf_counter()
        on_the_loop = is_quick and self._model.device == "cpu"
        result = work() if on_the_loop else await asyncio.to_thread(work)
        metrics.INFERENCE_SECONDS.observe(time.perf_counter() - started)
        return result

    def statuses(self, heads: Heads) -> Ints:
        """Indices into `STATUSES`. They mean nothing unless the head is current."""
        found = statuses(self._model.manifest, heads.outputs, *self.thresholds)
        return np.where(heads.readings, found, UNKNOWN)

    def bands(self, heads: Heads, statuses: Ints | None = None) -> Ints:
        """Where each engine belongs in the fleet index. Another model's stays where it is."""
        found = _BAND_OF_STATUS.take(self.statuses(heads) if statuses is None else statuses)
        found = np.where(heads.current, found, heads.records["band"])
        return np.where(heads.readings, found, BETWEEN_LIVES)
