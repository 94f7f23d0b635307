"""What happens to speed and memory as the fleet grows."""

import statistics
import time

import redis

from benchmarks.harness.checks import check_service
from benchmarks.harness.processes import LOOPBACK
from benchmarks.harness.rig import Rig, Server
from benchmarks.harness.traffic import ENGINES, Fleet
from benchmarks.harness.wrk import BULK, SINGLES, send
from benchmarks.sections.turns import compare_with_new_fleet

LARGE_FLEET, MANY_READINGS = 100_000, 500_000
LOOKS = 51

LOOKS_TABLE, LIST, SCRAPE = "The fleet list and a scrape", "list, median ms", "scrape, median ms"
MEMORY_TABLE, AMOUNT = "Memory", "measured"
EARLY, LATE, PEAK = "worker, warmed up, MB", "worker, at the end, MB", "worker, peak, MB"
TAKEN, PER_READING, PER_ENGINE = (
    "readings between",
    "Redis bytes a reading",
    "Redis bytes an engine",
)


def large_size(rig: Rig) -> int:
    return max(2 * ENGINES, rig.scaled(LARGE_FLEET))


def size_row(engines: int) -> str:
    return f"{engines:,} engines"


def large(rig: Rig) -> None:
    """The fleet list and a scrape by fleet size; singles and bulk at 100,000 engines."""
    with rig.service() as server:
        present = 0
        for size in (ENGINES, large_size(rig)):
            rig.fill(server, Fleet(size - present, first=present), each=1)
            present = size
            for path, name in (("/v1/engines", "list"), ("/metrics", "scrape")):
                first, *later = (_milliseconds(server, path) for _ in range(1 + LOOKS))
                cells = {f"{name}, median ms": statistics.median(later), f"{name}, first ms": first}
                rig.figures.put(LOOKS_TABLE, size_row(size), cells)
        compare_with_new_fleet(rig, server, Fleet(present, sent=present), size_row(present))


def _milliseconds(server: Server, path: str) -> float:
    started = time.perf_counter()
    server.fetch(path)
    return (time.perf_counter() - started) * 1000


def memory(rig: Rig) -> None:
    """A worker's memory over half a million readings, and Redis's for a reading and an engine."""
    warming, fleet, readings = Fleet(), Fleet(first=ENGINES), rig.scaled(MANY_READINGS)
    with rig.service() as server:
        _send_mixed(rig, server, warming, readings // 10)
        early, empty = server.process.megabytes("VmRSS"), _redis_bytes(server)
        send(rig, server, fleet, BULK, fleet.engines)
        begun = _redis_bytes(server)
        _send_mixed(rig, server, fleet, readings)
        per_reading = (_redis_bytes(server) - begun) / (fleet.sent - fleet.engines)
        for row, amount in {
            EARLY: early,
            TAKEN: fleet.sent,
            LATE: server.process.megabytes("VmRSS"),
            PEAK: server.process.megabytes("VmHWM"),
            PER_READING: per_reading,
            PER_ENGINE: (begun - empty) / fleet.engines - per_reading,
        }.items():
            rig.figures.put(MEMORY_TABLE, row, {AMOUNT: amount})
        check_service(rig.traffic, server, fleet)


def _send_mixed(rig: Rig, server: Server, fleet: Fleet, readings: int) -> None:
    send(rig, server, fleet, SINGLES, readings // 10)
    send(rig, server, fleet, BULK, readings - readings // 10)


def _redis_bytes(server: Server) -> int:
    assert server.redis
    with redis.Redis(LOOPBACK, server.redis.port) as client:
        used = client.info("memory")
    return int(used["used_memory"] - used["mem_clients_normal"])
