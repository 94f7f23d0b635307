"""Files or a request's body as readings for a model, with every row accounted for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.lives.events import Event
from rulstream.lives.timeline import model_cycles
from rulstream.model.bundle import Manifest
from rulstream.model.screening import Refusals
from rulstream.readings import Readings
from rulstream.tables.grouping import by_time
from rulstream.tables.hints import NO_HINTS, Hints, Limits, Source
from rulstream.tables.layout.proposal import AGES, Layout, propose
from rulstream.tables.log.repairs import read_logs
from rulstream.tables.parsing.formats import blaming
from rulstream.tables.parsing.table import BadRow, Table
from rulstream.tables.reading import hints_for, history_of, records_in
from rulstream.tables.rows.counted import FileLives
from rulstream.tables.rows.endings import doubt_of_failures, failed_lives
from rulstream.tables.rows.joining import check_file_names, joined
from rulstream.tables.rows.overhauls import Purpose
from rulstream.tables.rows.records import DATES, FAILED, FAR_AHEAD, THIN, Records
from rulstream.tables.rows.repeats import in_order_once
from rulstream.tables.sending import TableOverhaul


@dataclass(frozen=True)
class FileReadings:
    records: Records
    manifest: Manifest
    overhauls: list[TableOverhaul] = field(default_factory=list)
    """Those to send with raw readings."""
    are_samples: bool = False
    doubt: str | None = None
    """With `every_life`: why the lives may not all have failed, though no flag was found."""
    events: dict[str, list[Event]] = field(default_factory=dict)
    """Those about sensors to send after raw readings, by engine id."""
    open_steps: "FileReadings | None" = None
    """For a prediction from samples: the last steps that are too thin or too far ahead to show."""

    @property
    def answers(self) -> NDArray[np.int8] | None:
        """For a prediction: what those events say, as the model takes it."""
        sensors = slice(len(self.manifest.settings), len(self.manifest.column_names))
        return None if self.records.answers is None else self.records.answers[:, sensors].copy()

    @cached_property
    def readings(self) -> Readings:
        engine_ids = np.array(self.records.engine_ids, object)[self.owners].tolist()
        records = self.records
        is_timed = self.manifest.timing and records.clock.dated
        times = records.times if is_timed else records.extra.get(DATES)
        width = None if self.are_samples else len(self.manifest.column_names)
        return Readings(engine_ids, records.cycles, records.values[:, :width], times)

    @property
    def ages(self) -> Ints:
        """For a prediction: the cycles as the model takes them, which tell an unknown age."""
        return self.records.extra[AGES].astype(np.int64)

    @property
    def failed(self) -> Flags | None:
        """With `every_life`, if a flag or a log says: whether each reading's life failed."""
        return self.records.extra[FAILED] > 0 if FAILED in self.records.extra else None

    @property
    def owners(self) -> Ints:
        """A number for each reading's engine, rising as the engines first appear."""
        return self.records.engines

    @property
    def times(self) -> Doubles | None:
        """Each reading's seconds since 1970, if cycles were counted from an engine's first date."""
        return self.records.times if self.records.clock.dated and not self.manifest.timing else None

    @property
    def indices(self) -> Ints:
        """Each reading's place among the data rows, from 0."""
        return self.records.indices

    @property
    def extra(self) -> dict[str, Doubles]:
        return {name: one for name, one in self.records.extra.items() if name[0] != "("}

    @property
    def bad(self) -> list[BadRow]:
        return sorted(self.records.bad)

    @property
    def notices(self) -> list[str]:
        return self.records.notices

    def place(self, position: int) -> str:
        """A reading's row, and its file if there are several, for a message."""
        return self.records.place(position)

    def accepted(self, manifest: Manifest) -> "FileReadings":
        """What the service would keep of these readings, sorted by engine and cycle."""
        if self.are_samples:  # Only the service knows the rest of their steps.
            return replace(
                self, records=self.records.take(by_time(self.owners, self.records.times))
            )
        if self.open_steps:  # The service refuses no step that it has folded.
            return replace(self, records=in_order_once(self.records))
        values = self.records.values[:, : len(manifest.column_names)]
        records = self.records.without(Refusals(manifest).of(values))
        return replace(self, records=in_order_once(records))

    def without(self, causes: dict[int, str]) -> "FileReadings":
        """With these readings, by position, moved to the bad rows."""
        return replace(self, records=self.records.without(causes))

    def engines(self) -> tuple[list[str], Ints]:
        """Of `accepted` readings: the engines in order, and how many readings each has."""
        starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        engine_ids = [self.records.engine_ids[owner] for owner in self.owners[starts].tolist()]
        return engine_ids, np.diff(starts, append=len(self.owners))


