"""A file's cells in columns, each row with its place in the file, and the faults found in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.tables.parsing.numbers import NUMBER_LIKE, Notation, Numbers, parse_numbers

QUOTED_LENGTH = 40
LISTED = 8
SAMPLE_ROWS, SAMPLE_RUNS = 400, 10
MANY_ROWS = 100_000
SHEET = "sheet"
"""The column that is added where several sheets make one table."""


class BadRow(NamedTuple):
    index: int  # type: ignore[assignment]
    """Among the data rows, from 0."""
    row: int
    """In the file, from 1, as a spreadsheet numbers it."""
    detail: str


class TagCells(NamedTuple):
    """The values of a file with one row a tag. The tags' columns hold only places among them."""

    first_column: int
    cells: pa.Array
    rows: Ints


@dataclass
class Table:
    names: list[str]
    """Empty if there is no header."""
    columns: list[pa.ChunkedArray]
    """Text, or numbers where the format has types."""
    rows: Ints
    notation: Notation = field(default_factory=Notation)
    notices: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """The first fault found in each bad row, by the row's number in the file."""
    tags: TagCells | None = None
    layout: dict[str, Any] = field(default_factory=dict)
    """What has been settled about its columns so far, by the names of the options."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.columns)

    def label(self, column: int) -> str:
        named = self.names and self.names[column]
        return quote(self.names[column]) if named else str(column + 1)

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def labels(self, columns: Sequence[int]) -> str:
        return listed([self.label(column) for column in columns])

    def cells(self, column: int, rows: slice = slice(None)) -> pa.ChunkedArray:
        cells = self.columns[column][rows]
        if self.tags and column >= self.tags.first_column:
            return pa.chunked_array([self.tags.cells.take(cells.combine_chunks())])
        return cells.cast(pa.string()) if pa.types.is_dictionary(cells.type) else cells

    def numbers(self, column: int) -> Numbers:
        return parse_numbers(self.cells(column), self.notation)

    def texts(self, column: int) -> list[str]:
        distinct, codes = self.distinct(column)
        return [distinct[code].strip() for code in codes.tolist()]

    def distinct(self, column: int) -> tuple[list[str], Ints]:
        """A column's texts as first seen, and which of them each row holds."""
        encoded = self.encoded(column)
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)

    def encoded(self, column: int) -> pa.DictionaryArray:
        """The same in Arrow's form, which costs far less where the texts are many."""
        cells = self.columns[column]
        if not pa.types.is_dictionary(cells.type):
            cells = self.cells(column).cast(pa.string())
            cells = (cells.fill_null("") if cells.null_count else cells).dictionary_encode()
        # The chunks share one dictionary, which `combine_chunks` would compare and copy.
        codes = pa.chunked_array([one.indices for one in cells.chunks], pa.int32()).combine_chunks()
        texts = cells.chunks[-1].dictionary if cells.num_chunks else pa.array([], pa.string())
        return pa.DictionaryArray.from_arrays(codes, texts, safe=False)

    def sample(self, most: int, column: int | None = None) -> "Table":
        """Runs of rows from all over the table, of every column or of just one."""
        # Slices cost nothing, where Arrow's `take` would first copy the whole column.
        runs = [slice(None)]
        if len(self) > most:
            length = most // SAMPLE_RUNS
            starts = np.linspace(0, len(self) - length, SAMPLE_RUNS, dtype=np.int64).tolist()
            runs = [slice(start, start + length) for start in starts]
        places = range(self.width) if column is None else [column]
        pieces = [[self.cells(place, run) for run in runs] for place in places]
        return Table(
            [self.names[place] for place in places] if self.names else [],
            [
                pa.chunked_array([c for one in each for c in one.chunks], each[0].type)
                for each in pieces
            ],
            np.concatenate([self.rows[run] for run in runs]),
            self.notation,
        )

    def only(self, columns: Sequence[int]) -> "Table":
        """Some of the columns. Faults and notices are still this table's."""
        names = [self.names[column] for column in columns] if self.names else []
        return replace(self, names=names, columns=[self.columns[column] for column in columns])

    def drop(self, columns: Sequence[int]) -> None:
        rest = self.only([n for n in range(self.width) if n not in columns])
        self.names, self.columns = rest.names, rest.columns

    def without(self, rows: Flags) -> "Table":
        columns = [column.filter(pa.array(~rows)) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[~rows])

    def checked_numbers(self, column: int) -> Doubles:
        """NaN for an empty cell. Any other cell that is no number makes its row a bad one."""
        numbers = self.numbers(column)
        self.reject_numbers(numbers.unreadable, column)
        return numbers.values

    def reject_numbers(self, where: Flags, column: int) -> None:
        for position in np.flatnonzero(where).tolist():
            cell = self.cells(column, slice(position, position + 1))[0].as_py()
            advice = ""
            if NUMBER_LIKE.fullmatch(cell) and cell.isascii():
                advice = f" with {self.notation.decimal!r} as the decimal mark (see --decimal)"
            self._fault(position, column, f"is not a number{advice}")

    def reject(self, where: Flags, column: int, cause: str) -> None:
        for position in np.flatnonzero(where).tolist():
            self._fault(position, column, cause)

    def _fault(self, position: int, column: int, cause: str) -> None:
        row = int(self.rows[position])
        if row not in self.faults:
            self.faults[row] = f"{self._cell(position, column)} {cause}"

    def note_missing(self, where: Flags, column: int, cause: str) -> None:
        """Name the cells that are read as missing, though they are not empty."""
        if where.any():
            rows = self._rows_of(column, np.flatnonzero(where))
            which = "it was"
            if len(rows) > 1:
                which = f"{len(rows):,} such cells (rows {listed(rows.tolist())}) were"
            first = self._cell(int(where.argmax()), column)
            self.notices.append(f"Warning: {first} {cause}, so {which} read as missing.")

    def _cell(self, position: int, column: int) -> str:
        cell = self.cells(column, slice(position, position + 1))[0].as_py()
        shown = "an empty cell" if cell in (None, "") else quote(str(cell))
        row = self._rows_of(column, np.array([position]))[0]
        return f"row {row}, column {self.label(column)}: {shown}"

    def _rows_of(self, column: int, positions: Ints) -> Ints:
        """The rows of the file that hold these cells."""
        if not self.tags or column < self.tags.first_column:
            return self.rows[positions]
        places = self.columns[column].take(positions).fill_null(-1).to_numpy()
        return np.where(places < 0, self.rows[positions], self.tags.rows[places])

    def sound(self) -> Flags:
        """For each row, whether no fault was found in it."""
        return ~np.isin(self.rows, list(self.faults))

    def indices(self, rows: Ints) -> Ints:
        """Where rows of the file stand among its data rows, be those whole or not."""
        every = self.tags.rows if self.tags else self.rows
        every = every[np.append(True, every[1:] != every[:-1])[: len(every)]]  # tags may share one
        return np.searchsorted(np.union1d(every, list(self.faults)) if self.faults else every, rows)

    def bad_rows(self) -> list[BadRow]:
        rows = sorted(self.faults)
        indices = self.indices(np.array(rows, np.int64)).tolist()
        return [BadRow(i, row, self.faults[row]) for i, row in zip(indices, rows, strict=True)]


