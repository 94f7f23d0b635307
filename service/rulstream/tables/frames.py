"""Tables of pandas, Polars and Arrow. Neither pandas nor Polars is a dependency."""

import sys
from typing import Any

import pyarrow as pa

from rulstream.errors import InvalidInput


def is_frame(data: object) -> bool:
    return _is_pandas(data) or hasattr(data, "__arrow_c_stream__")


def as_arrow(frame: Any) -> pa.Table:
    if not _is_pandas(frame):
        try:
            return pa.table(frame)
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InvalidInput(f"this {type(frame).__name__} is no table: {error}") from error
    # An index of plain row numbers is no data, but one of ids or times is.
    if frame.index.dtype.kind == "M" and not frame.index.name:
        frame = frame.rename_axis("time")
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    return pa.Table.from_arrays([_cells(column) for _, column in frame.items()], names)


def like_frame(table: pa.Table, frame: object) -> Any:
    """`table` as the kind of table that `frame` is; as it is, if that is neither kind."""
    if _is_pandas(frame):
        return table.to_pandas()
    polars = sys.modules.get("polars")
    if polars and isinstance(frame, polars.DataFrame):
        return polars.from_arrow(table)
    return table


def _is_pandas(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def _cells(column: Any) -> pa.Array:
    """A column of mixed objects, such as numbers and "Bad Input", becomes text as in a file."""
    if column.dtype == object:
        column = column.astype("string")
    return pa.array(column, from_pandas=True)
