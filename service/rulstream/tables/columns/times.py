"""A clock's columns as numbers: dates in seconds since 1970, and anything else as it stands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.names import key, name_words
from rulstream.readings import MAX_TIME, MIN_TIME
from rulstream.tables.columns.header import CYCLE_NAMES
from rulstream.tables.grouping import groups_of
from rulstream.tables.hints import Hints
from rulstream.tables.parsing.dates import DATE_LIKE, DAY, EPOCH, TIME_OF_DAY, parse_dates
from rulstream.tables.parsing.table import Table, quote
from rulstream.tables.questions import Question, option

SAMPLE_ROWS = 50
EPOCH_SECONDS = (9e8, 4.1e9)  # from 1998 to 2099
SPREADSHEET_DAYS, SPREADSHEET_1970 = (36_000, 73_000), 25_569  # counted from 30 December 1899
QUARTER_HOUR = 900  # Clocks change only at whole ones.
_DATE_WORDS = {
    "date",
    "datetime",
    "timestamp",
    "datum",
    "finish",
    "finished",
    "completed",
    "closed",
}
TIME_WORDS = _DATE_WORDS | {"time", "ts", "epoch", "unix", "unixtime", "t", "stamp"}
_OFFSET = re.compile(
    r"(?<![A-Za-z])(?:UTC|GMT|utc)(?![A-Za-z])(?: ?([+-])([01]?\d)(?::?([0-5]\d))?)?"
)
_PLACE = re.compile(r"(Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[\w/-]+")
_ABBREVIATION = re.compile(r"[(\[] ?([A-Z]{2,3}T) ?[)\]]")
_DIGITS_ONLY = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)((?:[0-5]\d){0,3})")


@dataclass(frozen=True)
class ClockKind:
    name: str | None
    """Its column's name, which is empty without a header. None if the rows were counted."""
    dated: bool = False
    local: bool = False
    """Whether these are dates in an unknown time zone, which were read as UTC."""
    per_second: float = 1
    """For dates written as numbers: how many of those make a second."""

    @property
    def counts_cycles(self) -> bool:
        return not self.dated and (not self.name or key(self.name) in CYCLE_NAMES)


def holds_dates(table: Table, column: int) -> bool:
    """Numbers count as dates only under a name that says so."""
    if _mostly(table, column, DATE_LIKE.search):
        return True
    named = TIME_WORDS & set(name_words(table.name(column)))
    return bool(named) and (_in_digits(table, column) or _date_unit(table, column) is not None)


def holds_times_of_day(table: Table, column: int) -> bool:
    return _mostly(table, column, TIME_OF_DAY.fullmatch)


def is_dated(table: Table, clock: Sequence[int]) -> bool:
    return len(clock) > 1 or holds_dates(table, clock[0])


def _mostly(table: Table, column: int, fits: Callable[[str], object]) -> bool:
    cells = [cell for cell in table.sample(SAMPLE_ROWS, column).texts(0) if cell]
    return 2 * sum(1 for cell in cells if fits(cell)) > len(cells)


def _in_digits(table: Table, column: int) -> bool:
    """Whether these are dates such as 20270131, which few counts of seconds all look like."""
    cells = [cell for cell in table.sample(SAMPLE_ROWS, column).texts(0) if cell]
    return sum(1 for cell in cells if _DIGITS_ONLY.fullmatch(cell)) > 0.9 * len(cells)


def _date_unit(table: Table, column: int) -> float | None:
    """How many of a column's numbers make a second, if they lie where dates do."""
    numbers = table.sample(SAMPLE_ROWS, column).numbers(0).values
    ranges = {unit: np.multiply(EPOCH_SECONDS, unit) for unit in (1, 1e3, 1e6, 1e9)}
    if _DATE_WORDS & set(name_words(table.name(column))):
        ranges[1 / DAY] = np.array(SPREADSHEET_DAYS)
    for unit, (low, high) in ranges.items():
        if ((numbers > low) & (numbers < high)).sum() > 0.8 * np.isfinite(numbers).sum():
            return unit
    return None


