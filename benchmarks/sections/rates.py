"""The same few loads, on rulstream in each of its setups."""

from benchmarks.harness.checks import check_service
from benchmarks.harness.rig import Rig, Server, StoreKind
from benchmarks.harness.traffic import Fleet
from benchmarks.harness.wrk import BULK, GETS, SINGLES, Load, Timing, measure, send

SINGLE_TABLE, RATE, P99, ALONE = "Single readings", "readings/s", "p99 ms", "one client, median ms"
GET_RATE = "GET/s"
BULK_TABLE = "Bulk, 1,000 engines a request"
SERVER_CPU, REDIS_CPU = "server CPU µs", "Redis CPU µs"
OURS = "rulstream"
DURABLE, SQLITE = "rulstream, durable Redis", "rulstream, SQLite"


def _costs(timing: Timing) -> dict[str, float | None]:
    return {SERVER_CPU: timing.server_us, REDIS_CPU: timing.redis_us}


def measure_singles(rig: Rig, server: Server, fleet: Fleet, row: str) -> None:
    """After a warm-up, in which a new fleet's engines come to exist."""
    send(rig, server, fleet, SINGLES, readings=Fleet().engines)
    many = measure(rig, server, fleet, SINGLES, rig.seconds)
    one = measure(rig, server, fleet, Load(connections=1), rig.seconds / 4)
    cells = {RATE: many.rate, P99: many.p99_ms, ALONE: one.median_ms}
    rig.figures.put(SINGLE_TABLE, row, cells | _costs(many))
    gets = measure(rig, server, fleet, GETS, rig.seconds / 2)
    rig.figures.put(SINGLE_TABLE, row, {GET_RATE: gets.rate})


def measure_bulk(rig: Rig, server: Server, fleet: Fleet, row: str) -> None:
    send(rig, server, fleet, BULK, readings=2 * Fleet().engines)
    timing = measure(rig, server, fleet, BULK, rig.seconds / 2)
    cells = {RATE: timing.rate, "median ms": timing.median_ms, P99: timing.p99_ms}
    rig.figures.put(BULK_TABLE, row, cells | _costs(timing))


def singles(rig: Rig) -> None:
    """Single readings from 64 clients and from one, and GET."""
    fleet = Fleet()
    with rig.service() as server:
        measure_singles(rig, server, fleet, OURS)
        check_service(rig.traffic, server, fleet)


def bulk(rig: Rig) -> None:
    """One reading each of 1,000 engines a request."""
    fleet = Fleet()
    with rig.service() as server:
        measure_bulk(rig, server, fleet, OURS)
        check_service(rig.traffic, server, fleet)


def _on(rig: Rig, row: str, store: StoreKind, workers: int = 1) -> None:
    fleet = Fleet()
    with rig.service(store, workers) as server:
        measure_singles(rig, server, fleet, row)
        measure_bulk(rig, server, fleet, row)
        check_service(rig.traffic, server, fleet)


def durable(rig: Rig) -> None:
    """Singles and bulk, with Redis in the shipped configuration."""
    _on(rig, DURABLE, "durable")


def sqlite(rig: Rig) -> None:
    """Singles and bulk, on SQLite."""
    _on(rig, SQLITE, "sqlite")


def workers(rig: Rig) -> None:
    """Singles and bulk, with two workers on two cores."""
    _on(rig, "rulstream, 2 workers", "redis", workers=2)
