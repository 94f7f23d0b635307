"""`python -m benchmarks.small_fleets DATA [FLEET...]`: `rulstream train` beside LightGBM.

Both learn from the same lives, and are scored at every row of the test set. LightGBM gets
moving averages of each sensor's drift, and the age.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.contenders import lightgbm_estimates, train_timed
from benchmarks.fleets import SMALL_CAPS, small_fleet_test, write_small_fleet
from rulstream.arrays import Doubles
from rulstream.model.runtime import Model
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.metrics import accuracy, root_mean_square
from rulstream_training.evaluation.truth import read_evidence

TREES = 500
SPANS = (0.02, 0.05, 0.15, 0.4)  # in caps


def _moving_averages(model: Model, lives: Labelled) -> Doubles:
    drift, parts = np.nan_to_num(model.conditions.drift(lives.values)), []
    for life in np.split(drift.astype(np.float64), lives.lasts[:-1] + 1):
        sums, ends = np.vstack([0 * life[0], life.cumsum(0)]), np.arange(1, len(life) + 1)
        spans = [max(1, round(span * model.manifest.cap)) for span in SPANS] + [len(life)]
        starts = [np.maximum(ends - span, 0) for span in spans]
        means = [(sums[ends] - sums[start]) / (ends - start)[:, None] for start in starts]
        parts.append(np.hstack([*means, *(means[1] - longer for longer in means[2:])]))
    return np.column_stack([np.vstack(parts), lives.cycles])


def _lightgbm_rmse(model: Model, training: Labelled, test: Labelled) -> float:
    cap = model.manifest.cap
    inputs, unseen = (_moving_averages(model, lives) for lives in (training, test))
    estimates = lightgbm_estimates(inputs, training.remaining.clip(max=cap), unseen, TREES)
    return root_mean_square(estimates - test.remaining.clip(max=cap))


def _compare(data: Path, fleet: str, folder: Path) -> str:
    table = write_small_fleet(data, fleet, folder)
    model, seconds = train_timed(table, SMALL_CAPS[fleet])
    manifest, unit = model.manifest, model.manifest.time_step or 1
    test = small_fleet_test(data, fleet, model)
    ours = accuracy(test.scored_by(model), test.remaining, manifest.cap, manifest.cap)
    theirs = _lightgbm_rmse(model, read_evidence(str(table), None, manifest).lives, test)
    return (
        f"| {fleet} | {ours.rmse * unit:.2f} | {theirs * unit:.2f} "
        f"| {ours.coverage_below_cap:.1%} | {ours.width_below_cap * unit:.0f} | {seconds:.0f} |"
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("fleets", nargs=-1, type=click.Choice(list(SMALL_CAPS)))
def main(data: Path, fleets: tuple[str, ...]) -> None:
    click.echo("| fleet | RMSE | LightGBM's | coverage | width | seconds to train |")
    click.echo("| --- " * 6 + "|")
    for fleet in fleets or SMALL_CAPS:
        with TemporaryDirectory() as folder:
            click.echo(_compare(data, fleet, Path(folder)))


if __name__ == "__main__":
    main()
