"""A file's lives, and where their true RUL comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.model.learned import LearnedLives
from rulstream.model.limit import Limit
from rulstream.model.watch import Answer, Answers
from rulstream.tables.columns import identity
from rulstream.tables.columns.header import ENGINE_NAMES, Header, is_index
from rulstream.tables.hints import NO_HINTS, Hints, Source
from rulstream.tables.intake import FileReadings, read_readings
from rulstream.tables.parsing.formats import blaming, read_table, source_name
from rulstream.tables.parsing.table import BadRow, listed, quote
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.limits.history import crossing_rows

RUL_NAMES = ("RUL", "true RUL", "remaining useful life", "remaining life", "remaining cycles")


@dataclass(frozen=True)
class Evidence:
    lives: Labelled
    names: list[str]
    answers: Answers | None
    unseen: Flags
    """The readings that the model did not learn."""
    measured: Flags
    """Those of them that count in the errors of an RUL."""
    notices: list[str]
    bad: list[BadRow]


def read_evidence(
    files: Source | Sequence[Source],
    truth: Source | None,
    manifest: Manifest,
    hints: Hints = NO_HINTS,
    limits: Sequence[Limit] = (),
    assume_failed: bool = True,
) -> Evidence:
    """The truth is in `truth`, or else in a column of `files`, or else in how the lives ended.

    It is in the unit of the file's time column, where the model has one. As in training, a life has
    failed where it stays past one of `limits`, or where a flag or a log says so. With
    `assume_failed`, so has any life at its last row, if there is no flag or log.
    """
    files = list(files) if isinstance(files, list | tuple) else [files]
    extra = RUL_NAMES if truth is None else ()
    read = read_readings(files, manifest, hints, extra=extra, every_life=True)
    found = read.accepted(manifest)
    with blaming(*files):
        if not len(found.readings):
            raise InvalidInput(f"no row can be scored: {found.bad[0].detail}")
        if found.doubt and assume_failed and truth is None and not found.extra:
            raise InvalidInput(found.doubt)
    names, lengths = found.engines()
    cycles, values, answers = found.readings.cycles, found.readings.values, found.answers
    lives = Labelled.ending_with(cycles, values, lengths)
    left, source = _left_at_ends(files, truth, hints, read, found, lives, assume_failed)
    kept = np.ones(len(cycles), bool)
    if limits and truth is None and not found.extra:
        crossings = _crossings(limits, manifest, lives, answers)
        left = np.where(crossings >= 0, -lives.cycles_to_last[crossings], left)
        kept = np.arange(len(cycles)) <= np.where(crossings >= 0, crossings, np.inf)[lives.owners]
        source += f" {(crossings >= 0).sum():,} lives failed where they stayed past a limit."
    lives = Labelled.ending_with(cycles, values, lengths, left.round(6)).keep(kept)
    notices = [*found.notices, source]
    if unknown := np.isnan(left).sum():
        notices.append(f"{unknown:,} lives have no known RUL, and count only for alarms.")
    unseen = ~LearnedLives(manifest).rows(values, lengths)[kept]
    measured, answers = unseen & (lives.remaining >= 0), None if answers is None else answers[kept]
    return Evidence(lives, names, answers, unseen, measured, notices, found.bad)


def _left_at_ends(
    files: Sequence[Source],
    truth: Source | None,
    hints: Hints,
    read: FileReadings,
    found: FileReadings,
    lives: Labelled,
    assume_failed: bool,
) -> tuple[Doubles, str]:
    """Each life's RUL at its last accepted row, NaN if unknown; and where that comes from."""
    manifest, step = read.manifest, read.manifest.time_step or 1
    # A life ends at its last row in the file, also where the model refuses that row.
    by_life = np.lexsort((read.readings.cycles, read.owners))
    ends = by_life[np.flatnonzero(np.diff(read.owners[by_life], append=-1))]
    scored = np.isin(read.owners[ends], found.owners)
    unscored_cycles = read.readings.cycles[ends[scored]] - lives.last_cycles
    if truth is not None:
        given = _read_truth(truth, [read.readings.engine_ids[end] for end in ends], manifest)
        return given[scored] / step + unscored_cycles, f"The truth is in {source_name(truth)}."
    if found.extra:
        name, column = next(iter(found.extra.items()))
        with blaming(*files):
            _check_counts_down(name, column / step, lives, manifest.cap)
        left = column[lives.lasts] / step
        return np.where(left >= 0, left, np.nan), f"The truth is column {name} at each last row."
    if found.failed is not None:
        flagged = np.array([bool(flag) for flag in found.records.flags])
        stated = flagged[found.records.file_numbers[lives.lasts]] | bool(hints.events)
        failed = found.failed[lives.lasts] & (stated | assume_failed)
        left = np.where(failed, unscored_cycles, np.nan)
        return left, "The truth is the time left to each recorded failure."
    if assume_failed:
        source = "Lives are taken to fail at their last rows; give --truth if they were cut short."
        return unscored_cycles.astype(np.float64), source
    source = "Lives are taken to run on; add --all-failed if they failed at their last rows."
    return np.full(len(lives.lengths), np.nan), source


