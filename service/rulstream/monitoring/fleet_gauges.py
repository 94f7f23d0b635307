"""Gauges of each whole fleet. They come from the store at each scrape, so every worker agrees."""

import asyncio
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import compress

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from rulstream.errors import Unavailable
from rulstream.fleet.fleet import Fleet
from rulstream.fleet.listing import Filters, Listing
from rulstream.model.bundle import Manifest
from rulstream.monitoring.drift import unexplained
from rulstream.monitoring.survey import Survey, Surveyor
from rulstream.schemas import Prediction, Status
from rulstream.stores.ranks import by_status

# A scrape that timed out would read as a service that is down, so it goes without the survey.
SURVEY_PATIENCE_SECONDS = 2
# The statuses whose engines are named in alerts, and how many of each. Prometheus's queue for
# Alertmanager holds 10,000 alerts.
FLAGGED: tuple[Status, ...] = ("critical", "abnormal", "unknown")
MOST_FLAGGED = 3000
PAGE_SIZE = 500


class _Scrape:
    """One fleet's samples. They join those of the other fleets in `families`."""

    def __init__(self, families: dict[str, Metric], fleet: str) -> None:
        self._families = families
        self._labels = {"fleet": fleet} if fleet else {}

    def sample(
        self, name: str, meaning: str, kind: str, suffix: str, value: float, labels: dict[str, str]
    ) -> None:
        name = f"rulstream_{name}"
        if name not in self._families:
            self._families[name] = Metric(name, meaning, kind)
        self._families[name].add_sample(name + suffix, self._labels | labels, value)

    def gauge(self, name: str, meaning: str, value: float | None, **labels: str) -> None:
        if value is not None:
            self.sample(name, meaning, "gauge", "", value, labels)

    def gauges(
        self, name: str, meaning: str, label: str, values: Iterable[tuple[object, float | None]]
    ) -> None:
        for key, value in values:
            self.gauge(name, meaning, value, **{label: str(key)})


class _Families(dict[str, Metric]):
    def collect(self) -> Iterable[Metric]:
        return self.values()


async def exposition(
    fleets: Mapping[str, tuple[Fleet, Surveyor]], lowest: int, wanted_device: str
) -> bytes:
    """`fleets` are by name. The one with no name gets no label."""
    families = _Families()
    await asyncio.gather(
        *(
            _add_fleet(_Scrape(families, name), fleet, surveyor, lowest, wanted_device)
            for name, (fleet, surveyor) in fleets.items()
        )
    )
    return await asyncio.to_thread(generate_latest, families)


async def _add_fleet(
    scrape: _Scrape, fleet: Fleet, surveyor: Surveyor, lowest: int, wanted_device: str
) -> None:
    model, has_rul = fleet.model, fleet.model.manifest.has_rul
    scrape.gauge(
        "model_info",
        "The model served, the device it really runs on, and the one asked for.",
        1,
        model=model.manifest.id,
        device=model.device,
        wanted_device=wanted_device,
    )
    if has_rul:
        scrape.gauges(
            "status_threshold_cycles",
            "An engine has this status once wear or a limit leaves it this few cycles.",
            "status",
            [("warning", fleet.engines.warning_at), ("critical", fleet.engines.critical_at)],
        )
    store_up = False
    with suppress(Unavailable):
        counts = await fleet.store.counts()
        scrape.gauges("engines", "Engines by status.", "status", by_status(counts).items())
        if has_rul:
            _add_lowest(scrape, await _lowest(fleet, None, lowest))
        for status in FLAGGED:
            _add_flagged(scrape, status, await _lowest(fleet, status, lowest and MOST_FLAGGED))
        with suppress(TimeoutError):
            survey = await asyncio.wait_for(surveyor.survey(sum(counts)), SURVEY_PATIENCE_SECONDS)
            _add_counts(scrape, survey)
            _add_sensors(scrape, survey, model.manifest)
            if has_rul:
                _add_outlook(scrape, survey)
                _add_live_scores(scrape, survey)
        await fleet.store.check()  # last, as a full store can still be read
        store_up = True
    scrape.gauge("store_up", "Whether the store answers and takes writes.", store_up)


async def _lowest(fleet: Fleet, status: Status | None, count: int) -> list[Prediction]:
    """By id, as an engine whose RUL rises between two pages is on both."""
    found: dict[str, Prediction] = {}
    cursor = None
    for first in range(0, count, PAGE_SIZE):
        page = await Listing(fleet, Filters(status, in_shop=False)).page(
            min(PAGE_SIZE, count - first), cursor
        )
        found |= {one["engine_id"]: one for one in page["engines"] if one["readings"]}
        if not (cursor := page["next"]):
            break
    return list(found.values())


