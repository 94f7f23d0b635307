"""`python -m benchmarks.real_equipment DATA [SET...]`: `rulstream train` on measured lives.

Each fold is trained with defaults and scored by the written bundle, beside two baselines that learn
from the same lives. The figures pool the folds' rows whose capped RUL is known; coverage and width,
those below the cap; and the share that is abnormal, those a cap or more from failure.
"""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.contenders import Baselines, rmse, train_timed
from benchmarks.fleets import FOLDS, REAL_CAPS, RealSet
from rulstream.model.coverage import covered
from rulstream.model.outputs import LOWER, RUL, UPPER
from rulstream.model.verdict import ABNORMAL_STATUS, statuses


def _compare(real: RealSet, folder: Path) -> tuple[str, float]:
    """A row of the table, and our RMSE as a share of the better baseline's."""
    lives, truth, cap = real.lives, real.truth, real.cap
    baselines, errors = Baselines(lives, truth, cap), np.zeros((2, len(truth)))
    ours, abnormal = np.zeros((len(truth), UPPER + 1), np.float32), np.zeros(len(truth), bool)
    slowest = 0.0
    for fold in range(FOLDS):
        held = real.folds == fold
        model, seconds = train_timed(real.write(real.ids[~held], folder), cap)
        manifest, rows, slowest = model.manifest, held[lives.owners], max(slowest, seconds)
        outputs = real.held_out(fold, manifest).scored_by(model)
        found = statuses(manifest, outputs, manifest.warning_at, manifest.critical_at)
        ours[rows], abnormal[rows] = outputs[:, : UPPER + 1], found == ABNORMAL_STATUS
        errors[:, rows] = baselines.errors(~held, held)

    error, *theirs = map(rmse, [ours[:, RUL] - truth, *errors])
    below, ratio = truth < cap, error / min(theirs)
    cells = [
        f"{len(real.ids):,} ({lives.failed.sum():,}) | {cap:,}",
        " | ".join(f"{one:.2f}" for one in (error, *theirs, ratio)),
        f"{covered(ours, truth, cap)[below].mean():.1%}",
        f"{(ours[:, UPPER] - ours[:, LOWER])[below].mean():.0f}",
        f"{abnormal[truth == cap].mean():.1%} | {slowest:.0f} s",
    ]
    return " | ".join(cells), ratio


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, type=click.Choice(list(REAL_CAPS)))
def main(data: Path, sets: tuple[str, ...]) -> None:
    titles = "set, lives (failed), cap, RMSE, age alone, LightGBM, ratio, coverage, width"
    columns = f"{titles}, abnormal, time to train".split(", ")
    click.echo(f"| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")
    ratios = []
    for name in sets or REAL_CAPS:
        with TemporaryDirectory() as folder:
            row, ratio = _compare(RealSet(data, name), Path(folder))
        click.echo(f"| {name} | {row} |")
        ratios.append(ratio)
    click.echo(f"\nThe ratios' geometric mean is {statistics.geometric_mean(ratios):.3f}.")


if __name__ == "__main__":
    main()
