"""A load from wrk, whose sampled replies are checked before its figures are given out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.harness.checks import check_replies
from benchmarks.harness.processes import PATIENCE_SECONDS, running
from benchmarks.harness.rig import BULK_CONNECTIONS, Rig, Server
from benchmarks.harness.traffic import ID_PREFIX, LIFE_LENGTH, LIVES, Fleet

SCRIPT = Path(__file__).with_name("load.lua")
CONNECTIONS = 64
BULK_ROWS = 1000
SAMPLES_A_DAY = 6
GRACE_SECONDS = 20

Shape = Literal["single", "get", "bulk", "tensor"]


@dataclass(frozen=True)
class Load:
    shape: Shape = "single"
    connections: int = CONNECTIONS
    rows: int = 1
    window: int | None = None
    """How many readings the server's answers rest on, if not on all."""
    timed: bool = False


SINGLES, GETS, BULK = Load(), Load("get"), Load("bulk", BULK_CONNECTIONS, BULK_ROWS)


@dataclass(frozen=True)
class Timing:
    rate: float
    median_ms: float
    p99_ms: float
    server_us: float
    redis_us: float | None
    """CPU time for one reading."""


def send(rig: Rig, server: Server, fleet: Fleet, load: Load, readings: int) -> None:
    """An exact number of readings, untimed."""
    _run(rig, server, fleet, load, PATIENCE_SECONDS, requests=-(-readings // load.rows))


def measure(rig: Rig, server: Server, fleet: Fleet, load: Load, seconds: float) -> Timing:
    return _run(rig, server, fleet, load, seconds, requests=0)


def _run(
    rig: Rig, server: Server, fleet: Fleet, load: Load, seconds: float, requests: int
) -> Timing:
    traffic = rig.traffic
    plan = {
        "shape": load.shape,
        "rows": load.rows,
        "timed": int(load.timed),
        "seconds": seconds,
        "requests": requests,
        "pool": traffic.flat_file if load.shape == "tensor" else traffic.fields_file,
        "width": 2 + traffic.values.shape[2],
        "prefix": ID_PREFIX,
        "lives": LIVES,
        "samples_a_day": SAMPLES_A_DAY,
        "life_length": LIFE_LENGTH,
        **vars(fleet),
    }
    command = [
        *("wrk", "--threads", "1", "--connections", str(load.connections)),
        *("--duration", str(int(seconds) + GRACE_SECONDS), "--timeout", str(GRACE_SECONDS)),
        *("--script", str(SCRIPT), server.url, "--"),
        *(f"{name}={value}" for name, value in plan.items()),
    ]
    watched = [server.process, *([server.redis.process] if server.redis else [])]
    before = [process.cpu_seconds() for process in watched]
    with rig.scratch() as folder, running("wrk", command, rig.load_cores, folder) as wrk:
        outcome = {} if wrk.handle.wait() else json.loads((folder / "outcome.json").read_bytes())
        if "requests" not in outcome or outcome["broken"] or outcome["refused"]:
            said = server.process.failure("said")
            raise wrk.failure(f"had requests refused or unanswered. {said}\nwrk said")
    readings = outcome["requests"] * load.rows
    costs = [
        (process.cpu_seconds() - start) / readings * 1e6
        for process, start in zip(watched, before, strict=True)
    ]
    if load.shape != "get":
        fleet.sent += readings
    if not load.timed:  # a step's answer changes as it fills
        check_replies(traffic, fleet, outcome["replies"], load.window)
    return Timing(
        readings / outcome["seconds"],
        outcome["median"] / 1000,
        outcome["p99"] / 1000,
        costs[0],
        costs[1] if server.redis else None,
    )
