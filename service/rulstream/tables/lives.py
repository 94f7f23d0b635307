"""Run-to-failure tables as lives, for training."""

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
from rulstream.tables.columns.outcomes import Outcome, flag_question
from rulstream.tables.columns.words import are_inputs, with_new_levels
from rulstream.tables.hints import NO_HINTS, Hints
from rulstream.tables.layout.kept import described
from rulstream.tables.layout.proposal import Layout, propose
from rulstream.tables.log.recovery import check_recovery
from rulstream.tables.log.repairs import Log, read_logs
from rulstream.tables.parsing.formats import Source, blaming, source_name
from rulstream.tables.parsing.table import Table, listed, quote
from rulstream.tables.reading import first_rows, hints_for, history_of, records_in
from rulstream.tables.rows.clock import Clock
from rulstream.tables.rows.counted import History
from rulstream.tables.rows.endings import (
    failed_lives,
    flag_lookalikes,
)
from rulstream.tables.rows.joining import (
    check_file_names,
    fleets_in,
    notices_of,
    with_shared_inputs,
)
from rulstream.tables.rows.overhauls import Purpose
from rulstream.tables.rows.records import Records
from rulstream.tables.rows.repeats import in_order_once
from rulstream.tables.rows.timing import choose_timing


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
    telling = Header([hints.running[0]] if hints.running and not like else [])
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
    fleets = fleets_in(with_shared_inputs(parts))
    del parts
    logs = [read_logs(fleet, hints, like) for fleet in fleets]
    timing = like.timing if like else _new_timing(fleets, hints, logs[0])
    histories = [_in_order(*each, hints, like, timing) for each in zip(fleets, logs, strict=True)]
    for one in histories:
        if one.clock.step != histories[0].clock.step and not like:
            raise InvalidInput(
                f"{fleets[0].files[0]} advances in steps of {histories[0].clock.step or 1:g}, "
                f"but {one.records.files[0]} in steps of {one.clock.step or 1:g}"
            )
    fleets = [one.records for one in histories]
    lives = _as_lives(fleets, histories[0].clock, timing, listed([*map(source_name, hints.events)]))
    if not assume_failed:
        lives.failed &= lives.stated
    if not like:
        named = Header([*hints.keep, *telling.names])
        flags = {
            a: b for one in fleets for a, b in flag_lookalikes(one).items() if not named.has(a)
        }
        if flags and not (logs[0] or any(one.flag_name for one in fleets)):
            raise flag_question(*next(iter(flags.items())))
        return _with_real_inputs(lives, set(flags), Header(unread))
    return replace(
        lives,
        columns=like.column_names,
        values=lives.values[:, : len(like.column_names)],
        answers=None if lives.answers is None else lives.answers[:, : len(like.column_names)],
        layout=like.layout | lives.layout,
        id_column=like.engine.name,
        cycle_column=like.cycle.name,
        time_step=like.time_step,
        time_origin=like.time_origin,
    )


def _new_timing(fleets: Sequence[Records], hints: Hints, log: Log | None) -> Timing | None:
    undated = [fleet.files[0] for fleet in fleets if not fleet.clock.dated]
    if len(undated) == len(fleets) and not (hints.step or hints.running):
        return None
    if undated:
        raise InvalidInput(
            f"{undated[0]} has no column of dates, so it suits neither --step and --running, nor "
            "files that have one"
        )
    with blaming(*fleets[0].files):
        timing, notices = choose_timing(fleets[0], hints, log)
    for fleet in fleets:
        fleet.notices += notices
    return timing


def _faultless(records: Records) -> Records:
    if records.bad:
        raise InvalidInput("\n".join(first_rows([bad.detail for bad in sorted(records.bad)])))
    return records


def _in_order(
    fleet: Records, log: Log | None, hints: Hints, like: Manifest | None, timing: Timing | None
) -> History:
    with blaming(*fleet.files):
        history = history_of(fleet, hints, like, timing, log, Purpose.LEARN)
        fleet = _faultless(in_order_once(history.records))
        if not len(fleet):
            raise InvalidInput("no reading is left: check --running")
    if log:
        with blaming(*hints.events):
            check_recovery(fleet, log)
    return replace(history, records=fleet)


