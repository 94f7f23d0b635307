"""From a fleet's dated samples to lives in running steps, by the rules that the service uses."""

from collections import Counter
from dataclasses import replace

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.lives.steps import StepRules
from rulstream.lives.timeline import Overhauls, TimedReadings, fold_history, lives_of
from rulstream.model.bundle import Manifest
from rulstream.readings import cuts_between
from rulstream.tables.columns.outcomes import Ending
from rulstream.tables.grouping import by_time
from rulstream.tables.hints import Hints
from rulstream.tables.layout.proposal import AGES
from rulstream.tables.log.repairs import Log
from rulstream.tables.parsing.table import BadRow
from rulstream.tables.rows.counted import FileLives, latest_open_life
from rulstream.tables.rows.overhauls import (
    Purpose,
    flagged_failures,
    joined_overhauls,
    some_overhauls,
    stood_notices,
)
from rulstream.tables.rows.records import FAR_AHEAD, THIN, Records
from rulstream.tables.rows.repeats import conflicts
from rulstream.tables.rows.sensor_events import with_answers
from rulstream.tables.rows.stops import with_exported_stops
from rulstream.tables.rows.strays import find_strays

ROWS_AT_ONCE = 500_000
ONE_VISIT = 3600
"""Samples within this many seconds are one reading of a day, which can't span a repair."""


def in_steps(
    records: Records,
    rules: StepRules,
    hints: Hints,
    model: Manifest | None,
    log: Log | None,
    purpose: Purpose,
) -> FileLives:
    """To send, the samples as they are. Otherwise a row for each running step, in order."""
    strays: list[BadRow] = []
    bad, counts = list(records.bad), Counter[str]()
    positions, folds, sent = [np.zeros(0, np.int64)], [], [Overhauls.none()]
    for batch in _by_engines(records):
        part = records.take(batch)
        causes = (
            {} if hints.strays == "keep" else find_strays(part, model, rules.timing.step_seconds)
        )
        strays += part.bad_rows(causes)
        batch = np.delete(batch, list(causes))
        part = records.take(batch)
        overhauls, used = _overhauls(part, rules, log, purpose, counts)
        sent.append(overhauls)
        rows = np.flatnonzero(used & part.sound)
        if purpose is not Purpose.SEND and len(rows):
            given = part.engines[rows], part.times[rows], part.values[rows]
            fold, clashing = fold_history(rules, *given, overhauls)
            bad += _clashes(part, rows, rows[clashing])
            folds.append(_with_exported_ages(fold, part))
            rows = rows[_find(*given[:2], fold.engines, fold.times)]
        positions.append(batch[rows])
    notices = [*dict.fromkeys(records.notices), *stood_notices(counts["stood"])]
    if counts["on the day"]:
        notices.append(
            f"The log gives days and no times, so {counts['on the day']:,} rows on those days "
            "were left out: they may be from before the repair or after it."
        )
    if purpose is Purpose.SEND:
        kept = replace(records.take(np.sort(np.concatenate(positions))), notices=notices)
        return FileLives(with_exported_stops(kept, rules), strays, joined_overhauls(*sent))
    steps = replace(records.take(np.concatenate(positions)), notices=notices, bad=bad)
    return FileLives(
        _as_folded(steps, folds, purpose, logged=bool(log)) if folds else steps, strays
    )


def _by_engines(records: Records) -> list[Ints]:
    """The rows in batches of whole engines, so that the rules need little memory."""
    order, counts = np.argsort(records.engines, kind="stable"), np.bincount(records.engines)
    return np.split(order, counts.cumsum()[cuts_between(counts, ROWS_AT_ONCE) - 1])


def _overhauls(
    part: Records, rules: StepRules, log: Log | None, purpose: Purpose, counts: Counter[str]
) -> tuple[Overhauls, Flags]:
    """These engines' overhauls, and the rows to use. One that several sources tell counts once."""
    overhauls, used = Overhauls.none(), np.ones(len(part), bool)
    if log:
        overhauls = some_overhauls(log.overhauls, np.isin(log.overhauls.engines, part.engines))
        used = ~_on_the_day(part, log)
        counts["on the day"] += int((~used).sum())
    exported = np.isfinite(part.extra.get(AGES, np.full(len(part), np.nan)))
    # Each kind of file numbers its lives in its own way, if at all.
    kinds = 2 * exported + np.array(part.numbered)[part.file_numbers]
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        own, resumed, stood = _own_overhauls(part.take(rows), purpose)
        step = rules.timing.step_seconds
        before, after = (
            lives_of(own.engines, at, overhauls).numbers for at in (own.at - step, resumed + step)
        )
        if kind >= 2:  # Samples between an export's lives were in neither, as on a repair's day.
            began = replace(own, at=rules.numbers(resumed).astype(np.float64) - 0.5)
            by_step = lives_of(part.engines, rules.numbers(part.times), began).numbers
            is_between = lives_of(part.engines, part.times, own).numbers > by_step
            used &= ~(
                is_between & lives_of(part.engines, part.times, replace(own, at=resumed)).closed
            )
        # Until its next row, the machine was in the shop, and did not age.
        firsts = rows[_find(part.engines[rows], part.times[rows], own.engines, resumed)]
        ages = part.extra[AGES][firsts] if kind >= 2 else 1
        own = replace(own, at=np.maximum(own.at, resumed - ages * step))
        overhauls = joined_overhauls(overhauls, some_overhauls(own, before == after))
        used[rows[stood]] = False
        counts["stood"] += int(stood.sum())
    if exported.any():  # A step that the samples cover needs no export's mean of them.
        steps = part.engines + 1j * rules.numbers(part.times)
        used &= ~(exported & np.isin(steps, steps[~exported]))
    return overhauls, used


