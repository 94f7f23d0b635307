"""`python -m benchmarks`: speed and memory, beside other servers. See docs/performance.md."""

import os
import shlex
import shutil
import signal
import tempfile
import time
from pathlib import Path

import click
import httpx

from benchmarks.harness.processes import ROOT
from benchmarks.harness.rig import Rig
from benchmarks.report import report, write_into
from benchmarks.sections import (
    busy,
    client,
    devices,
    files,
    first_day,
    gateways,
    growth,
    late,
    notices,
    peers,
    plan,
    rates,
    readers,
    start,
    timed,
)
from rulstream.errors import RulstreamError
from rulstream.model.bundle import shipped_folder

PROGRAMS = ("taskset", "redis-server", "wrk")
SECTIONS = {
    section.__name__: section
    for section in (
        *(peers.triton, peers.mlserver, peers.fastapi, timed.timed, rates.singles, rates.bulk),
        *(rates.durable, rates.sqlite, rates.workers, growth.large, growth.memory),
        *(first_day.watch, first_day.limits, late.late, gateways.gateways, notices.notify),
        *(files.backfill, files.predict, client.client, busy.busy, readers.readers, plan.plan),
        *(start.start, devices.devices),
    )
}
POSITIVE = click.FloatRange(0, min_open=True)


@click.command(
    epilog="\b\nSections:\n" + "\n".join(f"  {n:10} {run.__doc__}" for n, run in SECTIONS.items())
)
@click.argument("names", metavar="[SECTION]...", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--seconds", type=POSITIVE, default=5.0, show_default=True, help="Of the main loads.")
@click.option("--skip", multiple=True, type=click.Choice(list(SECTIONS)), metavar="SECTION")
@click.option("--scale", type=POSITIVE, default=1.0, help="Shrinks the large fleets and files.")
@click.option(
    "--model",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A bundle's folder; else the shipped model.",
)
@click.option("--under", default="", help="A profiler's command, to run the service under.")
@click.option(
    "--into",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A page whose figures the run replaces, if no section fails.",
)
def main(
    names: tuple[str, ...],
    skip: tuple[str, ...],
    seconds: float,
    scale: float,
    model: Path | None,
    under: str,
    into: Path | None,
) -> None:
    """Measure the named sections, or all, and print the figures and goals as Markdown."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        raise click.ClickException(f"the benchmarks need Linux with {', '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    runs = ROOT / "runs"  # not /tmp, which may be memory, where a sync costs nothing
    runs.mkdir(exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="benchmark-", dir=runs) as folder:
            rig = Rig(Path(folder), model or shipped_folder(), seconds, scale, shlex.split(under))
            os.sched_setaffinity(0, rig.load_cores)
            chosen = [name for name in dict.fromkeys(names or SECTIONS) if name not in skip]
            failed = [name for name in chosen if not _run(rig, name)]
            everything, for_users = report(rig)
        click.echo(everything)
        if failed:
            raise click.ClickException(f"no figures from {', '.join(failed)}; see above")
        if into:
            write_into(into, for_users)
    except RulstreamError as error:
        raise click.ClickException(str(error)) from error


def _run(rig: Rig, name: str) -> bool:
    started = time.perf_counter()
    click.echo(f"{name}... ", nl=False, err=True)
    try:
        with rig.figures.all_or_none():
            SECTIONS[name](rig)
    except (RulstreamError, httpx.HTTPError) as error:
        click.echo(f"FAILED: {error}", err=True)
        return False
    click.echo(f"{time.perf_counter() - started:.0f} s", err=True)
    return True


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
