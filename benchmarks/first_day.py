"""Processor time to train a watch or limits on a year of 40 machines, and to predict in a notebook.

python -m benchmarks.first_day
"""

import logging
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

import rulstream
from rulstream.tables.lives import read_lives

MACHINES = 40
SIZES = {"daily": (365, 5), "daily, wide": (365, 300), "hourly": (8760, 5)}
SIZES["every 4 hours, wide"] = (2190, 300)


def fleet(readings: int, sensors: int) -> pa.Table:
    """Sensors that share three causes, at two speeds. Two machines fail."""
    rng, count = np.random.default_rng(0), readings * MACHINES
    fast = rng.integers(2, size=count)
    values = rng.normal(size=(count, 3)) @ rng.normal(size=(3, sensors))
    values += rng.normal(50, size=values.shape) + 8 * fast[:, None]
    machines, cycles = np.divmod(np.arange(count), readings)
    columns = {"machine": machines, "cycle": cycles + 1, "rpm": 900 + 300 * fast}
    columns |= {f"tag {n}": one.astype(np.float32) for n, one in enumerate(values.T)}
    return pa.table(columns | {"failed": (machines < 2) & (cycles == readings - 1)})


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    logging.getLogger("rulstream").disabled = True
    rulstream.train(fleet(50, 3), limit="tag 0>90").predict(fleet(50, 3))  # loads the kernels
    print("| a year | sensors | read | train --healthy | train --limit | predict |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, (readings, sensors) in SIZES.items():
        table = fleet(readings, sensors)
        start = time.process_time()
        model = rulstream.train(table, limit="tag 0>90")
        limits = time.process_time() - start
        watch = seconds(partial(rulstream.train, table, healthy=True))
        reading = seconds(partial(read_lives, [table]))
        times = reading, watch - reading, limits - reading, seconds(partial(model.predict, table))
        print(f"| {name} | {sensors} | {' | '.join(f'{one:.1f} s' for one in times)} |")


if __name__ == "__main__":
    main()
