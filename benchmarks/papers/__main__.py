"""`python -m benchmarks.papers FILE`: the AE-GRU paper's tables 5 to 7."""

from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.papers.experiments import EXPERIMENTS, MODELS, Experiment, Study
from rulstream.errors import InvalidInput, RulstreamError
from rulstream.tables.lives import read_lives

PUBLISHED = {
    **dict(
        zip(
            (Experiment("autoencoder", n) for n in (15, 10, 5)), (7.7e-6, 2.6e-5, 3e-5), strict=True
        )
    ),
    **{
        Experiment(model, steps): rmse
        for steps, row in (
            (5, (18.86, 18.32, 18.16, 17.96, 17.94)),
            (10, (19.39, 15.51, 11.16, 10.79, 10.62)),
        )
        for model, rmse in zip(MODELS, row, strict=True)
    },
}


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--out", default="runs/papers", type=click.Path(file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice([one.name for one in EXPERIMENTS]))
@click.option("--seed", default=0, type=click.IntRange(0))
def main(file: str, out: Path, only: tuple[str, ...], seed: int) -> None:
    """Cross-validate the paper's models on FILE, the PHM08 training set, and print a table.

    It takes hours on a CPU. After an interruption, run it again: it goes on from --out.
    """
    chosen = [one for one in EXPERIMENTS if one.name in only or not only]
    try:
        lives = read_lives([file])
        if np.isnan(lives.values).any() or not lives.failed.all():
            raise InvalidInput("the paper's models need whole lives with no missing value")
        device = "cuda" if torch.cuda.is_available() else "cpu"
        study = Study(lives.values, lives.lengths, out, seed, device)
    except RulstreamError as error:
        raise click.ClickException(str(error)) from error
    study.run(chosen)
    click.echo("\n| experiment | ours | each fold | the paper's |\n| --- | --- | --- | --- |")
    for experiment in chosen:
        errors = np.array((study.result(experiment) or {})["test_mse"])
        loss = experiment.model == "autoencoder"  # table 5 gives a loss, the others an RMSE
        folds, style = (errors, ".1e") if loss else (np.sqrt(errors), ".2f")
        published = format(PUBLISHED[experiment], style) if experiment in PUBLISHED else ""
        each = ", ".join(format(fold, style) for fold in folds)
        click.echo(f"| {experiment.name} | {folds.mean():{style}} | {each} | {published} |")


if __name__ == "__main__":
    main()
