"""`python -m benchmarks.accuracy DATA [BUNDLE...]`: the model card's tables.

DATA holds `cmapss/` and, if you have it, `phm08/train.csv.gz`. These are test sets: report on
them, and never choose by them.
"""

from pathlib import Path

import click
import numpy as np

from rulstream.model.runtime import Model
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.metrics import CMAPSS_CLIP, accuracy
from rulstream_training.evaluation.stress import stress
from rulstream_training.evaluation.truth import read_evidence

SETS = ("FD001", "FD002", "FD003", "FD004")


def read_test_set(data: Path, name: str, model: Model) -> Labelled:
    file, truth = (str(next(data.glob(f"cmapss/{kind}_{name}.txt*"))) for kind in ("test", "RUL"))
    return read_evidence(file, truth, model.manifest).lives


def card_figures(model: Model, data: Path) -> dict[str, str]:
    """Means over the four test sets at each engine's last cycle, unless a name says otherwise."""
    sets = [read_test_set(data, name, model) for name in SETS]
    stressed = [stress(model, lives, CMAPSS_CLIP) for lives in sets]
    figures = {
        f"{name}: RMSE": f"{found['as given'].rmse:.2f}"
        for name, found in zip(SETS, stressed, strict=True)
    }
    for case in stressed[0]:
        rmse, coverage, width = np.mean(
            [(found[case].rmse, found[case].coverage, found[case].width) for found in stressed], 0
        )
        figures[case] = f"{rmse:.2f}, {coverage:.1%}, {width:.1f}"
    unclipped = np.mean([found["as given"].rmse_unclipped for found in stressed])
    figures["unclipped truth: RMSE"] = f"{unclipped:.2f}"
    if (phm08 := data / "phm08" / "train.csv.gz").exists():
        lives, cap = read_evidence(str(phm08), None, model.manifest).lives, model.manifest.cap
        for clip in (CMAPSS_CLIP, cap):
            one = accuracy(lives.scored_by(model), lives.remaining, cap, clip)
            name = f"every cycle of PHM08, clipped to {clip}"
            figures[name] = f"{one.rmse:.2f}, {one.coverage:.1%}, {one.width:.1f}"
    return figures


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("bundles", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path, bundles: tuple[Path, ...]) -> None:
    models = [Model.load(folder) for folder in bundles or [None]]
    columns = [card_figures(model, data) for model in models]
    click.echo(f"| RMSE, coverage, width | {' | '.join(one.manifest.id for one in models)} |")
    click.echo("| --- " * (len(models) + 1) + "|")
    for name in columns[0]:
        click.echo(f"| {name} | {' | '.join(column[name] for column in columns)} |")


if __name__ == "__main__":
    main()
