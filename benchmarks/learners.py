"""`python -m benchmarks.learners DATA [FLEET...]`: what each learner of the default recipe earns.

The figures are the held-out RMSE of the blend, and its ratio to that with one learner left out, or
with the limits' network added. That network has learned wear curves in general. It is given the
health index on which the other folds' failures agree best, and the level at which they failed.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.contenders import rmse, task_of
from benchmarks.fleets import CAPS, REAL_CAPS, RealSet, write_small_fleet
from rulstream.arrays import Doubles
from rulstream.model.limit_network import LEVELS, time_to_limit
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.learners.blend import best_weights
from rulstream_training.learners.examples import Examples
from rulstream_training.learners.panel import LEARNERS, Panel
from rulstream_training.limits.history import FEWEST_READINGS, outline, site_of
from rulstream_training.networks.descent import training_on

SHARES = np.diff([0, *np.convolve(LEVELS, [0.5, 0.5], "valid"), 1])  # for which a quantile stands


def _health_index(lives: TrainingLives) -> tuple[Doubles, float]:
    """The mixture of sensors that rises most for how much its ends differ; and its level there."""
    each = np.split(lives.values, lives.starts[1:])
    failures = [life for life, failed in zip(each, lives.failed, strict=True) if failed]
    ends = np.array([np.median(life[-max(1, len(life) // 100) :], axis=0) for life in failures])
    usual = np.mean([np.median(life[: len(life) * 2 // 3 + 1], axis=0) for life in failures], 0)
    changes = np.concatenate([np.diff(life, axis=0) for life in failures])
    scatter = np.atleast_2d(np.cov(ends.T) + np.cov(changes.T) / 2)
    scatter += np.diag(scatter.diagonal() + 1e-6) * len(scatter) / len(failures)
    mixture = np.linalg.solve(scatter, ends.mean(axis=0) - usual)
    return mixture, float(ends.mean(axis=0) @ mixture)


def _general_network(task: Task, readings: Examples) -> Doubles:
    """Its mean capped RUL at these real readings, in caps."""
    history = task.history
    history = replace(history, values=np.nan_to_num(task.screen.drift(history.values)))
    means, folds = np.zeros(len(history.cycles)), task.folds
    for fold in np.unique(folds):
        seen, held = history.only(folds != fold), history.only(folds == fold)
        mixture, level = _health_index(seen)
        columns = seen.cycles, (level - seen.values @ mixture).clip(0)
        lives = zip(*(np.split(one, seen.starts[1:]) for one in columns), seen.failed, strict=True)
        site = site_of(np.array([outline(*one) for one in lives if len(one[0]) >= FEWEST_READINGS]))
        quantiles = time_to_limit(held.cycles, level - held.values @ mixture, held.lengths, site)
        means[folds[history.owners] == fold] = (quantiles / task.cap).clip(0, 1) @ SHARES
    stride = history.cycles.max() + 1
    keys = history.owners * stride + history.cycles
    return np.asarray(means[np.searchsorted(keys, readings.lives * stride + readings.cycles)])


def _blended(readings: Examples, means: Doubles) -> float:
    """The RMSE in caps, with each fold's weights from the other folds."""
    errors, rng = means - readings.left.clip(max=1)[:, None], np.random.default_rng(0)
    parts = []
    for fold in np.unique(readings.sources):
        held = readings.sources == fold
        parts.append(errors[held] @ best_weights(errors[~held], readings.engines[~held], rng))
    return rmse(np.concatenate(parts))


def _compare(task: Task) -> str:
    with training_on(task.device, task.seed):
        panel = Panel(task, np.random.default_rng(task.seed))
    readings = panel.held_out.take(panel.clean & panel.held_out.known)
    means = readings.inputs[:, : len(LEARNERS)].astype(np.float64)
    others = [np.delete(means, n, axis=1) for n in range(len(LEARNERS))]
    others.append(np.column_stack([means, _general_network(task, readings)]))
    usual = _blended(readings, means)
    ratios = (f"{_blended(readings, one) / usual:.2f}" for one in others)
    return f"{usual * task.cap:.2f} | {' | '.join(ratios)}"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("fleets", nargs=-1, type=click.Choice(list(CAPS)))
def main(data: Path, fleets: tuple[str, ...]) -> None:
    columns = ["fleet", "RMSE", *(f"no {name}" for name in LEARNERS), "with the general network"]
    click.echo(f"| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")
    for fleet in fleets or CAPS:
        with TemporaryDirectory() as folder:
            if fleet in REAL_CAPS:
                real = RealSet(data, fleet)
                table = real.write(real.ids, Path(folder))
            else:
                table = write_small_fleet(data, fleet, Path(folder))
            click.echo(f"| {fleet} | {_compare(task_of(table, CAPS[fleet]))} |")


if __name__ == "__main__":
    main()
