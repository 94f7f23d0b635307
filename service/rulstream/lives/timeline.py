"""Whole histories cut into lives and aged, for files. The service does so one engine at a time."""

from dataclasses import dataclass, fields

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.lives.jumps import JUMP_CYCLES
from rulstream.lives.samples import Samples, merge, starts_of
from rulstream.lives.steps import StepRules, Steps
from rulstream.model.bundle import AGE_UNKNOWN, Manifest
from rulstream.readings import MAX_CYCLE, cuts_between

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
class Lives:
    """For each of some readings, the life that it falls in."""

    numbers: Ints
    """From 1 for each engine, as the service counts them."""
    since: Doubles
    """The time or cycle of the overhaul before; NaN in an engine's first life."""
    closed: Flags
    failed: Flags


def lives_of(engines: Ints, at: Doubles | Ints, overhauls: Overhauls) -> Lives:
    """Where readings at these times or cycles fall. An overhaul given twice counts once."""
    # Complex numbers sort by their real part, and then by the other.
    keys, once = np.unique(overhauls.engines + 1j * overhauls.at, return_index=True)
    ending, first = keys.searchsorted(engines + 1j * at), keys.real.searchsorted(engines)
    closed = np.append(keys.real, -1)[ending] == engines
    since = np.where(ending > first, np.append(np.nan, keys.imag)[ending], np.nan)
    failed = closed & np.append(overhauls.failed[once], False)[ending]
    return Lives(ending - first + 1, since, closed, failed)


def origins(first_cycles: Ints, ends_before: Ints) -> Ints:
    """What to take from each counted life's cycles to get its ages.

    A counter that starts past the end of the life before (0 for none) has run on. A very short
    life is soon passed by a restarted counter too, so there it must go on from the very next cycle.
    """
    plausible = (ends_before > JUMP_CYCLES) | (first_cycles == ends_before + 1)
    return np.where((first_cycles > ends_before) & plausible, ends_before, 0)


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
    """Marks an open life's last reading while its step is too thin. A prediction leaves it out."""


def fold_history(
    rules: StepRules, engines: Ints, times: Doubles, values: Floats, overhauls: Overhauls
) -> tuple[TimedReadings, Ints]:
    """At least one row of samples, in any order and NaN where a row has no value, as readings.

    Also returns the rows that give an earlier row's time and column another value, which is lost.
    """
    lives = lives_of(engines, times, overhauls).numbers
    most_lives = int(lives.max()) + 1
    owners, numbers = engines * most_lives + lives, rules.numbers(times)
    del lives
    order = np.lexsort((numbers, owners))
    starts = np.flatnonzero(starts_of(owners[order], numbers[order]))
    cuts = cuts_between(np.diff(starts, append=len(order)), VALUES_AT_ONCE // values.shape[1])
    parts, clashing = [], []
    for rows in np.split(order, starts[cuts]):
        samples, sources = Samples.of_rows(owners[rows], times[rows], values[rows])
        steps = numbers[rows][sources]
        merged = merge(samples, steps)
        parts.append(rules.fold(samples.take(merged.kept), steps[merged.kept]))
        clashing.append(np.unique(rows[sources[merged.clashes]]))
    names = [field.name for field in fields(Steps)]
    folded = Steps(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
    return _aged(rules, folded, folded.owners // most_lives, overhauls), np.concatenate(clashing)


def _aged(rules: StepRules, steps: Steps, engines: Ints, overhauls: Overhauls) -> TimedReadings:
    lives, first = lives_of(engines, steps.times, overhauls), starts_of(steps.owners)
    steps.owners = first.cumsum() - 1
    ages = steps.elapsed(rules.offsets(lives.since[first], steps.numbers[first]))
    is_last = np.append(first[1:], True) & ~lives.closed
    ran, readings = steps.ran, steps.take(steps.ran)
    follows = ~starts_of(readings.owners)
    before = (np.roll(counts, 1) * follows for counts in (readings.sizes, readings.widths))
    return TimedReadings(
        engines[ran],
        lives.numbers[ran],
        np.minimum(ages[ran], MAX_CYCLE),
        readings.times,
        readings.values,
        lives.closed[ran],
        lives.failed[ran],
        is_last[ran] & readings.still_filling(*before),
    )
