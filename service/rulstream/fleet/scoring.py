"""Runs the model for the fleet, and reads each engine's status off its outputs."""

import asyncio
import time

import numpy as np

from rulstream import metrics
from rulstream.arrays import Flags, Floats, Ints
from rulstream.fleet.heads import Heads
from rulstream.model.bundle import STATUSES
from rulstream.model.network import READINGS_PER_CALL
from rulstream.model.runtime import Model
from rulstream.model.verdict import statuses
from rulstream.stores.ranks import BETWEEN_LIVES, STATUS_BANDS

# A guarded graph takes a call for each step of a life, however few the engines. Work of more steps
# than this, or of more than `READINGS_PER_CALL` rows, would hold up the event loop.
STEPS_ON_THE_LOOP = 8
_BAND_OF_STATUS = np.array([STATUS_BANDS[status] for status in STATUSES])


class Scorer:
    def __init__(self, model: Model, warning_at: float, critical_at: float) -> None:
        self._model = model
        self.thresholds = warning_at, critical_at

    async def advance(
        self,
        cycles: Ints,
        values: Floats,
        usable: Flags,
        lengths: Ints,
        previous: Ints,
        states: Floats,
    ) -> tuple[Floats, Floats]:
        """`Model.advance`, in a thread unless it is quick."""
        arguments = (cycles, values, lengths, previous, states)
        steps = lengths.max() if len(cycles) > len(lengths) else 1
        is_quick = len(cycles) <= READINGS_PER_CALL and steps <= STEPS_ON_THE_LOOP
        started = time.perf_counter()
        if is_quick and self._model.device == "cpu":
            results = self._model.advance(*arguments)
        else:
            results = await asyncio.to_thread(self._model.advance, *arguments)
        metrics.INFERENCE_SECONDS.observe(time.perf_counter() - started)
        return results

    def statuses(self, heads: Heads) -> Ints:
        """Indices into `STATUSES`. They mean nothing unless the head is current and running."""
        return statuses(self._model.manifest, heads.outputs, *self.thresholds)

    def bands(self, heads: Heads) -> Ints:
        """Where each engine belongs in the fleet index. Another model's stays where it is."""
        found = _BAND_OF_STATUS[self.statuses(heads)]
        found = np.where(heads.by_this_model, found, heads.filed_bands)
        return np.where(heads.readings > 0, found, BETWEEN_LIVES)
