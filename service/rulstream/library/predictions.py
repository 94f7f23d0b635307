"""A table's lives with the verdict at every reading, as the service would give it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rulstream.arrays import Floats, Ints
from rulstream.lives.doubts import FIRST_CYCLES, add_doubt, add_far_out, add_unreported, far_out
from rulstream.lives.jumps import beyond_belief, set_aside_text
from rulstream.lives.steps import (
    add_overruled,
    mark_overruled,
    runs,
    sample_columns,
    unwatched_rule,
)
from rulstream.model.bundle import STATUSES
from rulstream.model.outputs import ANOMALY
from rulstream.model.risk import rounded
from rulstream.model.runtime import Model
from rulstream.model.verdict import HEALTHY, doubt, statuses, verdicts
from rulstream.readings import timestamp
from rulstream.tables.hints import Hints, Source
from rulstream.tables.intake import FileReadings, read_readings
from rulstream.tables.parsing.table import listed, quote
from rulstream.tables.rows.records import FAR_AHEAD, THIN, UNREPORTED
from rulstream.tables.writing import Cells, csv_bytes, time_cells

ROWS_PER_WRITE = 20_000
MOST_WARNINGS = 200


class Predictions:
    def __init__(self, model: Model, sources: Sequence[Source], hints: Hints) -> None:
        self._model, manifest = model, model.manifest
        found = read_readings(sources, manifest, hints).accepted(manifest)
        self.notices, self.bad_rows = found.notices, [bad.detail for bad in found.bad]
        readings, ages, answers = found.readings, found.ages, found.answers
        values = found.records.values  # with the running rule's column, if that is no sensor
        self._engine_ids, lengths = found.engines()
        self._far_out: dict[int, tuple[str, float]] = {}
        # A reading far ahead of the rest is treated as the service treats it.
        aside = beyond_belief(readings.cycles, lengths, manifest.cap) & (not found.open_steps)
        self._lengths = lengths = lengths - aside[lengths.cumsum() - 1]
        self._last, engines = lengths.cumsum() - 1, np.unique(found.owners)
        lasts = self._last[engines.searchsorted(found.owners[aside])].tolist()
        cycles = readings.cycles[aside].tolist()
        self._set_aside = {row: f"cycle {cycle}" for row, cycle in zip(lasts, cycles, strict=True)}
        self._unreported = found.records.extra.get(UNREPORTED, np.zeros(len(aside)))[~aside] > 0
        if aside.any():
            readings = readings.take(np.flatnonzero(~aside))
            ages, values = ages[~aside], values[~aside]
            answers = None if answers is None else answers[~aside]
        self._readings, self._ages, self._answers = readings, ages, answers
        self._outputs = model.score_lives(ages, readings.values, lengths, answers)
        self._values, self._rule = values, None
        if values.shape[1] >= len(sample_columns(manifest)):  # a table of cycles may lack it
            self._rule = unwatched_rule(manifest)
            mark_overruled(manifest, values, self._outputs)
        if steps := found.open_steps:
            self._look_ahead(steps, engines)
        began_late = (readings.cycles[self._last + 1 - lengths] > FIRST_CYCLES).repeat(lengths)
        doubt(manifest, self._outputs, self._unreported & began_late)
        doubt(manifest, self._outputs, np.array([*self._set_aside, *self._far_out], np.int64))

    def _look_ahead(self, steps: FileReadings, engines: Ints) -> None:
        """Notes what the open steps say against their engines' last readings."""
        records, manifest = steps.records, self._model.manifest
        is_scored, places = np.isin(steps.owners, engines), engines.searchsorted(steps.owners)
        for n in np.flatnonzero(is_scored & (records.extra[FAR_AHEAD] > 0)).tolist():
            self._set_aside[int(self._last[places[n]])] = timestamp(records.times[n])
        thin = np.flatnonzero(is_scored & (records.extra[THIN] > 0))
        lasts, ages, answers = self._last[places[thin]], steps.ages, steps.answers

        def outputs_at(step: int) -> Floats:
            end, length = self._last[places[step]] + 1, self._lengths[places[step]]

            def followed(life: np.ndarray, open_steps: np.ndarray) -> np.ndarray:
                return np.concatenate([life[end - length : end], open_steps[step : step + 1]])

            said = None
            if answers is not None and self._answers is not None:
                said = followed(self._answers, answers)
            values = followed(self._readings.values, steps.readings.values)
            given = followed(self._ages, ages), values, np.array([length + 1]), said
            return self._model.score_lives(*given)[-1:]

        def score(wanted: Ints) -> Floats:
            outputs = np.concatenate([outputs_at(step) for step in thin[wanted].tolist()])
            mark_overruled(manifest, records.values[thin[wanted]], outputs)
            return outputs

        found = far_out(self._model, records.values[thin], self._values[lasts], score)
        for n, sensor, value in zip(*(part.tolist() for part in found), strict=True):
            self._far_out[int(lasts[n])] = manifest.sensors[sensor].name, value

    def __len__(self) -> int:
        return len(self._readings)

    def csv(self, all_cycles: bool) -> Iterator[bytes]:
        wanted = self._rows(all_cycles)
        for first in range(0, len(wanted), ROWS_PER_WRITE):
            rows = wanted[first : first + ROWS_PER_WRITE]
            times = self._readings.times
            dates = None if times is None else time_cells(times[rows])
            yield csv_bytes(self._columns(rows, dates), header=not first)

    def table(self, all_cycles: bool) -> pa.Table:
        rows, times, dates = self._rows(all_cycles), self._readings.times, None
        if times is not None:
            micros = pa.array(np.rint(times[rows] * 1e6), from_pandas=True).cast(pa.int64())
            dates = micros.cast(pa.timestamp("us", "UTC"))
        columns = self._columns(rows, dates)
        return pa.table({name: pa.array(one, from_pandas=True) for name, one in columns.items()})

    def warnings(self) -> Iterator[str]:
        """What the service would warn of at each engine's last reading."""
        warned: dict[str, list[int]] = {}
        for engine, verdict in enumerate(self._verdicts(self._last)):
            for text in verdict["warnings"]:
                warned.setdefault(text, []).append(engine)
        for text, engines in list(warned.items())[:MOST_WARNINGS]:
            names = listed([quote(self._engine_ids[n]) for n in engines])
            yield f"Warning: {text}: engine {names}."
        if len(warned) > MOST_WARNINGS:
            yield f"Warning: {len(warned) - MOST_WARNINGS:,} more warnings are not shown."

    def _rows(self, all_cycles: bool) -> Ints:
        return np.arange(len(self)) if all_cycles else self._last

    def _columns(self, rows: Ints, dates: Cells | None) -> dict[str, Cells]:
        manifest, readings, outputs = self._model.manifest, self._readings, self._outputs[rows]
        rul, lower, upper, anomaly = rounded(outputs[:, : ANOMALY + 1]).T
        levels = statuses(manifest, outputs, manifest.warning_at, manifest.critical_at)
        reasons, troubled = [""] * len(rows), np.flatnonzero(levels != HEALTHY)
        for place, verdict in zip(troubled.tolist(), self._verdicts(rows[troubled]), strict=True):
            reasons[place] = "; ".join(reason["text"] for reason in verdict["reasons"])
        columns: dict[str, Cells] = {
            "engine_id": [readings.engine_ids[row] for row in rows.tolist()],
            "cycle": readings.cycles[rows],
            "rul": rul,
            "lower": lower,
            "upper": upper,
            "status": [STATUSES[level] for level in levels.tolist()],
        }
        if dates is not None:
            columns["time"] = dates
        return columns | {"anomaly": anomaly, "reasons": reasons}

    def _verdicts(self, rows: Ints) -> list[dict[str, Any]]:
        manifest, readings = self._model.manifest, self._readings
        given = readings.cycles[rows], readings.values[rows], self._outputs[rows]
        thresholds = manifest.warning_at, manifest.critical_at
        found = verdicts(self._model, *given, *thresholds, self._ages[rows])
        for place in np.flatnonzero(np.isin(rows, [*self._set_aside, *self._far_out])).tolist():
            if (row := int(rows[place])) in self._set_aside:
                add_doubt(found[place], set_aside_text(self._set_aside[row]))
            else:
                add_far_out(found[place], *self._far_out[row])
        if rule := self._rule:
            told = self._values[rows, sample_columns(manifest).index(rule.column)]
            for place in np.flatnonzero(~runs(rule, told)).tolist():
                add_overruled(found[place], rule.column, told[place])
        for place in np.flatnonzero(self._unreported[rows]).tolist():
            add_unreported(found[place])
        return found
