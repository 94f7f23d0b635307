"""`python -m benchmarks.late_sample`: what a sample costs that comes one step late.

It calls the fleet in this process, on SQLite or a given Redis, so no HTTP hides the difference.
Each turn sends an ordinary sample, which opens a step, and then one for the step before.
"""

import asyncio
import time
import uuid
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

import click
import numpy as np

from rulstream.fleet.engines import Engines
from rulstream.fleet.fleet import Fleet
from rulstream.model.bundle import Bundle, load_bundle
from rulstream.model.runtime import Model
from rulstream.model.simulator import simulate_life
from rulstream.model.timing import Timing
from rulstream.readings import Readings
from rulstream.stores import open_store
from rulstream.stores.checked import CheckedStore

STEP, START = 60, 1_700_000_040


async def measure(fleet: Fleet, steps: int, turns: int) -> tuple[list[float], list[float]]:
    """The CPU seconds of each ordinary sample, and of each late one."""
    life = simulate_life(fleet.model.manifest, np.random.default_rng(0), 200)
    name, costs = f"{steps}-steps", (list[float](), list[float]())

    async def send(numbers: np.ndarray, second: int) -> float:
        times, values = START + STEP * numbers + float(second), life[numbers % len(life)]
        readings = Readings([name] * len(numbers), 0 * numbers, values, times)
        started = time.process_time()
        if (await fleet.ingest(readings)).accepted != len(numbers):
            raise SystemExit("a sample was not stored")
        return time.process_time() - started

    await send(np.arange(steps), 1)
    for step in range(steps, steps + turns):
        costs[0].append(await send(np.array([step]), 1))
        costs[1].append(await send(np.array([step - 1]), STEP - 1))
    return costs


async def run(redis: str | None, lengths: tuple[int, ...], turns: int) -> None:
    shipped = load_bundle()
    changes = {"timing": Timing(step_seconds=STEP), "window": max(lengths)}
    model = Model(Bundle(shipped.manifest.model_copy(update=changes), shipped.graph))
    manifest = model.manifest
    with TemporaryDirectory() as folder:
        store = await open_store(redis, Path(folder), fleet=uuid.uuid4().hex)
        checked = CheckedStore(store, manifest)
        await checked.claim()
        fleet = Fleet(Engines(checked, model, manifest.warning_at, manifest.critical_at))
        click.echo("| steps | ordinary, ms | late, ms | ratio of medians | ratio of means |")
        click.echo("| --- | --- | --- | --- | --- |")
        for steps in lengths:
            ordinary, late = await measure(fleet, steps, turns)
            figures = (1000 * median(ordinary), 1000 * median(late))
            ratios = median(late) / median(ordinary), mean(late) / mean(ordinary)
            click.echo(f"| {steps:,} | " + " | ".join(f"{n:.2f}" for n in figures + ratios) + " |")
            await fleet.delete(f"{steps}-steps")
        await store.close()


@click.command()
@click.option("--redis", help="A Redis to use in place of SQLite.")
@click.option("--steps", multiple=True, type=int, default=(400, 40_000), help="A life's length.")
@click.option("--turns", default=300)
def main(redis: str | None, steps: tuple[int, ...], turns: int) -> None:
    asyncio.run(run(redis, steps, turns))


if __name__ == "__main__":
    main()
