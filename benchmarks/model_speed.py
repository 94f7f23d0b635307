"""`python -m benchmarks.model_speed [BUNDLE...]`: what the watch and the verdict add to a network.

The shipped bundle comes first. Each figure is the best of some rounds, in this thread's CPU time.
"""

import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from rulstream.model.runtime import Model
from rulstream.model.simulator import simulate_life
from rulstream.model.verdict import statuses

BATCH, AGE, LIFE = 32, 20, 1000
ROUNDS = 15


def _best(calls: int, *works: Callable[[], object]) -> list[float]:
    """Seconds a call. The works take turns, so that a slow spell of the machine hits all."""
    best = [np.inf] * len(works)
    for _ in range(ROUNDS):
        for n, work in enumerate(works):
            started = time.thread_time()
            for _ in range(calls):
                work()
            best[n] = min(best[n], (time.thread_time() - started) / calls)
    return best


def _row(model: Model) -> str:
    manifest, network, rng = model.manifest, model.network, np.random.default_rng(0)
    assert network
    lives = np.stack([simulate_life(manifest, rng, 10 * AGE)[: AGE + 1] for _ in range(BATCH)])
    ones, states = np.ones(BATCH, np.int64), np.zeros((BATCH, model.state_size), np.float32)
    past = np.tile(np.arange(1, AGE + 1), BATCH), np.vstack(list(lives[:, :AGE]))
    _, states = model.advance(*past, AGE * ones, 0 * ones, states)
    step = (AGE + 1) * ones, lives[:, AGE].copy(), ones, AGE * ones, states
    readings = np.column_stack([step[0], ones, step[1]]).astype(np.float32)
    its_states = states[:, -network.state_size :].copy()
    thresholds = manifest.warning_at, manifest.critical_at
    bare, whole = _best(
        100,
        lambda: network.advance(readings, ones, its_states),
        lambda: statuses(manifest, model.advance(*step)[0], *thresholds),
    )
    life = np.arange(1, LIFE + 1), simulate_life(manifest, rng, LIFE), np.array([LIFE])
    (replay,) = _best(1, lambda: model.advance(*life, 0 * ones[:1], 0 * states[:1]))
    return (
        f"| {manifest.recipe}, {len(manifest.sensors)} sensors | {bare * 1e6:.0f} µs "
        f"| {whole / bare - 1:.0%} | {replay * 1e3:.1f} ms |"
    )


@click.command()
@click.argument("bundles", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(bundles: tuple[Path, ...]) -> None:
    click.echo(f"| model | network, batch of {BATCH} | the rest adds | a life of {LIFE:,} |")
    click.echo("| --- " * 4 + "|")
    for folder in None, *bundles:
        click.echo(_row(Model.load(folder)))


if __name__ == "__main__":
    main()
