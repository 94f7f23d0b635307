"""`rulstream evaluate`: models against lives that they did not learn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from rulstream.cli.file_options import file_options, files_argument
from rulstream.cli.row_report import report_bad_rows, report_notices
from rulstream.tables.hints import Hints


@click.command()
@files_argument
@click.option(
    "--truth",
    type=click.Path(exists=True, dir_okay=False),
    help="Each engine's RUL at its last row: one a line by rising id, or engine_id and RUL.",
)
@click.option("--all-failed", is_flag=True, help="A life fails at its last row, unless flagged.")
@click.option(
    "--model",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A bundle's folder; else the shipped turbofan model. Repeat it to compare models.",
)
@click.option(
    "--clip",
    type=click.IntRange(1),
    help="Clip truth and estimate here; else at 125 for turbofans, or at the lowest cap.",
)
@click.option(
    "--failure-cost",
    default=10.0,
    show_default=True,
    help="For the plan's back-test: what a failure costs, in planned overhauls.",
)
@click.option(
    "--review-every", type=int, help="Cycles between its reviews; else 10, or less for a short cap."
)
@click.option("--lead", default=0, show_default=True, help="Cycles from its order to the visit.")
@click.option(
    "--report",
    "page",
    default="report.html",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the report with its plots.",
)
@file_options
def evaluate(
    files: Sequence[str], folders: Sequence[Path], page: Path, hints: Hints, **options: Any
) -> None:
    """Measure a model on lives that it did not learn, or find the best of several.

    FILES are read as by `predict`. The truth comes from --truth, a column RUL, or the failures as
    `train` finds them. Readings that a model has learned are left out.
    """
    from rulstream.library import evaluation
    from rulstream.model.runtime import Model

    if len(set(folders)) < len(folders):
        raise click.BadParameter("a folder is named twice", param_hint="--model")
    models = {str(folder): Model.load(folder) for folder in folders} or {"shipped": Model.load()}
    found = evaluation.evaluate(models, files, hints, **options)
    report_notices(found.notes)
    click.echo(str(found))
    found.save(page)
    click.echo(f"\nThe report is in {page}.")
    report_bad_rows(found.bad_rows, "left out")
