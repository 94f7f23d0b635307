"""What a late sample costs its sender, and what a replay costs the other engines."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.rig import Rig
from benchmarks.harness.traffic import LIFE_LENGTH
from benchmarks.sections.first_day import milliseconds
from benchmarks.sections.timed import timed_bundle
from rulstream import Client
from rulstream.readings import timestamp

AGES, CALLS, VERY_LATE = (400, 40_000), 21, 900
STEP, FIRST_TIME = 600, 1_577_836_800
LATE_TABLE = "Late samples"
ORDINARY, LATE, OLDEST = "an ordinary sample, ms", "one step late, ms", "very late, ms"
NEIGHBOUR = "another engine's longest wait, ms"


def late(rig: Rig) -> None:
    """A sample that comes one step late, or very late, in lives of 400 and 40,000 steps."""
    with (
        rig.service(bundle=timed_bundle(rig, STEP)) as server,
        Client(server.url) as client,
        Client(server.url) as other,
        ThreadPoolExecutor(1) as background,
    ):
        for age in AGES:
            engine, steps = f"aged-{age}", max(20, rig.scaled(age))
            sample = partial(_sample, rig, engine)
            if client.send_many(map(sample, range(steps)))["accepted"] != steps:
                raise BenchmarkFailed(f"{engine} should have taken {steps} samples")
            ordinary, one_late = [], []
            for step in range(steps, steps + CALLS):
                ordinary.append(milliseconds([partial(client.send, **sample(step))]))
                one_late.append(milliseconds([partial(client.send, **sample(step - 1, 1))]))

            back = max(0, steps - VERY_LATE)
            calls = [partial(client.send, **sample(back + n, 1)) for n in range(5)]
            replaying, waits = background.submit(milliseconds, calls), []
            for step in itertools.count():
                beside = _sample(rig, f"beside-{age}", step)
                waits.append(milliseconds([partial(other.send, **beside)]))
                if replaying.done():
                    break
            cells = {ORDINARY: sorted(ordinary)[CALLS // 2], LATE: sorted(one_late)[CALLS // 2]}
            cells |= {OLDEST: replaying.result(), NEIGHBOUR: max(waits)}
            rig.figures.put(LATE_TABLE, row_of(age), cells)


def row_of(age: int) -> str:
    return f"{age:,} steps"


def _sample(rig: Rig, engine: str, step: int, second: int = 0) -> Any:
    values = rig.traffic.values[0, step % (LIFE_LENGTH // 2)]
    settings = len(rig.traffic.model.manifest.settings)
    time = timestamp(FIRST_TIME + step * STEP + second)
    return {
        "engine_id": engine,
        "time": time,
        "settings": values[:settings],
        "sensors": values[settings:],
    }
