"""Figures that take a look at every engine. A large fleet is surveyed in the background."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

import numpy as np

from rulstream.arrays import Ints
from rulstream.errors import Unavailable
from rulstream.fleet.engines import Engines
from rulstream.fleet.heads import Heads
from rulstream.fleet.listing import waiting
from rulstream.model.outputs import DEPARTED, EXPECTED, LOWER, RUL, STANDING, UPPER
from rulstream.model.risk import estimates, failure_probability, usual_horizons
from rulstream.readings import timestamp
from rulstream.schemas import Departure, Direction, FleetSummary
from rulstream.stores.ranks import BETWEEN_LIVES, STATUS_BANDS, by_status

logger = logging.getLogger(__name__)

# Up to this many engines, every question gets a fresh survey.
SMALL_FLEET = 500
# Above it, surveys take at most this share of a worker's time.
DUTY = 0.02
# A departure is the fleet's once this many engines, and this share of them, have it.
FEWEST_DEPARTED, SHARE_DEPARTED = 3, 0.25
RUL_BUCKETS = 13
INTERVAL_LEVELS = (0.05, 0.5, 0.95)


class Survey:
    def __init__(self, engines: Engines, silent_after: float) -> None:
        self._engines = engines
        self._manifest = manifest = engines.model.manifest
        self.started = time.time()
        self._silent_before = self.started - silent_after
        self.totals: Counter[str] = Counter()
        self.horizons = usual_horizons(manifest) if manifest.has_rul else []
        self.expected_failures = np.zeros(len(self.horizons))
        self.rul_bounds = np.unique(np.linspace(0, manifest.cap, RUL_BUCKETS + 1)[1:].round())
        self.rul_counts = np.zeros(len(self.rul_bounds), np.int64)  # cumulative
        self.rul_sum = 0.0
        self.ignored = np.zeros(len(manifest.sensors), np.int64)
        self.drift_sums = np.zeros(len(manifest.sensors))
        self.drift_counts = np.zeros(len(manifest.sensors), np.int64)
        self._departed: dict[Direction, Ints] = {
            "high": np.zeros_like(self.ignored),
            "low": np.zeros_like(self.ignored),
        }

    @property
    def departures(self) -> list[Departure]:
        running = self.totals["running"]
        return [
            {
                "sensor": sensor.name,
                "direction": direction,
                "engines": count,
                "text": f"{sensor.name} reads {direction} on {count:,} of {running:,} machines at "
                "once, so look first for a cause that they share",
            }
            for direction, counts in self._departed.items()
            for sensor, count in zip(self._manifest.sensors, counts.tolist(), strict=True)
            if count >= max(FEWEST_DEPARTED, SHARE_DEPARTED * running)
        ]

    def add(self, heads: Heads) -> None:
        self.totals.update(heads.live_scores()._asdict(), engines=len(heads))
        heads = heads.only(heads.running)
        bands, silent = self._engines.scorer.bands(heads), heads.silent(self._silent_before)
        self.totals.update(
            running=len(heads),
            silent=int(silent.sum()),
            waiting=int(waiting(heads, bands, self._silent_before, self.started).sum()),
            in_hand=int(heads.in_hand(self.started).sum()),
            stale=int((~heads.current).sum()),
        )
        if self._manifest.has_rul:
            self._add_forecast(heads)
        self._add_sensors(heads, bands)
        self._add_departures(heads.only(heads.current & ~silent))

    def _add_departures(self, heads: Heads) -> None:
        manifest, outputs = self._manifest, heads.outputs
        departed = outputs[:, manifest.sensor_columns(STANDING)] == DEPARTED
        values = heads.last.values[:, len(manifest.settings) :]
        expected = outputs[:, manifest.sensor_columns(EXPECTED)]
        self._departed["high"] += (departed & (values > expected)).sum(axis=0)
        self._departed["low"] += (departed & (values < expected)).sum(axis=0)

    def _add_forecast(self, heads: Heads) -> None:
        manifest, outputs, current = self._manifest, heads.outputs, heads.current
        rounded = estimates(heads.last.estimates)
        # Until it is rescored, another model's engine has only its interval to go by.
        weights = [np.interp(manifest.quantile_levels, INTERVAL_LEVELS, one) for one in np.eye(3)]
        outputs[~current, manifest.quantiles] = rounded[~current][:, [LOWER, RUL, UPPER]] @ weights
        for n, horizon in enumerate(self.horizons):
            self.expected_failures[n] += failure_probability(manifest, outputs, horizon).sum()
        rul = rounded[:, RUL].clip(max=manifest.cap)
        self.rul_counts += (rul[:, None] <= self.rul_bounds).sum(axis=0)
        self.rul_sum += rul.sum()

    def _add_sensors(self, heads: Heads, bands: Ints) -> None:
        model = self._engines.model
        drift = model.conditions.drift(heads.last.values)
        drift[model.doubted(heads.outputs) & heads.current[:, None]] = np.nan
        self.ignored += np.isnan(drift).sum(axis=0)
        # Wear is drift too, so only engines that don't seem worn are held against training.
        unworn = drift[np.isin(bands, [STATUS_BANDS["healthy"], STATUS_BANDS["unknown"]])]
        self.drift_sums += np.nansum(unworn, axis=0)
        self.drift_counts += (~np.isnan(unworn)).sum(axis=0)


class Surveyor:
    def __init__(self, engines: Engines, silent_after: float) -> None:
        self._engines = engines
        self._silent_after = silent_after
        self._latest: Survey | None = None
        self._due = 0.0
        self._task: asyncio.Task[Survey] | None = None

    async def look(self) -> tuple[list[int], Survey]:
        """The engines in each band, which is always live, and a survey of about that fleet."""
        counts = await self._engines.store.counts()
        return counts, await self.survey(sum(counts))

    async def survey(self, size: int) -> Survey:
        """The latest survey, unless it was of a fleet of quite another size.

        A caller that gives up waiting leaves a large fleet's survey running, for the next.
        """
        if size <= SMALL_FLEET:
            return await self._walk()
        latest = self._latest
        if latest and abs(size - latest.totals["engines"]) > size / 10:
            latest = None
        if self._task is None or (self._task.done() and (not latest or time.time() > self._due)):
            self._task = asyncio.create_task(self._walk())
            self._task.add_done_callback(_log_failure)
        return latest or await asyncio.shield(self._task)

    async def refresh_when_due(self) -> None:
        """Keep a large fleet's survey young, so that a rare visitor never gets an old one."""
        if self._task and time.time() > self._due:
            await self.look()

    async def _walk(self) -> Survey:
        survey = Survey(self._engines, self._silent_after)
        async for heads in self._engines.walk():
            survey.add(heads)
        self._latest = survey
        self._due = survey.started + (time.time() - survey.started) / DUTY
        return survey

    async def summary(self, simulated: bool) -> FleetSummary:
        counts, survey = await self.look()
        forecast = zip(survey.horizons, survey.expected_failures.round(2).tolist(), strict=True)
        return {
            "engines": sum(counts),
            "in_shop": counts[BETWEEN_LIVES],
            "counts": by_status(counts),
            "silent": survey.totals["silent"],
            "waiting": survey.totals["waiting"],
            "in_hand": survey.totals["in_hand"],
            "departures": survey.departures,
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