def stacked(tables: list[Table]) -> Table:
    """Tables of text one below the other, by their columns' names. Rows keep their numbers."""
    first = tables[0]
    if all(one.names == first.names for one in tables):
        names, parts = first.names, [one.columns for one in tables]
    else:
        names = list(dict.fromkeys(name for one in tables for name in one.names))
        named = [dict(zip(one.names, one.columns, strict=True)) for one in tables]
        blanks = [pa.chunked_array([pa.repeat("", len(one))]) for one in tables]
        parts = [[a.get(name, b) for name in names] for a, b in zip(named, blanks, strict=True)]
    chunks = ([c for one in each for c in one.chunks] for each in zip(*parts, strict=True))
    return replace(
        first,
        names=names,
        columns=[pa.chunked_array(one, pa.string()) for one in chunks],
        rows=np.concatenate([one.rows for one in tables]),
        faults={row: fault for one in tables for row, fault in one.faults.items()},
    )


def release_cells(rows: int) -> None:
    """Arrow keeps the memory that it has freed, which after a large table is a great deal."""
    if rows > MANY_ROWS:
        pa.default_memory_pool().release_unused()


def quote(text: str) -> str:
    """A user's text, short and with no control character, for a message."""
    return repr(text if len(text) <= QUOTED_LENGTH else text[:QUOTED_LENGTH] + "...")


def listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(str, items[:LISTED])) + more