def _own_overhauls(records: Records, purpose: Purpose) -> tuple[Overhauls, Doubles, Flags]:
    """By the flag and the life numbers: each life's end, when the next began, and the rows of a
    standstill. A mark closes an engine's last life only for learning."""
    failures, lives = flagged_failures(records, purpose), records.lives()
    order = by_time(lives, records.times)
    lasts = order[np.diff(lives[order], append=-1) != 0]
    censored = np.bincount(lives, records.outcomes == Ending.CENSORED) > 0
    unflagged = (records.outcomes[lasts] == Ending.UNSAID) & ~censored[lives[lasts]]
    goes_on = np.diff(records.engines[lasts], append=-1) == 0
    others = goes_on & ~np.isin(lasts, failures.ends)
    ends = np.append(failures.ends, lasts[others])
    failed = np.append(np.ones(len(failures.ends), bool), unflagged[others])
    is_final = np.isin(ends, lasts[~goes_on])
    nexts = np.where(is_final, ends, np.roll(order, -1)[np.argsort(order)[ends]])
    wanted = ~is_final | (purpose is Purpose.LEARN)
    found = Overhauls(records.engines[ends], records.times[ends], failed)
    return some_overhauls(found, wanted), records.times[nexts[wanted]], failures.stood


def _on_the_day(part: Records, log: Log) -> Flags:
    order = by_time(part.engines, part.times)
    keys, mixed = (part.engines + 1j * part.times)[order], np.zeros(len(part), bool)
    engines = log.overhauls.engines
    firsts = keys.searchsorted(engines + 1j * log.earliest)
    ends = keys.searchsorted(engines + 1j * log.overhauls.at, "right")
    for first, end in zip(firsts[ends > firsts], ends[ends > firsts], strict=True):
        mixed[order[first:end]] = keys[end - 1].imag - keys[first].imag >= ONE_VISIT
    return mixed


def _find(engines: Ints, times: Doubles, wanted_engines: Ints, wanted_times: Doubles) -> Ints:
    """The first row at or after each wanted engine and time, or else the last row."""
    order = by_time(engines, times)
    found = (engines + 1j * times)[order].searchsorted(wanted_engines + 1j * wanted_times)
    return order[np.minimum(found, len(order) - 1)]


def _clashes(part: Records, rows: Ints, clashing: Ints) -> list[BadRow]:
    if not len(clashing):
        return []
    wanted = part.engines[clashing], part.times[clashing]
    firsts = rows[_find(part.engines[rows], part.times[rows], *wanted)]
    return part.bad_rows(conflicts(part, clashing, firsts))


def _with_exported_ages(fold: TimedReadings, part: Records) -> TimedReadings:
    """An export has no rows for stops, which would so pass for outages. Its cycles tell them."""
    rows = np.flatnonzero(np.isfinite(part.extra.get(AGES, [])))
    if not len(rows) or not len(fold.times):
        return fold
    rows = rows[_find(part.engines[rows], part.times[rows], fold.engines, fold.times - 0.001)]
    matches = (part.engines[rows] == fold.engines) & (np.abs(part.times[rows] - fold.times) < 0.002)
    ages = np.where(matches, part.extra[AGES][rows], np.nan)
    opens = (np.diff(fold.engines, prepend=-1) != 0) | (np.diff(fold.lives, prepend=0) != 0)
    told = np.where(opens, ages, np.diff(ages, prepend=0))
    gaps = np.where(told > 0, told, np.where(opens, fold.cycles, np.diff(fold.cycles, prepend=0)))
    totals = gaps.astype(np.int64).cumsum()
    cycles = totals - (totals - gaps.astype(np.int64))[opens][opens.cumsum() - 1]
    # An engine whose first rows are of a later life has had an overhaul, and so has an age.
    first = fold.engines.searchsorted(fold.engines)
    earlier = np.maximum(part.life_numbers[rows] - fold.lives, 0) * matches
    return replace(fold, cycles=cycles, lives=fold.lives + earlier[first])


def _as_folded(
    steps: Records, folds: list[TimedReadings], purpose: Purpose, logged: bool
) -> Records:
    """`steps` holds the last sample of each folded step."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(fold, name) for fold in folds])

    closed = joined("closed")
    # In a life that nothing closed, marks are those of a failure that is yet to be reported.
    outcomes = np.where(steps.outcomes == Ending.UNSAID, Ending.RUNNING * logged, steps.outcomes)
    choices = [Ending.FAILED_LIFE, Ending.CENSORED]
    steps = replace(
        steps,
        cycles=joined("cycles"),
        values=joined("values"),
        life_numbers=joined("lives"),
        outcomes=np.select([joined("failed"), closed], choices, outcomes).astype(np.int8),
    )
    steps = with_answers(steps)
    if purpose is Purpose.LEARN:
        return steps
    far = joined("far_ahead")
    steps = steps.adding(FAR_AHEAD, far).adding(THIN, joined("filling") & ~far)
    return steps.keep(latest_open_life(steps, closed))