def _add_lowest(scrape: _Scrape, engines: list[Prediction]) -> None:
    engine_ids = [one["engine_id"] for one in engines]
    for name, meaning, values in (
        ("rul", "RUL", [one["rul"] for one in engines]),
        ("rul_lower", "The interval's lower end", [one["lower"] for one in engines]),
        ("rul_upper", "The interval's upper end", [one["upper"] for one in engines]),
    ):
        scrape.gauges(
            f"engine_{name}_cycles",
            f"{meaning}, for the engines with the lowest RUL.",
            "engine_id",
            zip(engine_ids, values, strict=True),
        )


def _add_flagged(scrape: _Scrape, status: Status, engines: list[Prediction]) -> None:
    """The status is a label, since under doubt it does not follow from the interval."""
    whose = "of each critical, abnormal or unknown engine."
    lower, anomaly = f"The interval's lower end, {whose}", f"The anomaly score, {whose}"
    for one in engines:
        labels = {"engine_id": one["engine_id"], "status": status}
        scrape.gauge("flagged_engine_lower_cycles", lower, one["lower"], **labels)
        scrape.gauge("flagged_engine_anomaly", anomaly, one["anomaly"], **labels)
    meaning = f"{status.title()} engines with a gauge of their own."
    scrape.gauge(f"{status}_engines_named", meaning, len(engines))


def _add_counts(scrape: _Scrape, survey: Survey) -> None:
    totals = survey.totals
    scrape.gauge("survey_age_seconds", "Since the survey began.", time.time() - survey.started)
    scrape.gauge("engines_silent", "Engines with no recent reading.", totals["silent"])
    scrape.gauge("engines_waiting", "Silent or not healthy, and not in hand.", totals["waiting"])
    scrape.gauge("engines_in_hand", "Acknowledged, or with a work order.", totals["in_hand"])
    scrape.gauge("engines_stale", "Engines last scored by another model.", totals["stale"])
    meaning = "Engines on which this sensor departs this way, while much of the fleet does."
    for one in survey.departures:
        labels = {"sensor": one["sensor"], "direction": one["direction"]}
        scrape.gauge("fleet_departure_engines", meaning, one["engines"], **labels)


def _add_outlook(scrape: _Scrape, survey: Survey) -> None:
    scrape.gauges(
        "expected_failures",
        "Engines expected to fail within so many cycles.",
        "horizon",
        zip(survey.horizons, survey.expected_failures, strict=True),
    )
    histogram = "fleet_rul_cycles", "Engines by their RUL now.", "gaugehistogram"
    counts = survey.rul_counts.tolist()
    for bound, count in zip([*survey.rul_bounds, "+Inf"], [*counts, counts[-1]], strict=True):
        scrape.sample(*histogram, "_bucket", count, {"le": str(bound)})
    scrape.sample(*histogram, "_gcount", counts[-1], {})
    scrape.sample(*histogram, "_gsum", survey.rul_sum, {})


def _add_sensors(scrape: _Scrape, survey: Survey, manifest: Manifest) -> None:
    sensors = [sensor.name for sensor in manifest.sensors]
    scrape.gauges(
        "sensor_ignored_engines",
        "Engines whose latest value of this sensor was missing or not believed.",
        "sensor",
        zip(sensors, survey.ignored, strict=True),
    )
    known = survey.drift_counts > 0
    drifts = unexplained(manifest, survey.drift_sums / survey.drift_counts.clip(min=1), known)
    scrape.gauges(
        "sensor_drift",
        "The mean shift from training that wear does not explain, in deviations.",
        "sensor",
        zip(compress(sensors, known), drifts, strict=True),
    )
    scrape.gauges(
        "sensor_drift_engines",
        "Engines that this sensor's drift is a mean of.",
        "sensor",
        zip(sensors, survey.drift_counts, strict=True),
    )


def _add_live_scores(scrape: _Scrape, survey: Survey) -> None:
    totals, cycles = survey.totals, survey.totals["scored_cycles"]
    scrape.gauge("live_scored_lives", "Lives that ended in failure.", totals["scored_lives"])
    scrape.gauge("live_scored_cycles", "Predictions made in those lives.", cycles)
    if cycles:
        error = math.sqrt(totals["squared_error"] / cycles)
        scrape.gauge("live_rmse_cycles", "RMSE of the predictions in lives that failed.", error)
        coverage = totals["covered_cycles"] / cycles
        scrape.gauge("live_coverage_ratio", "How often their intervals held the truth.", coverage)
