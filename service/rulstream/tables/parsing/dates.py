"""Dates and times as people write them, in the one format that a column uses."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from rulstream.arrays import Doubles, Flags
from rulstream.errors import InvalidInput
from rulstream.tables.parsing.table import quote
from rulstream.tables.questions import Question, option

DAY = 86_400
EPOCH = datetime(1970, 1, 1)
LONGEST_DATE = 80
SAMPLE_CELLS, CELLS_AT_ONCE = 200, 2**15
MOST_DAYS = 20_000
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
DATE_LIKE = re.compile(
    rf"(?<!\d)(\d{{1,4}}(st|nd|rd|th)?[-/. ]{{1,2}}(\d\d?|{_MONTH})[-/., ]{{1,2}}\d|\d{{8}}[T ]\d"
    rf"|{_MONTH}[-/. ]{{1,2}}\d\d?(st|nd|rd|th)?[-/, ]{{1,2}}\d\d|\d\d{_MONTH}\d\d)",
    re.IGNORECASE,
)
# A zone's abbreviation, such as CST, stands for several zones, so it is passed over.
TIME_OF_DAY = re.compile(
    r"(?:(?<=\d)[T_:]|\bat |\b)(?P<clock>\d\d?:\d\d)(?::(?P<seconds>\d\d(?:[.,]\d+)?))?\s{0,2}"
    r"(?P<half>[AaPp]\.?[Mm]\b\.?)?\s?(?:(?P<utc>Z|UTC|GMT)\b|[A-Z]{2,4}T\b)?\s?"
    r"(?P<offset>[+-]\d\d?(?::?\d\d)?)?(?:\s?\([^()]*\))?"
)
_FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%Y/%m/%d"}

Moment = tuple[float, bool]
"""Seconds since 1970, and whether the cell gave its zone. If not, it was read as UTC."""
NO_MOMENT = (np.nan, False)


def parse_dates(cells: pa.Array, date_format: str | None) -> tuple[Doubles, Flags]:
    """Each cell's `Moment`, as two arrays. A cell outside the column's format is NaN."""
    sample = list(_texts(cells[:: 1 + len(cells) // SAMPLE_CELLS]))
    is_iso = 2 * sum(np.isnan(_iso(cell)[0]) for cell in sample) < len(sample)
    if date_format and np.isfinite(_in_format(sample, date_format)[0]).any():
        return _in_format(_texts(cells), date_format)
    if is_iso:  # Even with a format, since of several files only some may need that.
        seconds, zoned = zip(*map(_in_iso, _blocks(cells)), strict=True)
        return np.concatenate(seconds), np.concatenate(zoned)
    if date_format and sample:
        raise InvalidInput(f"{quote(sample[0])} does not fit --date-format {quote(date_format)}")
    return _by_parts(_texts(cells), _parse_days)


def _blocks(cells: pa.Array) -> Iterator[pa.Array]:
    return (cells[first : first + CELLS_AT_ONCE] for first in range(0, len(cells), CELLS_AT_ONCE))


def _texts(cells: pa.Array) -> Iterator[str]:
    for block in _blocks(cells):
        yield from (cell.strip() if len(cell) <= LONGEST_DATE else "" for cell in block.to_pylist())


def _as_arrays(moments: Iterable[Moment]) -> tuple[Doubles, Flags]:
    seconds, zoned = np.fromiter(moments, (np.float64, 2)).reshape(-1, 2).T
    return seconds, zoned > 0


def _in_iso(cells: pa.Array) -> tuple[Doubles, Flags]:
    """Arrow is many times quicker than Python, but takes a block only if its cells are alike."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            micros = cells.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()
            return micros / 1e6, np.full(len(cells), bool(zone))
    return _as_arrays(map(_iso, _texts(cells)))


def _iso(cell: str) -> Moment:
    if cell[11:16] == "24:00":  # the midnight at which the day ends
        seconds, zoned = _iso(f"{cell[:11]}00{cell[13:]}")
        return seconds + DAY, zoned
    return _attempt(datetime.fromisoformat, cell)


def _attempt(parse: Callable[[str], datetime], text: str) -> Moment:
    try:
        found = parse(text)
        return found.replace(tzinfo=found.tzinfo or UTC).timestamp(), found.tzinfo is not None
    except (ValueError, OverflowError, re.error):
        return NO_MOMENT


