"""Figures that take a look at every engine. A large fleet is surveyed in the background."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

import numpy as np

from rulstream.arrays import Flags
from rulstream.bundle import FIRST_QUANTILE, NOVELTY, STATUSES, Manifest
from rulstream.engines import Engines
from rulstream.errors import Unavailable
from rulstream.outlook import failure_probability
from rulstream.predictions import timestamp
from rulstream.records import Records, select
from rulstream.schemas import FleetSummary

logger = logging.getLogger(__name__)

# Up to this many engines, every question gets a fresh survey.
SMALL_FLEET = 500
# Above it, surveys take at most this share of a worker's time.
DUTY = 0.02
RUL_BINS = 13
LIVE_TOTALS = ("scored_lives", "scored_cycles", "squared_error", "covered_cycles")


class Survey:
    def __init__(self, manifest: Manifest) -> None:
        self.totals: Counter[str] = Counter()
        # 10, 30 and 60 cycles for a cap of 130.
        self.horizons = sorted({max(1, round(manifest.cap * n / 13)) for n in (1, 3, 6)})
        self.expected_failures = np.zeros(len(self.horizons))
        self.rul_edges = np.linspace(0, manifest.cap, RUL_BINS + 1).round(2)
        self.rul_counts = np.zeros(RUL_BINS, np.int64)
        self.ignored = np.zeros(len(manifest.sensors), np.int64)
        self.drift_sums = np.zeros(len(manifest.sensors))
        self.drift_counts = np.zeros(len(manifest.sensors), np.int64)

    def add(self, engines: Engines, heads: Records, current: Flags, silent_before: float) -> None:
        self.totals.update({name: heads[name].sum().item() for name in LIVE_TOTALS})
        running = heads["readings"] > 0
        heads, current = select(heads, running), current[running]
        manifest, estimate, outputs = engines.model.manifest, heads["last"]["estimate"], heads["outputs"]
        # Until it is rescored, another model's engine has only its interval to go by.
        for n in np.flatnonzero(~current).tolist():
            rul, lower, upper = estimate[n]
            levels = manifest.quantile_levels
            outputs[n, NOVELTY] = 0
            outputs[n, FIRST_QUANTILE:] = np.interp(levels, (0.05, 0.5, 0.95), (lower, rul, upper))
        self.totals.update(
            silent=int((heads["updated_at"] < silent_before).sum()),
            novel=int((outputs[:, NOVELTY] > 1).sum()),
            stale=int((~current).sum()),
        )
        for n, horizon in enumerate(self.horizons):
            self.expected_failures[n] += failure_probability(manifest, outputs, horizon).sum()
        self.rul_counts += np.histogram(estimate[:, 0].clip(0, manifest.cap), self.rul_edges)[0]
        drift = engines.model.conditions.drift(heads["last"]["values"])
        self.ignored += np.isnan(drift).sum(axis=0)
        # Wear is drift too, so only engines that seem healthy are held against training.
        healthy = drift[engines.bands(heads) == STATUSES.index("healthy")]
        self.drift_sums += np.nansum(healthy, axis=0)
        self.drift_counts += (~np.isnan(healthy)).sum(axis=0)


class Surveyor:
    def __init__(self, engines: Engines, silent_after: float) -> None:
        self._engines = engines
        self._silent_after = silent_after
        self._latest: Survey | None = None
        self._covered = 0
        self._due = 0.0
        self._task: asyncio.Task[Survey] | None = None

    async def look(self) -> tuple[list[int], Survey]:
        """The engines in each band, which is always live, and the latest survey."""
        counts = await self._engines.store.counts()
        size = sum(counts)
        if size <= SMALL_FLEET:
            return counts, await self._survey()
        outdated = abs(size - self._covered) > size / 10
        if self._task is None or (self._task.done() and (outdated or time.time() > self._due)):
            self._task = asyncio.create_task(self._survey())
            self._task.add_done_callback(_log_failure)
        if self._latest is None or outdated:  # figures for a different fleet would mislead
            return counts, await asyncio.shield(self._task)
        return counts, self._latest

    async def refresh_when_due(self) -> None:
        """Keep a large fleet's survey young, so that a rare visitor never gets an old one."""
        if self._task and time.time() > self._due:
            await self.look()

    async def _survey(self) -> Survey:
        survey, started, covered = Survey(self._engines.model.manifest), time.time(), 0
        async for heads, current in self._engines.walk():
            survey.add(self._engines, heads.records, current, started - self._silent_after)
            covered += len(current)
        self._latest, self._covered = survey, covered
        self._due = started + (time.time() - started) / DUTY
        return survey

    async def summary(self, simulated: bool) -> FleetSummary:
        counts, survey = await self.look()
        forecast = zip(survey.horizons, survey.expected_failures.round(2).tolist(), strict=True)
        return {
            "engines": sum(counts[: len(STATUSES)]),
            "counts": dict(zip(STATUSES, counts, strict=False)),
            "silent": survey.totals["silent"],
            "silent_after_seconds": self._silent_after,
            "warning_at": self._engines.warning_at,
            "critical_at": self._engines.critical_at,
            "forecast": [{"horizon": n, "expected_failures": count} for n, count in forecast],
            "simulated": simulated,
            "now": timestamp(int(time.time())),
        }

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            with suppress(asyncio.CancelledError, Unavailable):
                await self._task


def _log_failure(task: "asyncio.Task[Survey]") -> None:
    if not task.cancelled() and task.exception():
        logger.warning("The fleet survey failed: %s", task.exception())
