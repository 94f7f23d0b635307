"""How long the commands take to start."""

import statistics

from benchmarks.harness.processes import running
from benchmarks.harness.rig import RULSTREAM, Rig, StoreKind

TRIES = 3

START_TABLE, SECONDS = "Starting", "median seconds"
HELP = "`rulstream --help`"
READY_ROWS: dict[StoreKind, str] = {"sqlite": "ready, on SQLite", "redis": "ready, on Redis"}


def start(rig: Rig) -> None:
    """From `rulstream serve` to a 200 from /readyz, and `rulstream --help`."""
    tries = range(rig.scaled(TRIES))
    for store, row in READY_ROWS.items():
        times = [_until_ready(rig, store) for _ in tries]
        rig.figures.put(START_TABLE, row, {SECONDS: statistics.median(times)})
    rig.figures.put(START_TABLE, HELP, {SECONDS: statistics.median(_help(rig) for _ in tries)})


def _until_ready(rig: Rig, store: StoreKind) -> float:
    with rig.service(store, device="auto") as server:
        return server.ready_after


def _help(rig: Rig) -> float:
    with running("help", [*RULSTREAM, "--help"], rig.server_cores, rig.folder) as process:
        return process.finish()[0]
