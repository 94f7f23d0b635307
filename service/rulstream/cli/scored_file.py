"""A file's lives with the model's outputs at every reading: what `predict` writes and warns of."""

from collections.abc import Iterable, Iterator

import numpy as np

from rulstream.lives.jumps import beyond_belief, set_aside_text
from rulstream.model.risk import estimates
from rulstream.model.runtime import Model
from rulstream.model.verdict import doubt, statuses, verdicts
from rulstream.tables.intake import FileReadings
from rulstream.tables.parsing.table import listed, quote
from rulstream.tables.writing import csv_bytes, prediction_columns, time_cells

ROWS_PER_WRITE = 20_000
MOST_WARNINGS = 200


class ScoredFile:
    def __init__(self, model: Model, accepted: FileReadings) -> None:
        self._model = model
        manifest, readings, ages = model.manifest, accepted.readings, accepted.ages
        self._engine_ids, lengths = accepted.engines()
        self._latest = readings.take(lengths.cumsum() - 1)
        # A reading far ahead of the rest is treated as the service treats it.
        aside = beyond_belief(readings.cycles, lengths, manifest.cap)
        self._set_aside = aside[lengths.cumsum() - 1]
        lengths = lengths - self._set_aside
        if aside.any():
            readings, ages = readings.take(np.flatnonzero(~aside)), ages[~aside]
        self._readings, self._ages, self._last = readings, ages, lengths.cumsum() - 1
        self._outputs = model.score_lives(ages, readings.values, lengths)
        doubt(manifest, self._outputs, self._last[self._set_aside])

    def csv(self, all_cycles: bool) -> Iterator[bytes]:
        manifest, readings = self._model.manifest, self._readings
        wanted = np.arange(len(readings)) if all_cycles else self._last
        engine_ids = readings.engine_ids if all_cycles else self._engine_ids
        for first in range(0, len(wanted), ROWS_PER_WRITE):
            part = slice(first, first + ROWS_PER_WRITE)
            outputs = self._outputs[wanted[part]]
            rounded = estimates(outputs)
            status = statuses(manifest, outputs, manifest.warning_at, manifest.critical_at)
            cycles = readings.cycles[wanted[part]]
            columns = prediction_columns(engine_ids[part], cycles, rounded, status)
            if readings.times is not None:
                columns["time"] = time_cells(readings.times[wanted[part]])
            yield csv_bytes(columns, header=not first)

    def warnings(self) -> Iterator[str]:
        """What the service would warn of at each engine's last reading, and any sensor ignored."""
        readings, last = self._readings, self._last
        manifest = self._model.manifest
        given = readings.cycles[last], readings.values[last], self._outputs[last]
        thresholds = manifest.warning_at, manifest.critical_at
        warned: dict[str, list[int]] = {}
        for n, verdict in enumerate(verdicts(self._model, *given, *thresholds, self._ages[last])):
            for text in verdict["warnings"]:
                warned.setdefault(text, []).append(n)
        for n in np.flatnonzero(self._set_aside).tolist():
            times, where = self._latest.times, f"cycle {self._latest.cycles[n]}"
            where = where if times is None else time_cells(times[n : n + 1])[0]
            warned.setdefault(set_aside_text(where), []).append(n)
        for text in list(warned)[:MOST_WARNINGS]:
            yield f"Warning: {text}: {self._named(warned[text])}."
        if len(warned) > MOST_WARNINGS:
            yield f"Warning: {len(warned) - MOST_WARNINGS:,} more warnings are not shown."

    def _named(self, engines: Iterable[int]) -> str:
        return "engine " + listed([quote(self._engine_ids[n]) for n in engines])