def read_times(
    table: Table, clock: Sequence[int], engines: Ints, hints: Hints, dates: bool
) -> tuple[Doubles, ClockKind]:
    """With `dates` false, numbers are never dates. A cell that is no time makes its row bad."""
    column = clock[0]
    if len(clock) == 1:
        numbers = table.numbers(column) if not dates or not holds_dates(table, column) else None
        if numbers and numbers.is_text and holds_times_of_day(table, column):
            raise InvalidInput(f"column {table.label(column)} holds times of day with no dates")
        if numbers and not (numbers.is_text and (hints.date_format or holds_dates(table, column))):
            table.reject_numbers(numbers.unreadable, column)
            table.reject(np.isnan(numbers.values), column, "is not a cycle or a time")
            return numbers.values, ClockKind(table.name(column))
    if not dates:
        raise InvalidInput(
            f"column {table.label(column)} holds dates, but the model counts an age. Name that "
            "with --cycle, or count each engine's rows with --cycle rows"
        )
    unit = None if len(clock) > 1 or _in_digits(table, column) else _date_unit(table, column)
    if unit is None:
        seconds, zoned = _written_dates(table, clock, hints.date_format)
    else:
        seconds = table.checked_numbers(column) / unit - (SPREADSHEET_1970 * DAY if unit < 1 else 0)
        zoned = np.full(len(table), unit >= 1)
    seconds[(seconds < MIN_TIME) | (seconds > MAX_TIME)] = np.nan
    table.reject(np.isnan(seconds), column, "is not a date like the others; see --date-format")
    local = ~zoned & np.isfinite(seconds)
    zone = _zone(" ".join(map(table.name, clock)), hints.timezone) if local.any() else None
    if zone:
        seconds[local] = _from_zone(seconds[local], engines[local], zone)
    return seconds, ClockKind(table.name(column), True, bool(local.any()) and not zone, unit or 1)


def _written_dates(
    table: Table, clock: Sequence[int], date_format: str | None
) -> tuple[Doubles, Flags]:
    if len(clock) > 1:
        parts = [table.distinct(column) for column in clock]
        groups = groups_of(*(codes for _, codes in parts))
        _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
        texts = ([cells[code].strip() for code in codes[firsts]] for cells, codes in parts)
        cells = pa.array((_joined(*one) for one in zip(*texts, strict=True)), pa.string())
    else:
        encoded = table.encoded(clock[0])
        cells, codes = encoded.dictionary, encoded.indices.to_numpy()
        if not date_format and _in_digits(table, clock[0]):
            cells = pc.replace_substring_regex(cells, r"^(\d{8})(\d+)$", r"\1T\2")
    seconds, zoned = parse_dates(cells, date_format)
    return seconds[codes], zoned[codes]


def _joined(*parts: str) -> str:
    """From a date and a time of day, or from a year, a month, a day and perhaps an hour."""
    if len(parts) == 2:
        date, time = parts
        return f"{TIME_OF_DAY.sub('', date).strip()} {time}" if time else ""
    year, month, day, hour = (*parts, "0")[:4]
    return f"{year}-{month:0>2}-{day:0>2} {hour:0>2}:00"


def _zone(heading: str, given: str | None) -> tzinfo | None:
    """The zone that a column's name states, or else the given one."""
    if found := _OFFSET.search(heading):
        offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    name = found[0] if (found := _PLACE.search(heading)) else given
    if not name and (found := _ABBREVIATION.search(heading)):
        raise Question(f"{found[1]} may stand for several zones", option("timezone", "AREA/CITY"))
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(
            f"--timezone: there is no zone {quote(name or '')}; write it like Europe/Berlin"
        ) from None


def _from_zone(wall: Doubles, engines: Ints, zone: tzinfo) -> Doubles:
    """Local times as UTC. In an hour that the clock repeats, the order of the rows tells which."""
    quarters, codes = np.unique(wall // QUARTER_HOUR, return_inverse=True)
    moments = [EPOCH + timedelta(seconds=one * QUARTER_HOUR) for one in quarters.tolist()]
    before, after = (
        np.array(
            [
                (zone.utcoffset(one.replace(fold=fold)) or timedelta()).total_seconds()
                for one in moments
            ]
        )[codes]
        for fold in (0, 1)
    )
    twice = np.flatnonzero(before > after)
    newest_first = (np.diff(wall) < 0).sum() > (np.diff(wall) > 0).sum()
    latest: dict[tuple[int, float], float] = {}
    for row in twice[:: -1 if newest_first else 1].tolist():
        change = engines[row], wall[row] // DAY
        if wall[row] <= latest.get(change, -np.inf):
            before[row] = after[row]
        else:
            latest[change] = wall[row]
    utc: Doubles = wall - before
    return utc
