"""Bundles that need no failure, through the library and the service, by width and by age."""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

import rulstream
from benchmarks.harness import pumps
from benchmarks.harness.checks import TOLERANCE
from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.rig import Rig
from rulstream import Client

AGES = (100, 10_000)
CALLS, REPLAYS = 51, 3
FIRST_DAY_TABLE = "The watch and limits, by sensors and by steps in a life"
NEXT, NOTE, ANSWER = "next reading, ms", "a note, ms", "an answer dated back, ms"
WATCH, LIMITS = "watch", "limits"


def watch(rig: Rig) -> None:
    """The watch alone: the library, bulk, single readings and events."""
    _measure(rig, WATCH, {})


def limits(rig: Rig) -> None:
    """The same, with a limit on each of five sensors."""
    _measure(rig, LIMITS, {"limit": [f"{name}>{2 * pumps.LEVEL}" for name in pumps.names(5)]})


def row_of(kind: str, sensors: int, age: int) -> str:
    return f"{kind}, {sensors} sensors, {age:,} steps"


def milliseconds(calls: Iterable[Callable[[], object]]) -> float:
    """The median."""
    spent = []
    for call in calls:
        started = time.perf_counter()
        call()
        spent.append((time.perf_counter() - started) * 1000)
    return statistics.median(spent)


def _measure(rig: Rig, kind: str, options: dict[str, Any]) -> None:
    for sensors in pumps.WIDTHS:
        bundle, seconds = pumps.train(rig, sensors, **options)
        model = rulstream.load(bundle)
        with rig.service(bundle=bundle) as server, Client(server.url, timeout=300) as client:
            for age in AGES:
                steps, readings = max(10, rig.scaled(age)), max(10, rig.scaled(max(AGES)))
                table = pumps.table(sensors, readings // steps, steps, seed=age)
                cells = {"`train`, s": seconds} | _through_each_interface(model, client, table)
                rig.figures.put(FIRST_DAY_TABLE, row_of(kind, sensors, age), cells)


def _through_each_interface(model: Any, client: Client, table: Any) -> dict[str, float]:
    names = table.column_names[2:]
    values = np.column_stack([table[name] for name in names])
    rows: list[Any] = [
        {"engine_id": engine, "cycle": cycle, "sensors": sensors}
        for engine, cycle, sensors in zip(
            table["engine_id"].to_pylist(), table["cycle"].to_pylist(), values, strict=True
        )
    ]
    in_library = milliseconds([partial(model.predict, table)] * REPLAYS)
    in_bulk = milliseconds([partial(client.send_many, rows)])
    for predicted in model.predict(table).to_pylist():
        _check(client.rul(predicted["engine_id"]), predicted)

    engine, last = rows[-1]["engine_id"], rows[-1]["cycle"]
    following = pumps.values(len(names), CALLS, seed=1)
    event = partial(client.add_event, engine)
    # As far back as a life's readings are kept.
    first = client.history(engine)["readings"][0]["cycle"] + CALLS
    return {
        "`predict`, readings/s": len(rows) / in_library * 1000,
        "bulk, readings/s": len(rows) / in_bulk * 1000,
        NEXT: milliseconds(
            partial(client.send, engine, last + n, sensors=sensors)
            for n, sensors in enumerate(following, 1)
        ),
        NOTE: milliseconds([partial(event, "note", note="Greased")] * REPLAYS),
        ANSWER: milliseconds(
            partial(event, "sensor_fault", sensor=name, cycle=first) for name in names[:REPLAYS]
        ),
    }


def _check(served: Any, predicted: dict[str, Any]) -> None:
    agree = all(served[name] == predicted[name] for name in ("cycle", "status")) and all(
        abs((served[name] or 0) - (predicted[name] or 0)) <= TOLERANCE
        for name in ("rul", "anomaly")
    )
    if not agree:
        raise BenchmarkFailed(f"the service answers {served}, and the library {predicted}")
