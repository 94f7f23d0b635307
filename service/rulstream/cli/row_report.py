"""What commands tell on standard error about a file and its bad rows."""

from collections.abc import Iterable, Sequence

import click

SHOWN = 20


def report_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        click.echo(notice, err=True)


def report_bad_rows(details: Sequence[str], fate: str) -> None:
    """Name the first bad rows, count them all, and end with status 1 if there are any."""
    if details:
        report_notices(details[:SHOWN])
        count = "1 bad row was" if len(details) == 1 else f"{len(details):,} bad rows were"
        named = f"; the first {SHOWN} are named above" if len(details) > SHOWN else ""
        raise click.ClickException(f"{count} {fate}{named}")
