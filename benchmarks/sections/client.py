"""The Python client, from one thread."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness.checks import check_service
from benchmarks.harness.rig import Rig
from benchmarks.harness.traffic import ENGINES, Fleet
from benchmarks.sections.rates import RATE
from rulstream import Client

CLIENT_TABLE = "The Python client, from one thread"
BULK_CYCLES = 25


def client(rig: Rig) -> None:
    """`send`, `rul` and `send_many` of the Python client."""
    fleet = Fleet(rig.scaled(ENGINES))
    with rig.service() as server, Client(server.url) as caller:
        rig.fill(server, fleet, each=1)
        readings = list(map(json.loads, rig.traffic.json_rows(fleet, each=1)))
        with _timed(rig, "`send`", len(readings)):
            for reading in readings:
                caller.send(**reading)
        with _timed(rig, "`rul`", len(readings)):
            for reading in readings:
                caller.rul(reading["engine_id"])
        readings = [
            json.loads(row) for _ in range(BULK_CYCLES) for row in rig.traffic.json_rows(fleet, 1)
        ]
        with _timed(rig, "`send_many`", len(readings)):
            caller.send_many(readings)
        check_service(rig.traffic, server, fleet)


@contextmanager
def _timed(rig: Rig, row: str, readings: int) -> Iterator[None]:
    started, busy = time.perf_counter(), time.process_time()
    yield
    cost = (time.process_time() - busy) / readings * 1e6
    cells = {RATE: readings / (time.perf_counter() - started), "client CPU µs": cost}
    rig.figures.put(CLIENT_TABLE, row, cells)
