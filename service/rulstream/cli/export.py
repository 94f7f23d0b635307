"""`rulstream export`: a running service's lives, as a table for `rulstream train`."""

import sys
from collections import Counter
from pathlib import Path

import click

from rulstream.cli.service_options import service_options


@click.command()
@service_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file, which appears only once complete; else to standard output.",
)
def export(url: str | None, api_key: str | None, out: Path | None) -> None:
    """Write every stored life as CSV that `train` reads.

    Column `life` numbers an engine's lives. Column `failed` is 1 on the last row of a life that
    ended in a failure; all other lives are censored. Columns `time` and `overhauled_at` keep the
    dates that are known, `issued_*` the answers that were given, and `sensor_fault` and
    `new_normal` those events. A read key is enough.
    """
    from contextlib import nullcontext

    from tqdm import tqdm

    from rulstream.client import Client, blocking
    from rulstream.client.export import export_part
    from rulstream.whole_file import whole_file

    lives: Counter[str] = Counter()
    output = whole_file(out) if out else nullcontext(sys.stdout.buffer)
    with Client(url, api_key) as client, output as table:
        engine_ids, fetch = client.engine_ids(), blocking(export_part)
        header, done = fetch(client, [], 0)["table"], 0
        table.write(header.encode())
        with tqdm(total=len(engine_ids), unit=" engines", disable=None, leave=False) as bar:
            while done < len(engine_ids):
                part = fetch(client, engine_ids, done)
                table.write(part["table"].removeprefix(header).encode())
                done += part["engines"]
                lives.update(failed=part["failed"], overhauled=part["overhauled"])
                lives.update(running=part["running"])
                bar.update(part["engines"])
        table.flush()
    click.echo(
        f"{lives.total():,} lives of {len(engine_ids):,} engines: {lives['failed']:,} failed, "
        f"{lives['overhauled']:,} overhauled without a failure, "
        f"{lives['running']:,} still running.",
        err=True,
    )
