"""The goals, each judged by figures of the same run."""

import itertools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.harness.figures import Figures, shown
from benchmarks.harness.pumps import WIDTHS
from benchmarks.harness.rig import Rig
from benchmarks.harness.traffic import ENGINES
from benchmarks.sections import (
    busy,
    files,
    first_day,
    growth,
    late,
    peers,
    rates,
    readers,
    start,
    timed,
    turns,
)
from benchmarks.sections.rates import ALONE, BULK_TABLE, GET_RATE, OURS, P99, RATE, SINGLE_TABLE
from benchmarks.sections.side_by_side import IN_BULK, SIDES_TABLE

GOAL_TABLE = "Goals"
COMPARISONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}
RIVALS = (peers.TRITON, peers.MLSERVER, peers.PLAIN)


@dataclass(frozen=True)
class Goal:
    """`ours / against`, compared with `bound`. With no comparison, a figure is only reported."""

    name: str
    ours: float | None
    against: float | None = 1
    comparison: str = ""
    bound: float = 0


def judge(rig: Rig) -> None:
    """A goal appears once the sections on both its sides have run."""
    for goal in (
        *_against_peers(rig.figures),
        *_against_itself(rig),
        *_by_age(rig.figures),
        *_bounds(rig.figures),
    ):
        if goal.ours is None or goal.against is None:
            continue
        value, relative = goal.ours / goal.against, goal.against != 1
        cells = {
            "rulstream": shown(goal.ours),
            "against": shown(goal.against) if relative else "",
            "ratio": shown(value) if relative else "",
        }
        if goal.comparison:
            met = COMPARISONS[goal.comparison](value, goal.bound)
            cells["goal"] = f"{goal.comparison} {goal.bound:,g}"
            cells["met"] = "yes" if met else "**no**"
        rig.figures.put(GOAL_TABLE, goal.name, cells)


def _against_peers(figures: Figures) -> Iterator[Goal]:
    for peer in RIVALS:
        for ours, theirs, comparison, bound in (
            (RATE, RATE, "≥", 2),
            (P99, P99, "<", 1),
            (ALONE, ALONE, "≤", 1),
            (IN_BULK, RATE, "≥", 6),
        ):
            yield Goal(
                f"{ours}, to {peer.row}",
                figures.get(SIDES_TABLE, peers.beside(peer), ours),
                figures.get(SIDES_TABLE, peer.row, theirs),
                comparison,
                bound,
            )


def _against_itself(rig: Rig) -> Iterator[Goal]:
    get = rig.figures.get
    gets, posts = get(SINGLE_TABLE, OURS, GET_RATE), get(SINGLE_TABLE, OURS, RATE)
    yield Goal("GET/s, to single readings/s", gets, posts, ">", 1)
    bulk = get(BULK_TABLE, OURS, RATE)
    for column in (RATE, IN_BULK):
        samples, counted = (get(SIDES_TABLE, row, column) for row in (timed.TIMED, timed.COUNTED))
        yield Goal(f"{column}, timed samples to counted", samples, counted, "≥", 0.75)
    yield Goal("SQLite in bulk, to Redis", get(BULK_TABLE, rates.SQLITE, RATE), bulk, "≥", 0.5)
    exported = get(files.LIVES_TABLE, files.EXPORT, RATE)
    yield Goal("`export`, to bulk readings/s", exported, bulk, "≥", 0.5)
    for row in (readers.SEARCHES, readers.HISTORIES):
        during, quiet = (
            get(busy.BUSY_TABLE, one, busy.SINGLE_MEDIAN) for one in (row, readers.QUIET)
        )
        yield Goal(f"{busy.SINGLE_MEDIAN}, during {row}", during, quiet, "<", 5)
    for row in (files.BY_JSON, files.BY_CSV, files.BY_REPLAY, files.PREDICT):
        name = f"whole lives by {'`predict`' if row == files.PREDICT else row}, to bulk readings/s"
        yield Goal(name, get(files.LIVES_TABLE, row, RATE), bulk, "≥", 1)

    large, usual = growth.size_row(growth.large_size(rig)), growth.size_row(ENGINES)
    for row in (turns.turns_row(large, way) for way in turns.LOADS):
        grown, new = (get(turns.TURNS_TABLE, row, side) for side in (turns.GROWN, turns.NEW))
        yield Goal(f"{row}, to a new fleet's", grown, new, "≥", 0.8)
    for column in (growth.LIST, growth.SCRAPE):
        grown, before = (get(growth.LOOKS_TABLE, row, column) for row in (large, usual))
        yield Goal(f"{column}, {large} to {usual}", grown, before, "≤", 1.2)


def _by_age(figures: Figures) -> Iterator[Goal]:
    for row in map(late.row_of, late.AGES):
        get = partial(figures.get, late.LATE_TABLE, row)
        yield Goal(f"{late.LATE}, to on time, at {row}", get(late.LATE), get(late.ORDINARY), "≤", 5)
        yield Goal(f"{late.NEIGHBOUR}, at {row}", get(late.NEIGHBOUR), 1, "≤", 50)
    for kind, sensors in itertools.product((first_day.WATCH, first_day.LIMITS), WIDTHS):
        young, old = (first_day.row_of(kind, sensors, age) for age in first_day.AGES)
        then, now = (
            figures.get(first_day.FIRST_DAY_TABLE, one, first_day.NEXT) for one in (young, old)
        )
        yield Goal(f"{first_day.NEXT}, {old}, to a young life's", now, then, "≤", 1.5)


def _bounds(figures: Figures) -> Iterator[Goal]:
    def memory(row: str) -> float | None:
        return figures.get(growth.MEMORY_TABLE, row, growth.AMOUNT)

    yield Goal(growth.PEAK, memory(growth.PEAK), 1, "<", 250)
    yield Goal(
        "worker MB, at the end to warmed up", memory(growth.LATE), memory(growth.EARLY), "≤", 1.1
    )
    yield Goal(growth.PER_READING, memory(growth.PER_READING), 1, "<", 150)
    yield Goal(growth.PER_ENGINE, memory(growth.PER_ENGINE), 1, "<", 2000)
    large, small = (
        figures.get(files.LIVES_TABLE, row, files.PEAK)
        for row in (files.PREDICT, files.PREDICT_SMALL)
    )
    yield Goal("`predict` peak MB, on ten times the readings", large, small, "≤", 10)
    for row, bound in (
        (start.READY_ROWS["sqlite"], 2),
        (start.READY_ROWS["redis"], 2),
        (start.HELP, 0.3),
    ):
        yield Goal(
            f"{row}, seconds", figures.get(start.START_TABLE, row, start.SECONDS), 1, "<", bound
        )