def read_readings(
    sources: Source | Sequence[Source],
    manifest: Manifest,
    hints: Hints = NO_HINTS,
    *,
    limits: Limits | None = None,
    raw: bool = False,
    extra: Sequence[str] = (),
    every_life: bool = False,
) -> FileReadings:
    """One fleet's readings, not yet screened. A bad row costs only itself.

    They are each engine's open life, unless `every_life` makes each life an engine of its own.
    With `raw`, or the `limits` of a request, they are what a service takes: a timed model's
    samples or a counter's own cycles, with the overhauls between them.
    `extra` names other numeric columns to read where a file has them.
    """
    sources = list(sources) if isinstance(sources, list | tuple) else [sources]
    purpose = Purpose.SEND if raw or limits else Purpose.LEARN if every_life else Purpose.SCORE
    hints = hints_for(manifest, hints)
    are_samples = bool(manifest.timing) and purpose is Purpose.SEND
    is_timed_score = bool(manifest.timing) and purpose is Purpose.SCORE

    def layout_of(table: Table, hints: Hints) -> Layout:
        layout = propose(
            table, hints, manifest, learning=every_life, extra=extra, partial=are_samples
        )
        return replace(layout, date=None) if purpose is Purpose.LEARN or is_timed_score else layout

    parts = [records_in(source, hints, manifest, limits, layout_of) for source in sources]
    if not hints.engine:
        check_file_names(parts)
    fleet = joined(parts)
    del parts
    log = read_logs(fleet, hints, manifest)
    with blaming(*sources):
        if are_samples and not fleet.clock.dated:
            raise InvalidInput("the model takes timed samples, and there is no column of dates")
        # A reply names each stray row as rejected, so that a request loses none unseen.
        hints = replace(hints, strays=hints.strays or "drop") if limits else hints
        history = history_of(fleet, hints, manifest, manifest.timing, log, purpose)
    records = history.records
    if limits:
        records = replace(records, bad=records.bad + history.strays)
    if purpose is Purpose.SEND:
        overhauls, events = _listed(history, records), _events_to_send(history)
        return FileReadings(records, manifest, overhauls, are_samples, events=events)
    unknown = (records.life_numbers == 1) & bool(manifest.timing and records.clock.dated)
    ages = model_cycles(manifest, records.cycles, unknown)
    if not every_life:
        return _to_score(records.adding(AGES, ages), manifest)
    records = _lives_as_engines(replace(records, cycles=ages))
    ordered = in_order_once(records)
    if records.flag_name or log:
        failed = np.bincount(ordered.engines, failed_lives(ordered))[records.engines]
        return FileReadings(records.adding(FAILED, failed), manifest)
    return FileReadings(records, manifest, doubt=doubt_of_failures(ordered))


def _to_score(records: Records, manifest: Manifest) -> FileReadings:
    if THIN not in records.extra:
        return FileReadings(records, manifest)
    is_open = records.extra[THIN] + records.extra[FAR_AHEAD] > 0
    open_steps = FileReadings(records.keep(is_open), manifest)
    return FileReadings(records.keep(~is_open), manifest, open_steps=open_steps)


def _listed(history: FileLives, records: Records) -> list[TableOverhaul]:
    """Each once, by engine and time."""
    found = history.overhauls
    _, once = np.unique(found.engines + 1j * found.at, return_index=True)
    return [
        TableOverhaul(
            records.engine_ids[found.engines[n]], float(found.at[n]), bool(found.failed[n])
        )
        for n in once
    ]


def _events_to_send(history: FileLives) -> dict[str, list[Event]]:
    """With a cycle in place of a counter's time. A service numbers the lives in its own way."""
    records, clock = history.records, history.clock

    def sent(event: Event) -> Event:
        cycle = round(((event.time or 0) - (clock.origin or 0)) / (clock.step or 1))
        return event if records.clock.dated else replace(event, cycle=cycle, time=None, life=None)

    return {records.engine_ids[n]: [*map(sent, events)] for n, events in records.events.items()}


def _lives_as_engines(records: Records) -> Records:
    if len(np.unique(records.life_numbers)) < 2:
        return replace(records, life_numbers=0 * records.life_numbers)
    lives = records.lives()
    engine_ids = [
        f"{records.engine_ids[records.engines[n]]} (life {records.life_numbers[n]})"
        for n in np.unique(lives, return_index=True)[1]
    ]
    return replace(records, engine_ids=engine_ids, engines=lives, life_numbers=0 * lives)
