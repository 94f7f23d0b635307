"""`python -m benchmarks.few_failures DATA [SET...]`: the error against the number of failures.

A fold's model learns from the first few failed lives of a seeded shuffle of the other folds. The
wear model needs three. The limit is the level at which these lives are counted as failed, which an
engineer would know, and its bundle has no wear model.
"""

import logging
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np

import rulstream
from benchmarks.contenders import Baselines, rmse
from benchmarks.fleets import FOLDS, RealSet
from rulstream.arrays import Doubles
from rulstream.model.outputs import RUL
from rulstream.model.runtime import Model
from rulstream_training.data.equipment import FEWEST_FAILURES

LIMITS = {"xjtu": "capacity<1.68", "hust": "capacity<0.88", "virkler": "crack_mm>49.79"}
FAILURES = (0, 1, 2, 3, 6, 15)


def _curves(real: RealSet, limit: str, folds: int, folder: Path) -> dict[str, dict[int, float]]:
    baselines = Baselines(real.lives, real.truth, real.cap)
    errors: dict[str, dict[int, list[Doubles]]] = defaultdict(lambda: defaultdict(list))

    def errors_of(table: Path | None, fold: int, **options: Any) -> Doubles:
        rulstream.train(table, cap=real.cap, **options).save(folder / "bundle", overwrite=True)
        model = Model.load(folder / "bundle")
        lives = real.held_out(fold, model.manifest)
        return np.asarray(lives.scored_by(model)[:, RUL] - lives.remaining)

    for fold in range(folds):
        held = real.folds == fold
        order = np.random.default_rng(fold).permutation(np.flatnonzero(~held & real.lives.failed))
        for count in FAILURES:
            learned = np.isin(np.arange(len(held)), order[:count])
            table = real.write(real.ids[learned], folder) if count else None
            errors["a limit"][count].append(errors_of(table, fold, limit=limit, healthy=True))
            if count >= FEWEST_FAILURES:
                by_age, by_trees = baselines.errors(learned, held)
                errors["wear model"][count].append(errors_of(table, fold))
                errors["age alone"][count].append(by_age)
                errors["LightGBM"][count].append(by_trees)
    return {
        method: {count: rmse(np.concatenate(parts)) for count, parts in curve.items()}
        for method, curve in errors.items()
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, type=click.Choice(list(LIMITS)))
@click.option("--folds", default=FOLDS, type=click.IntRange(1, FOLDS), help="How many to pool.")
def main(data: Path, sets: tuple[str, ...], folds: int) -> None:
    logging.getLogger("rulstream").setLevel(logging.ERROR)
    click.echo(f"| set | RMSE by failures | {' | '.join(map(str, FAILURES))} |")
    click.echo("| --- " * (2 + len(FAILURES)) + "|")
    for name in sets or LIMITS:
        with TemporaryDirectory() as folder:
            curves = _curves(RealSet(data, name), LIMITS[name], folds, Path(folder))
        for method, curve in curves.items():
            cells = (f"{curve[count]:.3g}" if count in curve else "" for count in FAILURES)
            click.echo(f"| {name} | {method} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
