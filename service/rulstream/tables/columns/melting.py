"""A dated table with a column for each tag, as Grafana joins them, as one with a row for each."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from rulstream.names import key, name_words
from rulstream.tables.columns.header import ENGINE_NAMES, Header, is_index
from rulstream.tables.columns.times import TIME_WORDS, holds_dates, is_dated
from rulstream.tables.hints import Hints, Limits
from rulstream.tables.layout.keys import EQUIPMENT, likely_clocks
from rulstream.tables.layout.tag_names import NUMBERED, SEPARATORS, find_pattern, parted
from rulstream.tables.parsing.table import Table, quote
from rulstream.tables.questions import Question, option


def melted(
    table: Table, hints: Hints, known: Header, kept: str | None, limits: Limits
) -> Table | None:
    """None for any other table. `known` and `kept` are a model's columns and pattern."""
    own_times = _own_times(table)
    tags = list(own_times) or _tag_columns(table, hints, known, kept)
    if not tags:
        return None
    keys = table.only([n for n in range(table.width) if n not in {*tags, *own_times.values()}])
    # An engine that was not sampled at some time has no reading then.
    numbers = map(table.numbers, tags)
    filled = np.column_stack([np.isfinite(one.values) | one.unreadable for one in numbers])
    limits.check_shape(int(filled.sum()), keys.width + 2)
    rows, places = np.nonzero(filled)

    def gathered(columns: list[int]) -> pa.Array:
        texts = [part for n in columns for part in table.cells(n).cast(pa.string()).chunks]
        return pa.concat_arrays(texts).take(places * len(table) + rows)

    names, columns = keys.names, [keys.encoded(n).take(rows) for n in range(keys.width)]
    if own_times:
        names.append(table.names[own_times[tags[0]]])
        columns.append(gathered(list(own_times.values())))
    labels = pa.array([table.names[n] or table.names[own_times[n]] for n in tags])
    columns += [labels.dictionary_encode().take(places), gathered(tags)]
    chunked = [pa.chunked_array([one]) for one in columns]
    return replace(table, names=[*names, "tag", "value"], columns=chunked, rows=table.rows[rows])


def _own_times(table: Table) -> dict[int, int]:
    """For each column of values, its column of times, if those stand between them in turns."""
    counts = Counter(table.names)
    named = [
        n
        for n, name in enumerate(table.names)
        if counts[name] > 1 or is_index(name) or TIME_WORDS & set(name_words(name))
    ]
    dates = [n for n in named if len(named) > 1 and holds_dates(table, n)]
    if len(dates) < 2 or 1 in np.diff(dates):
        return {}
    ids = Header(table.names).find(ENGINE_NAMES)
    if dates[-1] == table.width - 1 and dates[0]:  # Each time follows its value.
        own = {n - 1: n for n in dates if n - 1 not in ids}
        fits = set(np.diff(dates)) == {2}
    else:
        others = (n for n in range(dates[0], table.width) if n not in dates and n not in ids)
        own = {n: dates[int(np.searchsorted(dates, n)) - 1] for n in others}
        are_alike = len({tuple(name_words(table.names[n])) for n in dates}) == 1
        fits = are_alike or len(set(Counter(own.values()).values())) == 1
    return own if fits and len(set(own.values())) == len(dates) else {}


def _tag_columns(table: Table, hints: Hints, known: Header, kept: str | None) -> list[int]:
    header = Header(table.names)
    named = header.find(ENGINE_NAMES) or any(EQUIPMENT.fullmatch(key(one)) for one in table.names)
    has_ids = hints.id or hints.engine or named
    if not hints.tag_pattern and (has_ids or any(map(known.has, table.names))):
        return []
    dates = {n for one in likely_clocks(table, header) if is_dated(table, one) for n in one}
    header.taken.update(dates, header.find(hints.ignore))
    free = [n for n in header.free() if not is_index(table.names[n])]
    names = [table.names[n] for n in free]
    pattern = hints.tag_pattern or find_pattern(names, known, kept)
    parts = parted(names, pattern, known) if pattern and dates else {}
    tags = [n for n in free if table.names[n] in parts]
    if not pattern or hints.tag_pattern or known.names:
        return tags if hints.tag_pattern or any(known.has(one) for _, one in parts.values()) else []
    # With no model to know the sensors, these may as well be the parts of one machine.
    engines = {engine for engine, _ in parts.values()}
    if len(engines) < 2 or not all(NUMBERED.match(one) and not one.isdecimal() for one in engines):
        return []
    if tags == free and set(pattern) & set(SEPARATORS + '"'):
        return tags
    raise Question(
        f"columns such as {table.label(tags[0])} may be of {len(engines):,} engines, such as "
        f"{quote(min(engines))}, or of the parts of one",
        option("tag_pattern", pattern),
        option("engine", "{engine}"),
    )
