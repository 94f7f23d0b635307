"""Parquet or an Arrow table, as the table that a CSV file of the same data would give."""

import uuid

import numpy as np
import pyarrow as pa

from rulstream.errors import InvalidInput
from rulstream.tables.hints import Limits
from rulstream.tables.parsing.table import Table


def read_parquet(content: bytes, limits: Limits) -> Table:
    from pyarrow import parquet  # A service's worker never needs it.

    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        stated = file.metadata
        limits.check_shape(stated.num_rows, stated.num_columns)
        groups = map(stated.row_group, range(stated.num_row_groups))
        limits.check_size(sum(group.total_byte_size for group in groups))
        found = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InvalidInput(f"it is not readable Parquet: {error}") from error
    return typed_table(found, limits)


def typed_table(found: pa.Table, limits: Limits) -> Table:
    limits.check_shape(found.num_rows, found.num_columns)
    if not found.num_rows:
        raise InvalidInput("it has no rows of data")
    names = ["" if name.startswith("__index_level_") else name for name in found.column_names]
    return Table(names, list(map(_cells, found.columns)), np.arange(1, found.num_rows + 1))


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers stay numbers, and all else becomes text. No type makes the file unreadable."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if column.type in (pa.uuid(), pa.binary(16)):
        # A UUID may be the engine's id, so it keeps its value.
        cells = column.cast(pa.binary(16)).to_pylist()
        return pa.chunked_array(
            [[str(uuid.UUID(bytes=one)) if one else "" for one in cells]], "utf8"
        )
    if pa.types.is_timestamp(column.type):  # Nanoseconds would take the slow way to read dates.
        column = column.cast(pa.timestamp("us", column.type.tz and "UTC"), safe=False)
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        return pa.chunked_array([pa.repeat("(not text)", len(column))])
