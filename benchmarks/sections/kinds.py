"""Bulk readings that are not simply each engine's next, as a list."""

import json

from benchmarks.harness.checks import check_service
from benchmarks.harness.rig import Rig, as_json_bodies
from benchmarks.harness.traffic import Fleet
from benchmarks.sections.rates import RATE

KINDS_TABLE, FLEET = "Kinds of reading, in bulk", 100_000


def kinds(rig: Rig) -> None:
    """First readings, next ones, their retries, and sensors given by name."""
    fleet = Fleet(rig.scaled(FLEET))
    first, following, named = (list(rig.traffic.json_rows(fleet, 1)) for _ in range(3))
    names = [sensor.name for sensor in rig.traffic.model.manifest.sensors]
    with rig.service() as server:
        for kind, rows in (
            ("an engine's first", first),
            ("its next", following),
            ("a retry of that", following),
            ("its next, with sensors by name", [_by_name(row, names) for row in named]),
        ):
            seconds = server.post_bodies(as_json_bodies(iter(rows), 1), "application/json")
            rig.figures.put(KINDS_TABLE, kind, {RATE: len(rows) / seconds})
        check_service(rig.traffic, server, fleet)


def _by_name(row: str, names: list[str]) -> str:
    reading = json.loads(row)
    return json.dumps(reading | {"sensors": dict(zip(names, reading["sensors"], strict=True))})
