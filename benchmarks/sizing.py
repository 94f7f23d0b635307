"""What fleets of 1,000 to a million engines need, worked out from a run's figures."""

from benchmarks.harness.rig import Rig
from benchmarks.harness.traffic import LIFE_LENGTH
from benchmarks.sections import growth
from benchmarks.sections.rates import RATE, REDIS_CPU
from benchmarks.sections.turns import BY_BULK, BY_SINGLES, GROWN, TURNS_TABLE, turns_row
from rulstream.fleet.retention import KEPT_READINGS

SIZING_TABLE = "Sizing, for one reading an engine a minute"
FLEETS = (1000, 100_000, 1_000_000)


def size_fleets(rig: Rig) -> None:
    """Needs the sections large and memory. Every size is given the large fleet's costs."""
    get, large = rig.figures.get, growth.size_row(growth.large_size(rig))
    singles = get(TURNS_TABLE, turns_row(large, BY_SINGLES), GROWN)
    bulk = get(TURNS_TABLE, turns_row(large, BY_BULK), GROWN)
    redis_us = get(TURNS_TABLE, turns_row(large, BY_SINGLES), REDIS_CPU)
    per_reading = get(growth.MEMORY_TABLE, growth.PER_READING, growth.AMOUNT)
    per_engine = get(growth.MEMORY_TABLE, growth.PER_ENGINE, growth.AMOUNT)
    if not (singles and bulk and redis_us and per_reading and per_engine):
        return
    for engines in FLEETS:
        arriving = engines / 60
        cells = {
            RATE: arriving,
            "worker cores, single": arriving / singles,
            "worker cores, bulk": arriving / bulk,
            "Redis cores, single": arriving * redis_us / 1e6,
        }
        for held in (LIFE_LENGTH, max(KEPT_READINGS, rig.traffic.model.manifest.window)):
            size = engines * (per_engine + held * per_reading)
            cells[f"Redis GB, {held:,} readings each"] = size / 1e9
        basis = "within the sizes run" if engines <= growth.large_size(rig) else "extrapolated"
        rig.figures.put(SIZING_TABLE, growth.size_row(engines), {**cells, "basis": basis})
