"""A table's rows once its columns are understood: arrays of numbers, with the cells let go."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.errors import InvalidInput
from rulstream.lives.events import Event, Kind
from rulstream.model.bundle import Column, Manifest
from rulstream.tables.columns import identity
from rulstream.tables.columns.header import Header
from rulstream.tables.columns.outcomes import Outcomes, read_outcomes
from rulstream.tables.columns.quality import good_rows
from rulstream.tables.columns.times import ClockKind, read_times
from rulstream.tables.columns.values import read_values
from rulstream.tables.escaping import unescape
from rulstream.tables.grouping import count_rows, groups_of
from rulstream.tables.hints import Hints, Source
from rulstream.tables.layout.proposal import Layout
from rulstream.tables.parsing.dates import EPOCH
from rulstream.tables.parsing.formats import source_name
from rulstream.tables.parsing.table import BadRow, Table, quote

DATES, UNCUT, FAILED = "(dates)", "(uncut)", "(failed)"
"""Extra columns: dates beside cycles, a counter before lives were cut, and how each life ended."""
THIN, FAR_AHEAD, UNREPORTED = "(thin)", "(far ahead)", "(unreported)"
"""Extra columns for a prediction: a last step that is no reading yet, and why; and the rows of a
life that only their dates show."""
ROW_FIELDS = (
    *("file_numbers", "rows", "indices", "sound", "engines", "life_numbers"),
    *("times", "cycles", "values", "outcomes"),
)


@dataclass
class Records:
    files: list[str]
    engine_ids: list[str]
    id_name: str | None
    """None if the file has no ids."""
    flags: list[str | None]
    """Each file's column that marks failures, if it has one."""
    numbered: list[bool]
    """Whether each file has a column `life`."""
    clock: ClockKind
    inputs: list[Column]
    notices: list[str]
    bad: list[BadRow]
    layout: dict[str, Any]
    # The rest have one value for each row.
    file_numbers: Ints
    rows: Ints
    """In the row's file, from 1."""
    indices: Ints
    """Among that file's data rows, from 0."""
    sound: Flags
    """A row with a bad cell is left out only in the end, since its time still counts."""
    engines: Ints
    """Places in `engine_ids`."""
    life_numbers: Ints
    times: Doubles
    cycles: Ints
    """Zero until a clock has counted them."""
    values: Floats
    outcomes: Outcomes
    extra: dict[str, Doubles]
    answers: NDArray[np.int8] | None = None
    """[rows, inputs], once the rows are readings: what the `events` say of each value."""
    events: dict[int, list[Event]] = field(default_factory=dict)
    """Those about sensors, by engine. Their `time` is on the same clock as `times`."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def flag_name(self) -> str | None:
        return next(filter(None, self.flags), None)

    def lives(self) -> Ints:
        """A number for each row's life, rising with its engine and its life's number."""
        if not self.life_numbers.any():
            return self.engines
        return groups_of(self.engines, self.life_numbers)

    def take(self, positions: Ints) -> "Records":
        if len(positions) == len(self) and (np.diff(positions) > 0).all():
            return self
        arrays = {name: getattr(self, name)[positions] for name in ROW_FIELDS}
        extra = {name: values[positions] for name, values in self.extra.items()}
        answers = None if self.answers is None else self.answers[positions]
        return replace(self, **arrays, extra=extra, answers=answers)

    def adding(self, name: str, values: Doubles | Ints | Flags) -> "Records":
        return replace(self, extra=self.extra | {name: values.astype(np.float64)})

    def keep(self, wanted: Flags) -> "Records":
        return self.take(np.flatnonzero(wanted))

    def without(self, causes: Mapping[int, str]) -> "Records":
        """With these rows, by position, moved to the bad ones."""
        if not causes:
            return self
        kept = self.take(np.delete(np.arange(len(self)), list(causes)))
        return replace(kept, bad=self.bad + self.bad_rows(causes))

    def bad_rows(self, causes: Mapping[int, str]) -> list[BadRow]:
        return [
            BadRow(int(self.indices[n]), int(self.rows[n]), f"{self.place(n)}: {cause}")
            for n, cause in causes.items()
            if self.sound[n]  # The others are among the bad ones already.
        ]

    def place(self, position: int) -> str:
        file = f"{self.files[self.file_numbers[position]]}, " if len(self.files) > 1 else ""
        return f"{file}row {self.rows[position]}"

    def engine(self, position: int) -> str:
        return f"engine {quote(self.engine_ids[self.engines[position]])}"

    def time(self, position: int) -> str:
        """A row's cycle or time, for a message."""
        time = float(self.times[position])
        if self.clock.dated:
            moment = str(EPOCH + timedelta(seconds=time)).removesuffix(" 00:00:00")
            return moment if self.clock.local else f"{moment} UTC"
        return f"{'cycle' if self.clock.counts_cycles else 'time'} {time:.12g}"