def _in_format(cells: Iterable[str], date_format: str) -> tuple[Doubles, Flags]:
    """The format may leave out the time of day."""

    def parse(text: str) -> Moment:
        return _attempt(lambda one: datetime.strptime(one, date_format), text)

    if re.search("%[HIXc]", date_format):
        return _as_arrays(map(parse, cells))
    return _by_parts(cells, lambda days: [parse(day)[0] for day in days])


def _by_parts(
    cells: Iterable[str], parse_days: Callable[[list[str]], list[float]]
) -> tuple[Doubles, Flags]:
    """A column has few distinct days and minutes, so the slow parser sees each only once."""
    parse_minute = functools.cache(_parse_minute)
    days: dict[str, int] = {}

    def parted(cell: str) -> tuple[int, float, bool]:
        day, seconds, zoned = cell, 0.0, False
        if found := TIME_OF_DAY.search(cell):
            day = f"{cell[: found.start()]} {cell[found.end() :]}".strip(" ,-@")
            seconds, zoned = parse_minute(*found.group("clock", "half", "utc", "offset"))
            seconds += float((found["seconds"] or "0").replace(",", "."))
        return days.setdefault(day, len(days)), seconds, zoned

    places, seconds, zoned = np.fromiter(map(parted, cells), (np.float64, 3)).reshape(-1, 3).T
    return np.array(parse_days(list(days)))[places.astype(np.int64)] + seconds, zoned > 0


def _parse_minute(clock: str, half: str | None, utc: str | None, offset: str | None) -> Moment:
    from dateutil import parser  # Most files have no such dates, so they don't wait for it.

    # Without its "GMT", since dateutil reads GMT+1 as an hour behind.
    text = f"{clock} {half or ''} {offset or ('Z' if utc else '')}"
    if clock == "24:00":
        return _iso(f"1970-01-01T24:00{offset or ('Z' if utc else '')}")
    return _attempt(lambda one: parser.parse(one, default=EPOCH), text)


def _parse_days(days: list[str]) -> list[float]:
    """In the order of day, month and year that reads the most of them, if only one does."""
    if sum(1 for day in days if DATE_LIKE.search(day)) > MOST_DAYS:
        raise InvalidInput(f"it has over {MOST_DAYS:,} different days: write them as 2027-01-31")
    read = {order: [_parse_day(day, order) for day in days] for order in _FORMATS}
    counts = {order: int(np.isfinite(found).sum()) for order, found in read.items()}
    year_last = max("dmy", "mdy", key=counts.__getitem__)
    if min(counts["ymd"], counts[year_last]) > 0.9 * max(counts.values()):
        # 05/01/24 to 28/01/24 might be one day in each of 24 years, but the short span is meant.
        first, last = _span(read["ymd"]), _span(read[year_last])
        if first >= 3 * last:
            counts["ymd"] = 0
        elif last > 3 * first:
            counts["dmy"] = counts["mdy"] = 0
    best = [order for order in counts if counts[order] == max(counts.values())]
    for other in best[1:]:
        for day, one, two in zip(days, read[best[0]], read[other], strict=True):
            if abs(one - two) > 0:
                raise Question(
                    f"day and month can't be told apart in dates such as {quote(day)}",
                    *(option("date_format", _format_of(day, order)) for order in (best[0], other)),
                )
    return read[best[0]]


def _parse_day(text: str, order: str) -> float:
    from dateutil import parser

    def parse(day: str) -> datetime:
        found = parser.parse(
            day, dayfirst=order == "dmy", yearfirst=order == "ymd", default=EPOCH, ignoretz=True
        )
        # dateutil takes the order only as a wish, and swaps the fields that don't fit it.
        written = [int(digits) for digits in re.findall(r"\d+", day)]
        fields = {"d": found.day, "m": found.month, "y": found.year}
        expected = [fields[part] for part in order if part != "m" or len(written) != 2]
        if any(n not in (field, field % 100) for n, field in zip(written, expected, strict=True)):
            raise ValueError(day)
        return found

    return _attempt(parse, text)[0] if DATE_LIKE.search(text) else np.nan


def _span(days: list[float]) -> float:
    """Without the few days that a reset clock may have written."""
    return float(np.ptp(np.nanquantile(days, [0.1, 0.9])))


def _format_of(day: str, order: str) -> str:
    """The `--date-format` that reads a day in this order."""
    separator = re.search(r"\W+", day)
    codes = _FORMATS[order].replace("/", separator[0] if separator else "")
    codes = codes.replace("%m", "%b") if re.search(r"[A-Za-z]", day) else codes
    return codes if re.search(r"\d{4}", day) else codes.replace("%Y", "%y")
