"""`rulstream replay`: files of readings into a running service."""

import click

from rulstream.cli.file_options import file_options, files_argument
from rulstream.cli.row_report import report_bad_rows, report_notices
from rulstream.cli.service_options import service_options
from rulstream.tables.hints import Hints


@click.command()
@files_argument
@service_options
@click.option("--replace", is_flag=True, help="Correct stored readings that have other values.")
@file_options
def replay(
    files: tuple[str, ...], url: str | None, api_key: str | None, replace: bool, hints: Hints
) -> None:
    """Send files of readings to a running service.

    FILES are read as by `predict`, for the service's model. After an interruption, run it again:
    stored readings are not counted twice. Bad rows are named on standard error, and the exit
    status is then 1.
    """
    from tqdm import tqdm

    from rulstream.client import Client, blocking
    from rulstream.client import replay as plans

    with Client(url, api_key) as client:
        found = blocking(plans.read_for)(client, files, hints)
        report_notices(found.notices)
        with tqdm(total=len(found.readings), unit=" readings", disable=None, leave=False) as bar:
            outcome = blocking(plans.replay)(client, found, replace, bar.update)
    reply = outcome.reply
    summary = (
        f"{len(found.engines()[0]):,} engines at {client.url}: {reply['accepted']:,} readings "
        f"stored, {reply['duplicates']:,} already there, {len(reply['rejected']):,} refused."
    )
    if found.overhauls:
        summary += f" {outcome.overhauls:,} overhauls are recorded."
    click.echo(summary)
    causes = [one["detail"] for one in reply["rejected"]]
    report_bad_rows(outcome.refused_events + causes, "not stored")