def read_records(
    table: Table, source: Source, layout: Layout, hints: Hints, model: Manifest | None
) -> Records:
    """A row whose time can't be read is left out at once, and is among the bad ones."""
    engine, clock = layout.keys.engine, layout.keys.clock
    engines = life_numbers = np.zeros(len(table), np.int64)
    if engine is not None:
        engine_ids, engines = identity.read_engines(table, engine, clock[0] if clock else None)
    elif isinstance(source, bytes) and not hints.engine:
        found = table.labels(range(table.width))
        raise InvalidInput(f"there is no engine id among columns {found}: add `engine_id`")
    else:
        engine_ids = [identity.id_from_name(source_name(source), hints.engine)]
        table.notices.append("There is no id column, so the file is one engine; see --engine.")
    lives = engines
    if layout.life is not None:
        life_numbers = identity.read_life_numbers(table, layout.life)
        lives = groups_of(engines, life_numbers)
    if clock:
        takes_dates = not model or bool(model.timing) or model.time_origin is None
        times, clock_kind = read_times(table, clock, engines, hints, takes_dates)
    else:
        times, clock_kind = count_rows(lives).astype(np.float64), ClockKind(None)

    values = read_values(table, layout.places, layout.inputs, model)
    if layout.qualities:
        values[~good_rows(table, layout.qualities, hints)] = np.nan
    extra = {name: table.checked_numbers(column) for name, column in layout.extra.items()}
    if layout.date is not None:
        try:  # These only label the readings, so a doubt about them costs no row.
            lenient = replace(table, faults={})
            extra[DATES] = read_times(lenient, [layout.date], engines, hints, True)[0]
        except InvalidInput as error:
            table.notices.append(f"The dates beside the cycles are not used: {error}.")
    outcomes: Outcomes = np.zeros(len(table), np.int8)
    if layout.flag is not None:
        outcomes = read_outcomes(table, layout.flag, lives)
    named = {"id": engine, "cycle": next(iter(clock), None), "failed": layout.flag}
    found_as = {role: table.name(n) or str(n + 1) for role, n in named.items() if n is not None}
    if "tag_pattern" in table.layout and not hints.id:
        found_as.pop("id", None)
    records = Records(
        files=[source_name(source)],
        engine_ids=engine_ids,
        id_name=None if engine is None else table.name(engine),
        flags=[None if layout.flag is None else table.label(layout.flag)],
        numbered=[layout.life is not None],
        clock=clock_kind,
        inputs=layout.inputs,
        notices=table.notices,
        bad=table.bad_rows(),
        layout=found_as | table.layout,
        file_numbers=np.zeros(len(table), np.int64),
        rows=table.rows,
        indices=table.indices(table.rows),
        sound=table.sound(),
        engines=engines,
        life_numbers=life_numbers,
        times=times,
        cycles=np.zeros(len(table), np.int64),
        values=values,
        outcomes=outcomes,
        extra=extra,
    )
    for kind, column in layout.events.items():
        cells, codes = table.distinct(column)
        is_filled = np.array([bool(cell.strip()) for cell in cells])[codes]
        for row in np.flatnonzero(is_filled & np.isfinite(times)):
            life = None if clock_kind.dated else int(life_numbers[row]) or None
            for sensor in unescape(cells[codes[row]]).split("|"):
                add_event(records, engines[row], kind, sensor, times[row], life)
    return records.keep(np.isfinite(times))


def add_event(
    records: Records, engine: int, kind: str, sensor: str, at: float, life: int | None
) -> None:
    """Its id is the same whenever the file is read, so that a service takes it only once."""
    names = [[one.name, *one.aliases] for one in records.inputs]
    name = next((own[0] for own in names if Header(own).has(sensor)), None)
    if name is None:
        records.notices.append(f"Warning: a {kind} is for {quote(sensor)}, which is no sensor.")
        return
    event_id = f"{kind}-{zlib.crc32(name.encode()):x}-{life or 0}-{at:.0f}"
    event = Event(cast(Kind, kind), event_id, time=float(at), life=life, sensor=name)
    records.events.setdefault(int(engine), []).append(event)
