"""Gauges of the whole fleet. They come from the store at each scrape, so every worker agrees."""

import math
from collections.abc import Iterable, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from rulstream.bundle import STATUSES
from rulstream.errors import Unavailable
from rulstream.fleet import Fleet
from rulstream.schemas import Prediction
from rulstream.survey import Survey, Surveyor


class _Scrape:
    def __init__(self) -> None:
        self._families: list[Metric] = []

    def collect(self) -> Iterable[Metric]:
        return self._families

    def gauge(self, name: str, meaning: str, value: float, **labels: str) -> None:
        self.gauges(name, meaning, list(labels), {tuple(labels.values()): value})

    def gauges(
        self, name: str, meaning: str, labels: list[str], values: Mapping[tuple[str, ...], float]
    ) -> None:
        family = GaugeMetricFamily(f"rulstream_{name}", meaning, labels=labels)
        for label_values, value in values.items():
            family.add_metric(label_values, value)
        self._families.append(family)

    def by(self, label: str, name: str, meaning: str, keys: Iterable[str], values: Iterable[float]) -> None:
        pairs = zip(keys, values, strict=False)
        self.gauges(name, meaning, [label], {(key,): value for key, value in pairs})


async def exposition(fleet: Fleet, surveyor: Surveyor, lowest: int, wanted_device: str) -> bytes:
    scrape, model = _Scrape(), fleet.model
    scrape.gauge(
        "model_info",
        "The model served, the device it really runs on, and the one asked for.",
        1,
        model=model.manifest.id,
        device=model.device,
        wanted_device=wanted_device,
    )
    store_up = True
    try:
        counts, survey = await surveyor.look()
        scrape.by("status", "engines", "Engines by status.", STATUSES, counts)
        _add_survey(scrape, survey, [sensor.name for sensor in model.manifest.sensors])
        _add_lowest(scrape, (await fleet.page(None, lowest, None))["engines"] if lowest else [])
        await fleet.store.check()
    except Unavailable:
        store_up = False
    scrape.gauge("store_up", "Whether the store answers and takes writes.", store_up)
    return generate_latest(scrape)


def _add_survey(scrape: _Scrape, survey: Survey, sensors: list[str]) -> None:
    totals, edges = survey.totals, survey.rul_edges
    scrape.gauge("engines_silent", "Engines with no recent reading.", totals["silent"])
    scrape.gauge("engines_novel", "Engines like nothing in training.", totals["novel"])
    scrape.gauge("engines_stale", "Engines last scored by another model.", totals["stale"])
    scrape.by(
        "up_to",
        "engines_by_rul",
        "Engines whose RUL lies between the next lower `up_to` and this one.",
        [f"{edge:g}" for edge in edges[1:]],
        survey.rul_counts,
    )
    scrape.by(
        "horizon",
        "expected_failures",
        "Engines expected to fail within so many cycles.",
        map(str, survey.horizons),
        survey.expected_failures,
    )
    scrape.by(
        "sensor",
        "sensor_ignored_engines",
        "Engines whose latest value of this sensor was missing or implausible.",
        sensors,
        survey.ignored,
    )
    scrape.by(
        "sensor",
        "sensor_drift",
        "Healthy engines' mean distance from healthy in training, in standard deviations.",
        sensors,
        survey.drift_sums / survey.drift_counts.clip(1),
    )
    scrape.gauge("live_scored_lives", "Lives that ended in failure.", totals["scored_lives"])
    if cycles := totals["scored_cycles"]:
        error = math.sqrt(totals["squared_error"] / cycles)
        scrape.gauge("live_rmse_cycles", "RMSE over every cycle of those lives.", error)
        coverage = totals["covered_cycles"] / cycles
        scrape.gauge("live_coverage_ratio", "How often their intervals held the truth.", coverage)


def _add_lowest(scrape: _Scrape, engines: list[Prediction]) -> None:
    engine_ids = [one["engine_id"] for one in engines]
    for name, meaning, values in (
        ("rul", "RUL", [one["rul"] for one in engines]),
        ("rul_lower", "The interval's lower end", [one["lower"] for one in engines]),
        ("rul_upper", "The interval's upper end", [one["upper"] for one in engines]),
    ):
        meaning += ", for the engines with the lowest RUL."
        scrape.by("engine_id", f"engine_{name}_cycles", meaning, engine_ids, values)
