"""What fleets of 1,000 to 10 million engines need, worked out from a run's figures."""

from benchmarks.harness.rig import Rig
from benchmarks.harness.traffic import LIFE_LENGTH
from benchmarks.sections import growth
from benchmarks.sections.rates import BULK_TABLE, OURS, RATE, REDIS_CPU, SINGLE_TABLE

SIZING_TABLE = "Sizing, for one reading an engine a minute"
FLEETS = (1000, 10_000, 100_000, 1_000_000, 10_000_000)


def size_fleets(rig: Rig) -> None:
    """Needs the sections singles, bulk, large and memory; takes the worse of the two fleets."""
    get, rows = rig.figures.get, (OURS, growth.large_row(rig))
    singles = [get(SINGLE_TABLE, row, RATE) or 0 for row in rows]
    bulk = [get(BULK_TABLE, row, RATE) or 0 for row in rows]
    redis_us = max(get(SINGLE_TABLE, row, REDIS_CPU) or 0 for row in rows)
    per_reading = get(growth.MEMORY_TABLE, growth.PER_READING, growth.AMOUNT)
    per_engine = get(growth.MEMORY_TABLE, growth.PER_ENGINE, growth.AMOUNT)
    if not (all(singles) and all(bulk) and per_reading and per_engine):
        return
    for engines in FLEETS:
        arriving = engines / 60
        cells = {
            RATE: arriving,
            "worker cores, single": arriving / min(singles),
            "worker cores, bulk": arriving / min(bulk),
            "Redis cores, single": arriving * redis_us / 1e6,
        }
        for held in (LIFE_LENGTH, rig.traffic.model.manifest.window):
            size = engines * (per_engine + held * per_reading)
            cells[f"Redis GB, {held:,} readings each"] = size / 1e9
        basis = "within the sizes run" if engines <= growth.large_size(rig) else "extrapolated"
        rig.figures.put(SIZING_TABLE, growth.size_row(engines), {**cells, "basis": basis})
