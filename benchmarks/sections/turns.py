"""A grown fleet against a new one. They take turns, because the machine's speed drifts."""

import math
import statistics

from benchmarks.harness.checks import check_service
from benchmarks.harness.rig import Rig, Server
from benchmarks.harness.traffic import ENGINES, Fleet
from benchmarks.harness.wrk import BULK, SINGLES, measure, send
from benchmarks.sections.rates import REDIS_CPU

TURN_SECONDS = 0.5
TURNS_TABLE = f"Grown fleets, in turns with a new one of {ENGINES:,} engines"
GROWN, NEW = "a second", "the new fleet"
BY_SINGLES, BY_BULK = "single readings", "bulk readings"
LOADS = {BY_SINGLES: SINGLES, BY_BULK: BULK}


def turns_row(fleet_name: str, way: str) -> str:
    return f"{fleet_name}, {way}"


def compare_with_new_fleet(rig: Rig, server: Server, fleet: Fleet, fleet_name: str) -> None:
    turns = range(math.ceil(rig.seconds))
    with rig.service() as second_server:
        sides = (server, fleet), (second_server, Fleet())
        for way, load in LOADS.items():
            for side in sides:
                send(rig, *side, load, readings=2 * ENGINES)
            timings = [[measure(rig, *side, load, TURN_SECONDS) for side in sides] for _ in turns]
            row = turns_row(fleet_name, way)
            _put(rig, row, [[one.rate for one in turn] for turn in timings])
            redis_us = statistics.median(grown.redis_us or 0 for grown, _ in timings)
            rig.figures.put(TURNS_TABLE, row, {REDIS_CPU: redis_us})
        for side in sides:
            check_service(rig.traffic, *side)


def _put(rig: Rig, row: str, rates: list[list[float]]) -> None:
    """`rates` holds the grown fleet's and the new one's in each turn."""
    grown, new = map(statistics.median, zip(*rates, strict=True))
    ratios = [first / second for first, second in rates]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    rig.figures.put(TURNS_TABLE, row, {GROWN: grown, NEW: new, "ratios of the turns": spread})
