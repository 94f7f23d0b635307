"""A run as Markdown, with the machine that it ran on."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

from benchmarks.goals import GOAL_TABLE, judge
from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.rig import Rig
from benchmarks.sections.files import LIVES_TABLE
from benchmarks.sections.first_day import FIRST_DAY_TABLE
from benchmarks.sections.rates import SINGLE_TABLE
from benchmarks.sections.side_by_side import SIDES_TABLE
from benchmarks.sizing import SIZING_TABLE, size_fleets

MANUAL_TABLES = (SIDES_TABLE, SINGLE_TABLE, FIRST_DAY_TABLE, LIVES_TABLE, SIZING_TABLE)
MARKS = ("<!-- figures -->", "<!-- end of figures -->")


def report(rig: Rig) -> tuple[str, str]:
    """Every table, and the few that the manual shows."""
    judge(rig)
    size_fleets(rig)
    tables = sorted(rig.figures.tables, key=lambda table: table != GOAL_TABLE)
    everything, for_users = (
        "\n".join([_conditions(rig), *map(rig.figures.markdown, some)])
        for some in (tables, [table for table in MANUAL_TABLES if table in tables])
    )
    return everything, for_users


def _conditions(rig: Rig) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    redis = subprocess.check_output(["redis-server", "--version"], text=True).split()[2]
    shortened = "" if rig.scale == 1 else f", **sizes scaled by {rig.scale:g}**"
    return (
        f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} cores; Python "
        f"{platform.python_version()}, Redis {redis.removeprefix('v=')}; rulstream "
        f"{version('rulstream')} with model {rig.traffic.model.manifest.id}; loads of "
        f"{rig.seconds:g} s{shortened}.\n"
    )


def write_into(page: Path, figures: str) -> None:
    before, _, rest = page.read_text().partition(MARKS[0])
    _, found, after = rest.partition(MARKS[1])
    if not found:
        raise BenchmarkFailed(f"{page} lacks the lines {' and '.join(MARKS)}")
    page.write_text(f"{before}{MARKS[0]}\n{figures}\n{MARKS[1]}{after}")
