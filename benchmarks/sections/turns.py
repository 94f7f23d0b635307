"""A grown fleet against a new one. They take turns, because the machine's speed drifts."""

import math
import statistics

from benchmarks.harness.checks import check_service
from benchmarks.harness.rig import Rig, Server
from benchmarks.harness.traffic import ENGINES, Fleet
from benchmarks.harness.wrk import BULK, GETS, SINGLES, Load, measure, send
from benchmarks.sections.rates import REDIS_CPU

TURN_SECONDS = 0.5
TURNS_TABLE = f"Grown fleets, in turns with a new one of {ENGINES:,} engines"
GROWN, NEW = "a second", "the new fleet"
BY_SINGLES, BY_BULK = "single readings", "bulk readings"
LOADS = {BY_SINGLES: SINGLES, "one client": Load("single", 1), "GETs": GETS, BY_BULK: BULK}


def turns_row(fleet_name: str, load_name: str) -> str:
    return f"{fleet_name}, {load_name}"


def compare_with_new_fleet(rig: Rig, server: Server, fleet: Fleet, fleet_name: str) -> None:
    with rig.service() as second_server:
        sides = (server, fleet), (second_server, Fleet())
        for load_name, load in LOADS.items():
            for side in sides:
                send(rig, *side, BULK if load is BULK else SINGLES, readings=2 * ENGINES)
            turns = [
                [measure(rig, *side, load, TURN_SECONDS) for side in sides]
                for _ in range(math.ceil(rig.seconds))
            ]
            ratios = [grown.rate / new.rate for grown, new in turns]
            cells: dict[str, float | str] = {
                GROWN: statistics.median(grown.rate for grown, _ in turns),
                NEW: statistics.median(new.rate for _, new in turns),
                "ratios of the turns": f"{min(ratios):.2f} to {max(ratios):.2f}",
                REDIS_CPU: statistics.median(grown.redis_us or 0 for grown, _ in turns),
            }
            rig.figures.put(TURNS_TABLE, turns_row(fleet_name, load_name), cells)
        for side in sides:
            check_service(rig.traffic, *side)
