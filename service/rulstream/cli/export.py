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
    ended in a failure; all other lives are censored. A read key is enough.
    """
    from contextlib import nullcontext

    from tqdm import tqdm

    from rulstream.client import Client
    from rulstream.client.export import header_csv, life_csv, stored_lives
    from rulstream.whole_file import whole_file

    lives: Counter[bool | None] = Counter()
    output = whole_file(out) if out else nullcontext(sys.stdout.buffer)
    with Client(url, api_key) as client, output as table:
        manifest, engine_ids = client.manifest(), client.engine_ids()
        table.write(header_csv(manifest))
        for engine_id in tqdm(engine_ids, unit=" engines", disable=None, leave=False):
            for life in stored_lives(client, engine_id):
                table.write(life_csv(manifest, life))
                lives[life["failed"]] += 1
        table.flush()
    click.echo(
        f"{lives.total():,} lives of {len(engine_ids):,} engines: {lives[True]:,} failed, "
        f"{lives[False]:,} overhauled without a failure, {lives[None]:,} still running.",
        err=True,
    )