def _crossings(
    limits: Sequence[Limit], manifest: Manifest, lives: Labelled, answers: Answers | None
) -> Ints:
    if lacking := [str(one) for one in limits if one.sensor not in manifest.column_names]:
        raise InvalidInput(f"the model does not read the sensor of the limit {listed(lacking)}")
    values = lives.values.copy()
    if answers is not None:
        values[:, len(manifest.settings) :][answers == Answer.IGNORE] = np.nan
    return crossing_rows(limits, manifest.column_names, values, lives.lengths)


def on_shared_readings(views: Mapping[str, Evidence]) -> dict[str, Evidence]:
    """The same files as several models read them, measured only where all of them are.

    Models may number cycles differently, so a reading is known by its life and its true RUL.
    """
    if len(views) < 2:
        return dict(views)
    names, keys = np.unique(np.concatenate([one.names for one in views.values()])), {}
    for name, one in views.items():
        hundredths = np.rint(100 * np.nan_to_num(one.lives.remaining)).astype(np.int64)
        keys[name] = hundredths * len(names) + names.searchsorted(one.names)[one.lives.owners]
    if not len(reduce(np.intersect1d, keys.values())):
        raise InvalidInput("the models can score no reading in common: check --id and --cycle")
    shared = reduce(np.intersect1d, [keys[name][one.measured] for name, one in views.items()])
    return {
        name: replace(one, measured=one.measured & np.isin(keys[name], shared))
        for name, one in views.items()
    }


def _check_counts_down(name: str, column: Doubles, lives: Labelled, cap: int) -> None:
    implied = column[lives.lasts][lives.owners] + lives.cycles_to_last
    # The column may have been capped, at any value.
    wrong = np.abs(np.minimum(implied, np.nanmax(column, initial=0)) - column) > 1 + cap / 100
    if wrong.mean() > 0.05:
        raise InvalidInput(f"column {name} does not count down as the cycles go by")


def _read_truth(path: Source, names: list[str], manifest: Manifest) -> Doubles:
    """Each engine's RUL at its last reading: by id, or as NASA lists them, by rising id."""
    table = read_table(path)
    with blaming(path):
        header = Header(table.names)
        column = header.take(RUL_NAMES)
        engine = header.take([manifest.engine.name, *ENGINE_NAMES])
        others = [
            n
            for n in range(table.width)
            if n not in header.taken
            and not (table.names and is_index(table.names[n]))
            and any(table.texts(n))
        ]
        if column is None and others:
            column = others.pop()
            engine = others.pop() if others and engine is None else engine
        if column is None or (others and column not in header.taken):
            raise InvalidInput("it needs one column of RULs, or columns engine_id and RUL")
        values = table.checked_numbers(column)
        table.reject(~(values >= 0), column, "is not a RUL")
        if engine is None:
            numbered = all(name.isdecimal() for name in names)
            owners = sorted(names, key=int) if numbered else names
        else:
            ids, codes = identity.read_engines(table, engine, None)
            owners = [ids[code] for code in codes]
        if table.faults:
            raise InvalidInput(table.bad_rows()[0].detail)
        if len(set(owners)) != len(values):
            raise InvalidInput(f"it has {len(values):,} RULs for {len(set(owners)):,} engines")
        by_name = dict(zip(owners, values, strict=True))
        if lacking := [quote(name) for name in names if name not in by_name]:
            raise InvalidInput(f"it has no RUL for engine {listed(lacking)}")
        return np.array([by_name[name] for name in names])
