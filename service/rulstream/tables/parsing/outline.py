"""Where the table lies in a text: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, islice
from statistics import median_low

from rulstream.errors import InvalidInput
from rulstream.tables.hints import Limits
from rulstream.tables.parsing.dates import DATE_LIKE
from rulstream.tables.parsing.numbers import NUMBER_LIKE, QUANTITY_LIKE

SEPARATORS = "\t;,| "
SAMPLE_LINES = 200
SAMPLE_BYTES = 2**19
TYPICAL_ROWS = 9

Row = list[str]


@dataclass(frozen=True)
class Outline:
    separator: str
    names: list[str]
    width: int
    skipped_rows: int
    offset: int
    """The byte at which the data starts."""
    notices: list[str]


def find_outline(text: bytes, limits: Limits) -> Outline:
    """`text` is UTF-8 whose lines end in a line feed."""
    lines = text[:SAMPLE_BYTES].split(b"\n", SAMPLE_LINES)[:-1]
    sample = [line.decode().removesuffix("\r") + "\n" for line in lines]
    filled = [line for line in sample if line.strip(SEPARATORS + '"\n')]
    if not filled:
        raise InvalidInput("there is no table at its start" if text.strip() else "it is empty")
    if all("\0" in line for line in filled):
        raise InvalidInput("it is no text, or is UTF-16 with no mark: try --encoding utf-16-le")
    # Half of the separators may be decimal commas.
    limits.check_shape(0, max(line.count(one) for line in filled for one in "\t;,|") // 2)
    # The end of the sample is the likeliest to be data.
    tail = filled[-TYPICAL_ROWS:]
    separator = _separator(tail)
    typical = [_split(line, separator) for line in tail]
    # A row with half as many numbers as the fullest is data, and no title or header.
    enough_numbers = max(1, (max(map(_number_count, typical)) + 1) // 2)
    typical = [row for row in typical if _number_count(row) >= enough_numbers] or typical
    width = Counter(map(len, typical)).most_common(1)[0][0]

    rows, ends = _rows_through_first_data(sample, separator, enough_numbers)
    header = _header_row(rows, width)
    notices = []
    if header is None:
        names: Row = []
        start = above = next(
            (n for n, row in enumerate(rows) if _number_count(row) >= min(enough_numbers, 2)), 0
        )
    else:
        names, above, start = [name.strip() for name in rows[header]], header, header + 1
        for other in (header - 1, header + 1):
            if 0 <= other < len(rows) - 1 and (both := _two_rows(rows, header, other)):
                names, above, start = both, min(header, other), max(header, other) + 1
                break
        if not any(any(row[len(names) :]) for row in typical) and not any(names[width:]):
            names = (names + [""] * width)[:width]  # Some lines end in a separator.
        width = len(names)
        while start < len(rows) - 1 and _is_units(rows[start], width):
            start += 1
            notices.append(f"Row {start} holds no numbers, and was skipped as a row of units.")
    if any(map(_filled_count, rows[:above])):
        span = "Row 1 was" if above == 1 else f"Rows 1 to {above} were"
        notices.insert(0, f"{span} skipped as a title above the table.")
    offset = sum(len(line) + 1 for line in islice(lines, ends[start]))
    return Outline(separator, names, width, start, offset, notices)


def _separator(lines: list[str]) -> str:
    rows = {one: [_split(line, one) for line in lines] for one in SEPARATORS}
    best = max(SEPARATORS.replace(" ", ""), key=lambda one: _merit(rows[one]))
    # A space also stands within ids such as "Pump 7", so it separates only where it must.
    has_numbers, has_columns = _merit(rows[best])[0], median_low(map(len, rows[best])) > 2
    if (has_numbers or has_columns) and not any(
        _is_run(cell) for row in rows[best] for cell in row
    ):
        return best
    return max(best, " ", key=lambda one: _merit(rows[one]))


def _is_run(cell: str) -> bool:
    """Whether this is several numbers with space between them."""
    words = cell.split()
    return len(words) > 1 and _number_count(words) == len(words) and not _number_count([cell])


def _split(line: str, separator: str) -> Row:
    line = " ".join(line.split()) if separator == " " else line.rstrip("\n")
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InvalidInput(f"it is not a table: {error}") from error


def _merit(rows: list[Row]) -> tuple[int, int]:
    """The right separator gives the most numbers, or else the most cells."""
    return sum(_number_count(row) for row in rows if len(row) > 1), sum(map(len, rows))


def _number_count(row: Row) -> int:
    return sum(1 for cell in row if QUANTITY_LIKE.fullmatch(cell))


def _filled_count(row: Row) -> int:
    return len({cell.strip() for cell in row} - {""})


def _rows_through_first_data(
    sample: list[str], separator: str, enough_numbers: int
) -> tuple[list[Row], list[int]]:
    """The rows up to the first with many numbers, and how many lines precede each and the next."""
    rows: list[Row] = []
    ends = [0]
    while ends[-1] < len(sample):
        # A heading may be wrapped over a few lines, within its quotes.
        ahead = sample[ends[-1] : ends[-1] + SAMPLE_LINES]
        line, taken = ahead[0], 1
        while (
            line.count('"') % 2
            and taken < len(ahead)
            and not _has_data(line, separator, enough_numbers)
        ):
            line, taken = line + ahead[taken], taken + 1
        if line.count('"') % 2:
            line, taken = ahead[0], 1
        rows.append(_split(line, separator))
        ends.append(ends[-1] + taken)
        if _number_count(rows[-1]) >= enough_numbers:
            break
    return rows, ends


def _has_data(line: str, separator: str, enough_numbers: int) -> bool:
    return _number_count(line.split(separator)) >= enough_numbers


def _header_row(rows: list[Row], width: int) -> int | None:
    """The first row of words with the most distinct cells, which a title or group names lack."""
    worded = [
        n
        for n, row in enumerate(rows)
        if 2 * sum(map(bool, row)) > width
        and _filled_count(row) > min(1, width - 1)
        and 4 * _number_count(row) < _filled_count(row)
        and (n < len(rows) - 1 or not _number_count(row))
    ]
    if worded:
        return max(
            worded, key=lambda n: (len(rows[n]) == width, min(_filled_count(rows[n]), width))
        )
    # pandas numbers the columns that have no names.
    numbered = [cell.strip() for cell in rows[-1] if NUMBER_LIKE.fullmatch(cell)]
    counting = [[str(n + first) for n in range(len(numbered))] for first in (0, 1)]
    return len(rows) - 1 if len(numbered) > 4 and numbered in counting else None


def _two_rows(rows: list[Row], header: int, other: int) -> Row:
    """Where a header's names repeat and a row beside it tells them apart, as in `P-05.flow`."""
    upper, lower = ([cell.strip() for cell in rows[n]] for n in sorted((header, other)))
    if len(upper) != len(lower) or _filled_count(rows[header]) == sum(map(bool, rows[header])):
        return []
    # A merged cell is saved once, at its left end.
    groups = [upper[n] for n in accumulate((n * bool(cell) for n, cell in enumerate(upper)), max)]
    names = [".".join(filter(None, pair)) for pair in zip(groups, lower, strict=True)]
    return names if len(set(names)) == len(names) else []


def _is_units(row: Row, width: int) -> bool:
    has_value = any(re.match(r"\s*[+-]?\d(?!/)", cell) or DATE_LIKE.search(cell) for cell in row)
    return len(row) == width and _filled_count(row) > 0 and not has_value
