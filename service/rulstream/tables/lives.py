"""Run-to-failure tables as lives, for training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.model.timing import Timing
from rulstream.tables.columns.header import Header
from rulstream.tables.columns.outcomes import flag_question
from rulstream.tables.columns.words import are_inputs, with_new_levels
from rulstream.tables.hints import NO_HINTS, Hints, Source
from rulstream.tables.layout.kept import described
from rulstream.tables.layout.proposal import Layout, propose
from rulstream.tables.log.recovery import check_recovery
from rulstream.tables.log.repairs import Log, read_logs
from rulstream.tables.parsing.formats import blaming
from rulstream.tables.parsing.table import Table, listed, quote
from rulstream.tables.reading import first_rows, hints_for, history_of, records_in
from rulstream.tables.rows.clock import Clock
from rulstream.tables.rows.endings import (
    failed_lives,
    flag_lookalikes,
)
from rulstream.tables.rows.joining import (
    check_file_names,
    fleets_in,
    joined,
    with_shared_inputs,
)
from rulstream.tables.rows.overhauls import Purpose
from rulstream.tables.rows.records import Records
from rulstream.tables.rows.repeats import in_order_once
from rulstream.tables.rows.timing import choose_timing

NO_SENSOR = "there is no column of numbers beside the id and the cycle, or none that every file has"


@dataclass
class Lives:
    """Lives laid end to end, each in cycle order."""

    columns: list[str]
    values: Floats
    """[readings, columns], NaN where missing."""
    cycles: Ints
    lengths: Ints
    failed: Flags
    engine_ids: list[str]
    files: list[str]
    """The file in which each life ends."""
    engines: Ints
    """A number that the lives of one engine share. Equal ids in two fleets are two engines."""
    id_column: str
    cycle_column: str
    time_step: float | None
    time_origin: float | None
    notices: list[str]
    levels: dict[str, list[str]] = field(default_factory=dict)
    """The words of each text column. Its values are places in this list."""
    times: Doubles | None = None
    """Each reading's seconds since 1970, if every file's clock is a date."""
    timing: Timing | None = None
    """For dated files: how their samples became cycles, which then count running steps."""
    age_known: Flags | None = None
    """For each life, whether an overhaul began it. None if all are taken to be seen from new."""
    stated: Flags = field(default_factory=lambda: np.zeros(0, bool))
    """For each life, whether a flag or a log says how it ended."""
    layout: dict[str, Any] = field(default_factory=dict)
    """How the files were read, for the bundle to keep. `notices` say the same in words."""
    answers: NDArray[np.int8] | None = None
    """[readings, columns]: what `sensor_fault` and `new_normal` events say, as `Model` takes it."""

    def find(self, name: str) -> int:
        column = Header(self.columns).take([name])
        if column is None:
            found = listed([quote(one) for one in self.columns])
            raise InvalidInput(f"there is no numeric column {quote(name)}, only {found}")
        return column


def read_lives(
    paths: Sequence[Source],
    hints: Hints = NO_HINTS,
    *,
    like: Manifest | None = None,
    assume_failed: bool = True,
) -> Lives:
    """A bad row stops the reading: a model must not be trained on part of a file unawares.

    With `like`, the columns, their words and the time step are those of that model. Without
    `assume_failed`, a life has failed only if a flag or a log says so.
    """
    hints = hints_for(like, hints)
    # The running rule needs its column, even where the model is not to read it.
    telling = Header([] if like else (hints.running or ())[:1])
    unread = [name for name in hints.ignore if telling.has(name)]
    hints = replace(hints, ignore=[name for name in hints.ignore if name not in unread])

    def read(path: Source, by_date: bool) -> Records:
        def layout_of(table: Table, hints: Hints) -> Layout:
            layout = propose(table, hints, like, learning=True, by_date=by_date)
            layout.inputs = [
                with_new_levels(table, place, one) if one.levels and place is not None else one
                for place, one in zip(layout.places, layout.inputs, strict=True)
            ]
            return replace(layout, date=None)

        return _faultless(records_in(path, hints, like, None, layout_of))

    parts = [read(path, bool(hints.step or hints.running or hints.events)) for path in paths]
    if not like and any(part.clock.dated for part in parts):  # An export has cycles and dates.
        parts = [a if a.clock.dated else read(b, True) for a, b in zip(parts, paths, strict=True)]
    if not hints.engine:
        check_file_names(parts)
    parts = with_shared_inputs(parts)
    fleet = joined(parts, fleets_in(parts))
    del parts
    log = read_logs(fleet, hints, like)
    with blaming(*paths):
        if not fleet.inputs:
            raise InvalidInput(NO_SENSOR)
        timing = like.timing if like else _new_timing(fleet, hints, log)
        history = history_of(fleet, hints, like, timing, log, Purpose.LEARN)
        fleet = _faultless(in_order_once(history.records))
        if not len(fleet):
            raise InvalidInput("no reading is left: check --running")
        if like:
            fleet.layout = like.layout | fleet.layout
        kept = range(len(like.column_names)) if like else _real_inputs(fleet, hints, log, unread)
    if log:
        with blaming(*hints.events):
            check_recovery(fleet, log)
    lives = _as_lives(fleet, list(kept), history.clock, timing)
    lives.stated |= bool(log)
    lives.failed &= lives.stated | assume_failed
    if log or fleet.flag_name:
        lives.notices.append(
            f"{'The log' if log else f'Column {fleet.flag_name}'} says that {lives.failed.sum():,} "
            f"of {len(lives.failed):,} lives ended in a failure; the others are censored."
        )
    if like:
        lives.id_column, lives.cycle_column = like.engine.name, like.cycle.name
        lives.time_step, lives.time_origin = like.time_step, like.time_origin
    return lives


def _new_timing(fleet: Records, hints: Hints, log: Log | None) -> Timing | None:
    if not fleet.clock.dated:
        if hints.step or hints.running:
            raise InvalidInput("it has no column of dates, so --step and --running don't apply")
        return None
    timing, notices = choose_timing(fleet, hints, log)
    fleet.notices += notices
    return timing


def _faultless(records: Records) -> Records:
    if records.bad:
        raise InvalidInput("\n".join(first_rows([bad.detail for bad in sorted(records.bad)])))
    return records


def _real_inputs(fleet: Records, hints: Hints, log: Log | None, unread: list[str]) -> list[int]:
    """The inputs but for those that tell nothing or tell the outcome. Their words get sorted."""
    named = Header([*hints.keep, *(hints.running or ())[:1]])
    flags = {name: why for name, why in flag_lookalikes(fleet).items() if not named.has(name)}
    if flags and not (log or fleet.flag_name):
        raise flag_question(*next(iter(flags.items())))
    kept, left_out = [], defaultdict(list)
    for n, (one, values) in enumerate(zip(fleet.inputs, fleet.values.T, strict=True)):
        known = np.isfinite(values)
        if one.name in flags or not known.any():
            left_out["another failure flag" if known.any() else "empty"].append(quote(one.name))
        elif one.levels and not are_inputs(values, fleet.engines):
            left_out["text"].append(quote(one.name))
        elif not Header(unread).has(one.name):
            kept.append(n)
            if one.levels:
                values[known] = np.argsort(np.argsort(one.levels))[values[known].astype(np.int64)]
                one.levels.sort()
                words = ", ".join(map(quote, one.levels))
                fleet.notices.append(f"Column {quote(one.name)} is an input, of the words {words}.")
    if all(fleet.inputs[n].levels for n in kept):
        raise InvalidInput(NO_SENSOR)
    fleet.notices += [
        f"Left out as {why}: column {listed(all_)}." for why, all_ in left_out.items()
    ]
    return kept


def _as_lives(fleet: Records, kept: list[int], clock: Clock, timing: Timing | None) -> Lives:
    last = np.flatnonzero(np.diff(fleet.lives(), append=-1))
    inputs, dated = [fleet.inputs[n] for n in kept], fleet.clock.dated
    known = (fleet.life_numbers[last] > 1) | (not dated)
    if timing and not known.any():
        fleet.notices.append("No overhaul is known, so each life begins at its first row.")
    return Lives(
        columns=[one.name for one in inputs],
        values=fleet.values if len(kept) == len(fleet.inputs) else fleet.values.take(kept, 1),
        cycles=fleet.cycles,
        lengths=np.diff(last, prepend=-1),
        failed=failed_lives(fleet)[last],
        engine_ids=[fleet.engine_ids[n] for n in fleet.engines[last]],
        files=[fleet.files[n] for n in fleet.file_numbers[last]],
        engines=fleet.engines[last],
        id_column=fleet.id_name or "engine_id",
        cycle_column=fleet.clock.name or "cycle",
        time_step=clock.step,
        time_origin=clock.origin,
        notices=[described(fleet.layout), *fleet.notices],
        levels={one.name: one.levels for one in inputs if one.levels},
        times=fleet.times if dated else None,
        timing=timing,
        age_known=known if timing and known.any() else None,
        stated=np.array([bool(flag) for flag in fleet.flags])[fleet.file_numbers[last]],
        layout=fleet.layout,
        answers=None if fleet.answers is None else fleet.answers.take(kept, 1),
    )
