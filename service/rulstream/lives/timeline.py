"""Whole histories cut into lives and aged, for files, by the rules that the service uses."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.lives import folding
from rulstream.lives.placement import origin_of
from rulstream.lives.samples import merge, starts_of
from rulstream.lives.steps import StepRules, Steps
from rulstream.model.bundle import AGE_UNKNOWN, Manifest
from rulstream.readings import MAX_CYCLE

VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Overhauls:
    """Each ends its engine's life at a time or cycle: only later readings belong to the next."""

    engines: Ints
    at: Doubles
    failed: Flags

    @classmethod
    def none(cls) -> "Overhauls":
        return cls(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool))


@dataclass(frozen=True)
class LifeOfEach:
    """For each of some readings, the life that it falls in."""

    numbers: Ints
    """From 1 for each engine, as the service counts them."""
    since: Doubles
    """The time or cycle of the overhaul before; NaN in an engine's first life."""
    closed: Flags
    failed: Flags


def lives_of(engines: Ints, at: Doubles | Ints, overhauls: Overhauls) -> LifeOfEach:
    """Where readings at these times or cycles fall. An overhaul given twice counts once."""
    # Positions are replaced by their ranks, so that an engine and a position make one integer.
    moments = np.unique(overhauls.at)
    size = len(moments) + 1
    keys = overhauls.engines * size + moments.searchsorted(overhauls.at)
    keys, once = np.unique(keys, return_index=True)
    ending = keys.searchsorted(engines * size + moments.searchsorted(at))
    first = keys.searchsorted(engines * size)
    closed = np.append(overhauls.engines[once], -1)[ending] == engines
    since = np.where(ending > first, np.append(np.nan, overhauls.at[once])[ending], np.nan)
    failed = closed & np.append(overhauls.failed[once], False)[ending]
    return LifeOfEach(ending - first + 1, since, closed, failed)


def origins(first_cycles: Ints, ends_before: Ints) -> Ints:
    """What to take from each counted life's cycles to get its ages."""
    return origin_of(first_cycles, ends_before)


def model_cycles(manifest: Manifest, ages: Ints, unknown: Flags) -> Ints:
    """Ages as the model takes them: one past `max_age` tells it that the age is unknown."""
    return ages + unknown * (AGE_UNKNOWN * manifest.max_age)


@dataclass(frozen=True)
class TimedReadings:
    """One reading for each step in which a machine ran, in order of engine, life and time."""

    engines: Ints
    lives: Ints
    """From 1 for each engine. In life 1 the age is unknown, and counted from its first step."""
    cycles: Ints
    times: Doubles
    values: Floats
    closed: Flags
    failed: Flags
    """Whether the reading's life was closed by an overhaul, and by a failure."""
    filling: Flags
    """Marks an open life's last reading while its step is too thin, or lies far ahead of the rest.
    A prediction leaves it out."""
    far_ahead: Flags


def fold_history(
    rules: StepRules, engines: Ints, times: Doubles, values: Floats, overhauls: Overhauls
) -> tuple[TimedReadings, Ints]:
    """At least one row of samples, in any order and NaN where a row has no value, as readings.

    Also returns the rows that give an earlier row's time and column another value, which is lost.
    """
    order = np.lexsort((times, engines))
    engines, times = engines[order], times[order]
    lives = lives_of(engines, times, overhauls)
    starts = np.flatnonzero(starts_of(engines, lives.numbers)).tolist()
    parts, clashing, state = [], [], rules.begin(np.nan)
    for start, end in zip(starts, [*starts[1:], len(order)], strict=True):
        goes_on = start > 0 and engines[start - 1] == engines[start]
        state = rules.begin(lives.since[start], rules.held(state) if goes_on else None)
        for rows in _slices(times, start, end, VALUES_AT_ONCE // rules.width):
            samples, sources = rules.samples(times[rows], values[order[rows]])
            merged = merge(samples)
            clashing.append(np.unique(order[rows][sources[merged.clashes]]))
            closing = lives.closed[start : start + 1] & (rows.stop == end)
            steps = rules.fold(
                state[None], np.array([len(merged.kept)]), samples[merged.kept], closing
            )
            parts.append(_readings(steps, start, with_open_step=rows.stop == end))
    facts, means = (np.concatenate(field) for field in zip(*parts, strict=True))
    firsts = facts[:, folding.OWNER].astype(np.int64)
    found = TimedReadings(
        engines[firsts],
        lives.numbers[firsts],
        np.minimum(facts[:, folding.AGE], MAX_CYCLE).astype(np.int64),
        facts[:, folding.END_TIME],
        means,
        lives.closed[firsts],
        lives.failed[firsts],
        facts[:, folding.KIND] != folding.RAN,
        facts[:, folding.KIND] == folding.FAR_AHEAD,
    )
    return found, np.concatenate(clashing)


def _slices(times: Doubles, start: int, end: int, size: int) -> Iterator[slice]:
    """About `size` rows at a time. Rows of one time stay together."""
    while start < end:
        last = times[min(start + size, end) - 1]
        stop = start + int(times[start:end].searchsorted(last, "right"))
        yield slice(start, stop)
        start = stop


def _readings(steps: Steps, owner: int, with_open_step: bool) -> Steps:
    rows = np.roll(np.arange(len(steps.facts)), -1)[: None if with_open_step else -1]
    rows = rows[~np.isin(steps.facts[rows, folding.KIND], (folding.STOOD, folding.NO_STEP))]
    steps.facts[:, folding.OWNER] = owner
    return Steps(steps.facts[rows], steps.values[rows])
