"""`rulstream predict`: files of readings in, CSV out, with no service."""

import sys
from pathlib import Path

import click

from rulstream.cli.file_options import file_options, files_argument, model_option
from rulstream.cli.row_report import report_bad_rows, report_notices
from rulstream.tables.hints import Hints


@click.command()
@files_argument
@model_option
@click.option("--all-cycles", is_flag=True, help="A row for every reading, not only the last.")
@file_options
def predict(files: tuple[str, ...], folder: Path | None, all_cycles: bool, hints: Hints) -> None:
    """Predict each engine's RUL from files of readings.

    Each of FILES is NASA's text, CSV, TSV, a workbook or Parquet, gzipped or not, or - for
    standard input. Several are joined by id and time.

    Writes engine_id,cycle,rul,lower,upper,status to standard output, then any time, and
    anomaly,reasons. Bad rows are named on standard error and left out, and the exit status is
    then 1.
    """
    from rulstream.library.predictions import Predictions
    from rulstream.model.runtime import Model

    found = Predictions(Model.load(folder), files, hints)
    report_notices(found.notices)
    sys.stdout.buffer.writelines(found.csv(all_cycles))
    sys.stdout.buffer.flush()
    report_notices(found.warnings())
    report_bad_rows(found.bad_rows, "left out")
