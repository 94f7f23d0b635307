"""The step, zone and running rule of a new timed model: as given, or as suits the samples."""

import numpy as np

from rulstream.arrays import Doubles
from rulstream.errors import InvalidInput
from rulstream.lives.steps import runs
from rulstream.lives.timeline import lives_of
from rulstream.model.timing import RunningRule, Timing, Witness
from rulstream.tables.columns.header import Header
from rulstream.tables.grouping import by_time, greatest, groups_of, least
from rulstream.tables.hints import SECONDS_IN, Hints
from rulstream.tables.log.repairs import Log
from rulstream.tables.parsing.table import listed, quote
from rulstream.tables.rows.clock import is_regular, sample_gaps, usual_gap
from rulstream.tables.rows.records import Records

ROUND_STEPS = (1, 10, 60, 600, 3600, 86_400, 604_800)
# A table of one row a step keeps that step. Looser samples are folded, which evens them out.
MOST_ROWS_IN_A_LIFE, MOST_STEPS_IN_A_LIFE = 5000, 500
SAMPLE_ROWS = 500_000
FEWEST_STANDING = 10
# A machine takes a while to cool and to warm up, so the outer tenths are left out.
USUAL = (0.1, 0.9)


def choose_timing(records: Records, hints: Hints, log: Log | None) -> tuple[Timing, list[str]]:
    """With what to tell the user of it."""
    counts = np.bincount(records.engines)
    some = records.keep((counts.cumsum() - counts < SAMPLE_ROWS)[records.engines])
    step, rule = hints.step or _sensible_step(some, log), _rule(records, hints)
    advice = "" if hints.step else " Choose another with --step."
    notices = [f"One cycle is a step of {step_name(step)} in which the machine ran.{advice}"]
    if not rule and (name := _stops_at_zero(some)):
        notices.append(
            f"Warning: {quote(name)} is often near 0. If the machine stands still then, say so, "
            f"as in --running {quote(f'{name}>1')}, or its stops will count as wear."
        )
    witnesses = _witnesses(some, rule) if rule else None
    zone = hints.timezone or "UTC"
    return Timing(step_seconds=step, timezone=zone, running=rule, witnesses=witnesses), notices


def _witnesses(records: Records, rule: RunningRule) -> tuple[Witness, ...] | None:
    """The sensors whose usual values while standing and while running don't overlap.

    None if the machines never stood.
    """
    order, names = by_time(records.engines, records.times), [one.name for one in records.inputs]
    told = records.values[order, names.index(rule.column)]
    latest = np.maximum.accumulate(np.where(np.isnan(told), 0, np.arange(len(told))))
    stands = ~runs(rule, told[latest])
    if stands.sum() < FEWEST_STANDING:
        return None
    found = []
    for place, column in enumerate(records.inputs):
        values = records.values[order, place]
        running, standing = (values[rows & ~np.isnan(values)] for rows in (~stands, stands))
        if column.levels or column.name == rule.column or min(len(running), len(standing)) == 0:
            continue
        (low, high), (least, most) = (np.quantile(one, USUAL) for one in (running, standing))
        if most < low:
            found.append(Witness(column=column.name, low=(most + low) / 2))
        elif high < least:
            found.append(Witness(column=column.name, high=(high + least) / 2))
    return tuple(found)


def step_name(seconds: float) -> str:
    unit = next((one for one in ("d", "h", "min") if seconds % SECONDS_IN[one] == 0), "s")
    return f"{seconds / SECONDS_IN[unit]:g}{unit}"


def _sensible_step(records: Records, log: Log | None) -> float:
    gaps = sample_gaps(records)
    if not len(gaps):
        raise InvalidInput("no engine has samples at two times: check --id and --cycle")
    regular = is_regular(gaps, usual_gap(gaps))
    gap = _rounded(usual_gap(gaps)) if regular else float(np.median(gaps))
    life = _usual_life(records, log)
    is_one_a_step = len(gaps) > 0.5 * len(records)
    if regular and life <= gap * (MOST_ROWS_IN_A_LIFE if is_one_a_step else MOST_STEPS_IN_A_LIFE):
        return gap
    least_step = max(gap, life / MOST_STEPS_IN_A_LIFE)
    return next((step for step in ROUND_STEPS if step >= least_step), _rounded(gap))


def _rounded(gap: float) -> float:
    """Loggers are a little late or early, but mean a round time."""
    near = (round(gap / unit) * unit for unit in (86_400, 3600, 60, 1))
    return next((step for step in near if abs(step - gap) < 0.02 * gap), gap)


def _usual_life(records: Records, log: Log | None) -> float:
    lives = records.lives()
    if log:
        lives = groups_of(lives, lives_of(records.engines, records.times, log.overhauls).numbers)
    spans: Doubles = greatest(lives, records.times) - least(lives, records.times)
    return float(np.median(spans[np.unique(lives, return_index=True)[1]]))


def _rule(records: Records, hints: Hints) -> RunningRule | None:
    if not hints.running:
        return None
    name, comparison, value = hints.running
    numeric = [one.name for one in records.inputs if not one.levels]
    if (place := Header(numeric).take([name])) is None:
        found = listed([*map(quote, numeric)])
        raise InvalidInput(f"--running: there is no numeric column {quote(name)}, only {found}")
    rule = {"column": numeric[place], "comparison": comparison, "value": value}
    return RunningRule.model_validate(rule)


def _stops_at_zero(records: Records) -> str | None:
    """A sensor of many values that is either well above 0 or next to it."""
    for one, values in zip(records.inputs, records.values.T, strict=True):
        values = np.abs(values[np.isfinite(values)])
        if len(np.unique(values[:1000])) > 20 and (usual := np.quantile(values, 0.8)) > 0:
            shares = values / usual
            if (shares < 0.02).mean() > 0.03 + 5 * ((shares >= 0.02) & (shares < 0.3)).mean():
                return one.name
    return None
