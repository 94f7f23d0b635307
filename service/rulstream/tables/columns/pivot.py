"""A table with one row for each tag and time, as one with a column for each sensor."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulstream.arrays import Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.tables.columns.quality import good_rows
from rulstream.tables.grouping import count_rows, groups_of
from rulstream.tables.hints import Hints, Limits
from rulstream.tables.layout.tags import TagLayout
from rulstream.tables.parsing.table import Table, TagCells, listed, quote, release_cells

ID_FROM_TAGS = "engine_id"


def widened(table: Table, layout: TagLayout, hints: Hints, limits: Limits) -> Table:
    """The table is used up, so that its memory is free for the new one."""
    good = good_rows(table, layout.qualities, hints)
    written, tags = table.distinct(layout.tag)
    written = [cell.strip() for cell in written]
    if misfits := [quote(name) for name in written if name and name not in layout.parts]:
        table.notices.append(f"Warning: left out as naming no engine: tag {listed(misfits)}.")
    parts = [layout.parts.get(name, ("", "")) for name in written]
    number = {name: n for n, name in enumerate(sorted({one for _, one in parts if one}))}
    limits.check_shape(0, len(number))
    keys = table.only(layout.keys)
    if any(engine for engine, _ in parts):
        tag, (engine, sensor) = max(layout.parts.items())
        ids = pa.array([one or engine for one, _ in parts]).dictionary_encode().take(tags)
        keys.names, keys.columns = (
            [ID_FROM_TAGS, *keys.names],
            [pa.chunked_array([ids]), *keys.columns],
        )
        table.notices.append(f"Tag {quote(tag)} is {quote(sensor)} of engine {quote(engine)}.")
    cells = table.cells(layout.values[0]).combine_chunks()
    for column in layout.values[1:]:
        cells, other = cells.cast(pa.string()), table.cells(column).cast(pa.string())
        is_empty = pc.is_in(cells, pa.array(["", "NULL", "null", None]))
        cells = pc.if_else(is_empty, other.combine_chunks(), cells)
    places = np.array([number.get(sensor, -1) for _, sensor in parts], np.int32)[tags]
    del tags
    table.columns.clear()  # From here on, each column is let go as soon as it is encoded.
    for column in range(keys.width):
        release_cells(len(keys))
        keys.columns[column] = pa.chunked_array([keys.encoded(column)])
    release_cells(len(keys))
    return _pivoted(keys, cells, list(number), places, good, limits)


def _pivoted(
    keys: Table,
    cells: pa.Array,
    names: list[str],
    sensors: NDArray[np.int32],
    good: Flags,
    limits: Limits,
) -> Table:
    if not keys.width:
        raise InvalidInput("it has tags and values, but no column of times")
    encoded = [keys.encoded(column) for column in range(keys.width)]
    rows, opens = _by_moment(encoded, sensors, np.flatnonzero(keys.sound() & (sensors >= 0)))
    # The new rows stand in the order of the file, each where its first tag does.
    firsts = np.minimum.reduceat(rows, np.flatnonzero(opens)) if len(rows) else rows
    is_first = np.zeros(len(keys), bool)
    is_first[firsts] = True
    places = (is_first.cumsum(dtype=np.int32) - 1)[firsts][opens.cumsum(dtype=np.int32) - 1]
    limits.check_shape(len(firsts), keys.width + 2 * len(names))

    columns = [pa.chunked_array([one.filter(is_first)]) for one in encoded]
    for sensor in range(len(names)):
        sources, own = np.full(len(firsts), -1, np.int32), (sensors[rows] == sensor) & good[rows]
        sources[places[own]] = rows[own]
        columns.append(pa.chunked_array([pa.array(sources, mask=sources < 0)]))
    tags = TagCells(keys.width, cells, keys.rows)
    return replace(
        keys, names=keys.names + names, columns=columns, rows=keys.rows[is_first], tags=tags
    )


def _by_moment(
    keys: list[pa.DictionaryArray], sensors: NDArray[np.int32], rows: Ints
) -> tuple[Ints, Flags]:
    """These rows in runs that share their keys and have no tag twice, and which opens each run."""
    moments = np.zeros(len(rows), np.int64)
    for one in keys:
        if moments.max(initial=0) >= 2**31:  # Renumbered, so that the next key fits beside them.
            moments = groups_of(moments)
        moments *= len(one.dictionary)
        moments += one.indices.to_numpy()[rows]
    order = np.lexsort((sensors[rows], moments))
    rows, opens = rows[order], np.diff(moments[order], prepend=-1) != 0
    again = ~opens & (np.diff(sensors[rows], prepend=-1) == 0)
    if not again.any():
        return rows, opens
    # A tag's second value for one time joins the other tags' second values.
    runs = groups_of(opens.cumsum(), count_rows((~again).cumsum()))
    order = np.argsort(runs, kind="stable")
    return rows[order], np.diff(runs[order], prepend=-1) != 0