def _as_lives(fleets: Sequence[Records], clock: Clock, timing: Timing | None, log: str) -> Lives:
    first = fleets[0]
    ends = [np.flatnonzero(np.diff(fleet.lives(), append=-1)) for fleet in fleets]
    paired = list(zip(fleets, ends, strict=True))
    offsets = np.cumsum([0] + [len(fleet.engine_ids) for fleet in fleets])
    failed = np.concatenate([failed_lives(fleet)[last] for fleet, last in paired])
    layout = {name: one for fleet in reversed(fleets) for name, one in fleet.layout.items()}
    notices = [described(layout), *notices_of(fleets)]
    if len({one for fleet in fleets for one in fleet.engine_ids}) < offsets[-1]:
        notices.append("Some ids recur in files of different fleets, and are different engines.")
    dated = all(fleet.clock.dated for fleet in fleets)
    known = np.concatenate(
        [(one.life_numbers[last] > 1) | (not one.clock.dated) for one, last in paired]
    )
    if timing and dated and not known.any():
        notices.append("No overhaul is known, so each life is taken to begin at its first row.")
    values, answers = np.concatenate([fleet.values for fleet in fleets]), None
    if any(fleet.answers is not None for fleet in fleets):
        from rulstream.model.watch import Answer  # Its compiler takes 100 MB.

        none = (np.zeros(one.values.shape, np.int8) for one in fleets)
        answers = np.concatenate(
            [b if a.answers is None else a.answers for a, b in zip(fleets, none, strict=True)]
        )
        values[answers == Answer.IGNORE] = np.nan
    return Lives(
        columns=[one.name for one in first.inputs],
        values=values,
        answers=answers,
        layout=layout,
        cycles=np.concatenate([fleet.cycles for fleet in fleets]),
        lengths=np.concatenate([np.diff(last, prepend=-1) for last in ends]),
        failed=failed,
        engine_ids=[fleet.engine_ids[n] for fleet, last in paired for n in fleet.engines[last]],
        files=[fleet.files[n] for fleet, last in paired for n in fleet.file_numbers[last]],
        engines=np.concatenate(
            [one.engines[last] + offsets[n] for n, (one, last) in enumerate(paired)]
        ),
        id_column=first.id_name or "engine_id",
        cycle_column=first.clock.name or "cycle",
        time_step=clock.step,
        time_origin=clock.origin,
        notices=notices + _how_lives_ended(fleets, failed, log),
        levels={one.name: one.levels for one in first.inputs if one.levels},
        times=np.concatenate([fleet.times for fleet in fleets]) if dated else None,
        timing=timing,
        stated=np.concatenate([one.outcomes[last] != Outcome.UNSAID for one, last in paired])
        | any(one.flag_name for one in fleets),
        age_known=known if timing and known.any() else None,
    )


def _how_lives_ended(fleets: Sequence[Records], failed: Flags, log: str) -> list[str]:
    flags = listed(list(dict.fromkeys(fleet.flag_name for fleet in fleets if fleet.flag_name)))
    if not (log or flags):
        return []
    return [
        f"{log or f'Column {flags}'} says that {failed.sum():,} of {len(failed):,} lives ended in "
        "a failure; the others were overhauled or still run, and are censored."
    ]


def _with_real_inputs(lives: Lives, flags: set[str], unread: Header) -> Lives:
    """Without the columns that, seen over all the files, tell nothing or tell the outcome."""
    engines = np.repeat(lives.engines, lives.lengths)
    left_out: dict[str, list[str]] = {"empty": [], "text": [], "another failure flag": []}
    kept, levels = [], {}
    for n, name in enumerate(lives.columns):
        values = lives.values[:, n]
        if unread.has(name):
            continue
        if name in flags:
            left_out["another failure flag"].append(name)
        elif np.isnan(values).all():
            left_out["empty"].append(name)
        elif name in lives.levels and not are_inputs(values, engines):
            left_out["text"].append(name)
        else:
            kept.append(n)
            if words := lives.levels.get(name):
                levels[name] = sorted(words)
                known = np.isfinite(values)
                values[known] = np.argsort(np.argsort(words))[values[known].astype(np.int64)]
    if len(kept) == len(levels):
        raise InvalidInput(
            f"{listed(list(dict.fromkeys(lives.files)))}: there is no column of numbers beside the "
            "id and the cycle, or none that every file has"
        )
    notices = [
        f"Left out as {kind}: column {listed([*map(quote, names)])}."
        for kind, names in left_out.items()
        if names
    ]
    notices += [
        f"Column {quote(name)} is an input, with the words {', '.join(map(quote, words))}."
        for name, words in levels.items()
    ]
    return replace(
        lives,
        columns=[lives.columns[n] for n in kept],
        values=lives.values if len(kept) == len(lives.columns) else lives.values.take(kept, 1),
        answers=None if lives.answers is None else lives.answers.take(kept, 1),
        levels=levels,
        notices=lives.notices + notices,
    )
