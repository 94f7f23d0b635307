"""What happens to speed and memory as the fleet grows and ages."""

import statistics
import time

import redis

from benchmarks.harness.checks import check_service
from benchmarks.harness.processes import LOOPBACK
from benchmarks.harness.rig import Rig, Server
from benchmarks.harness.traffic import ENGINES, ID_PREFIX, LIFE_LENGTH, Fleet
from benchmarks.harness.wrk import BULK, SINGLES, send
from benchmarks.sections.turns import compare_with_new_fleet

LARGE_FLEET, OLD_AGE, MANY_READINGS = 100_000, 1000, 1_000_000
LOOKS = 51
OVERHAULED = "overhauled"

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


def old_name(rig: Rig) -> str:
    return f"past cycle {rig.scaled(OLD_AGE):,}"


def large(rig: Rig) -> None:
    """The fleet list and a scrape by fleet size; singles and bulk at 100,000 engines."""
    with rig.service() as server:
        present = 0
        for size in (1000, ENGINES, large_size(rig)):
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


def old(rig: Rig) -> None:
    """Singles and bulk, once every engine holds 1,000 readings."""
    fleet, age = Fleet(), rig.scaled(OLD_AGE)
    with rig.service() as server:
        for done in range(0, age, 100):  # in slices, since the bodies are all made first
            rig.fill(server, fleet, each=min(100, age - done))
        compare_with_new_fleet(rig, server, fleet, old_name(rig))


def overhauled(rig: Rig) -> None:
    """Singles and bulk, once every engine has a closed life."""
    # At far later cycles, or the new life's readings would count as its retries.
    closed = Fleet(sent=ENGINES * 100_000)
    with rig.service() as server:
        rig.fill(server, closed, each=rig.scaled(LIFE_LENGTH))
        for number in closed.numbers.tolist():
            server.post(f"/v1/engines/{ID_PREFIX}{number}/overhaul", '{"failed": false}')
        compare_with_new_fleet(rig, server, Fleet(), OVERHAULED)


def memory(rig: Rig) -> None:
    """A worker's memory over a million readings, and Redis's for a reading and an engine."""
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
