"""`rulstream train`: limits, normal running or lives that failed in, a bundle out."""

from pathlib import Path
from typing import Any

import click

from rulstream.cli.file_options import file_options
from rulstream.cli.row_report import report_notices
from rulstream.tables.hints import Hints


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The bundle's folder.",
)
@click.option("--overwrite", is_flag=True, help="Replace a bundle that is in that folder.")
@click.option(
    "--limit",
    metavar="RULE",
    multiple=True,
    help="When a sensor is too high or too low, as in 'vibration>7.1'. Repeat for each.",
)
@click.option("--healthy", is_flag=True, help="The rows are normal running: make no wear model.")
@click.option("--all-failed", is_flag=True, help="A life fails at its last row, unless flagged.")
@click.option(
    "--like",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="An earlier bundle: keep its columns, timing, limits and cap, and say which is better.",
)
@click.option("--recipe", metavar="NAME", help="The wear model's: averages (default), or ae-gru.")
@click.option(
    "--from-onnx",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own wear model: a graph from a window of readings to the RUL in cycles.",
)
@click.option("--inputs", metavar="A,B", help="The columns that it takes; else all, in order.")
@click.option("--input-window", type=int, help="How many readings it takes, if its shape is open.")
@click.option("--settings", metavar="A,B", help="The operating settings; else found.")
@click.option("--cap", type=int, help="The largest RUL, in cycles (or time steps).")
@click.option("--window", type=int, help="How many of a life's readings /history shows.")
@click.option("--warning-at", type=float, help="The RUL within which the status is warning.")
@click.option("--critical-at", type=float, help="The same, for critical.")
@click.option("--epochs", type=int, help="Passes over the lives; else the recipe's.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--device", default="auto", type=click.Choice(["auto", "cpu", "cuda"]), show_default=True
)
@file_options
def train(files: tuple[str, ...], out: Path, overwrite: bool, hints: Hints, **options: Any) -> None:
    """Make a bundle from limits, normal running, or lives that failed.

    Each of FILES has a row for each reading: an engine id, a cycle or time, and sensors. Every
    bundle watches for abnormal readings. A --limit adds the time until it is reached, and needs no
    FILES. Three failures or more add a wear model, which is measured on held-out engines.
    """
    from rulstream.library.folders import check_free, write_bundle
    from rulstream.library.training import train_bundle

    check_free(out, overwrite)
    options["name"] = out.resolve().name
    trained = train_bundle(files, hints, options, lambda notice: report_notices([notice]))
    write_bundle(out, trained.files, overwrite)
    click.echo("\n".join([*trained.report, f"The bundle is in {out}. Serve it with --model."]))
