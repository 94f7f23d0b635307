"""Several files as one fleet, joined by id and time, unless their ids only happen to recur."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rulstream.arrays import Floats
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Column
from rulstream.names import key
from rulstream.tables.columns.header import Header
from rulstream.tables.columns.outcomes import Outcome
from rulstream.tables.grouping import by_time, changes, greatest, groups_of, least
from rulstream.tables.layout.proposal import AGES
from rulstream.tables.parsing.table import listed, quote
from rulstream.tables.questions import Question, option
from rulstream.tables.rows.records import ROW_FIELDS, Records
from rulstream.tables.rows.repeats import disagree
from rulstream.tables.rows.strays import LEAP


def notices_of(parts: Sequence[Records]) -> list[str]:
    """Each once. One that does not hold for every file starts with its file's name."""
    counts = Counter(notice for part in parts for notice in set(part.notices))
    named = (
        notice if counts[notice] == len(parts) else f"{listed(part.files)}: {notice}"
        for part in parts
        for notice in part.notices
    )
    return list(dict.fromkeys(named))


def with_shared_inputs(parts: Sequence[Records]) -> list[Records]:
    """Each part with the inputs that all have, in one order and with one list of words."""
    if len(parts) == 1:
        return list(parts)
    headers = [Header([one.name for one in part.inputs]) for part in parts]
    places = [[header.take([one.name]) for header in headers] for one in parts[0].inputs]
    shared = [[n for n in each if n is not None] for each in places if None not in each]
    inputs = [
        _common([part.inputs[n] for part, n in zip(parts, each, strict=True)], parts, each)
        for each in shared
    ]
    kept = {key(one.name) for one in inputs}
    rest = {key(o.name): o.name for part in parts for o in part.inputs if key(o.name) not in kept}
    left_out = [f"Left out as not in every file: {listed([*map(quote, rest.values())])}."]
    aligned = []
    for number, part in enumerate(parts):
        values = np.empty((len(part), len(inputs)), np.float32)
        for n, (one, each) in enumerate(zip(inputs, shared, strict=True)):
            values[:, n] = _recoded(part.values[:, each[number]], part.inputs[each[number]], one)
        notices = part.notices + left_out * bool(rest)
        for one, each in zip(inputs, shared, strict=True):
            if part.inputs[each[number]].levels and not one.levels:
                notices.append(f"Warning: column {quote(one.name)} has no numbers.")
        aligned.append(replace(part, inputs=inputs, values=values, notices=notices))
    return aligned


def _common(columns: list[Column], parts: Sequence[Records], places: list[int]) -> Column:
    """A column of numbers in any file is one in all: elsewhere its words are a sensor's status."""
    for one, part, place in zip(columns, parts, places, strict=True):
        if not one.levels and np.isfinite(part.values[:, place]).any():
            return columns[0].model_copy(update={"levels": []})
    levels = list(dict.fromkeys(word for one in columns for word in one.levels))
    return columns[0].model_copy(update={"levels": levels})


def _recoded(values: Floats, own: Column, common: Column) -> Floats:
    if not own.levels:
        return values
    codes = [common.code(word) if common.levels else np.nan for word in own.levels]
    return np.array([*codes, np.nan], np.float32)[np.nan_to_num(values, nan=-1).astype(np.int64)]


def fleets_in(parts: Sequence[Records]) -> list[Records]:
    """The parts, with those of one fleet joined."""
    fleets: list[list[Records]] = []
    for part in parts:
        for fleet in fleets:
            if all(_of_one_fleet(one, part) for one in fleet):
                fleet.append(part)
                break
        else:
            fleets.append([part])
    return [joined(fleet) for fleet in fleets]


def _of_one_fleet(first: Records, second: Records) -> bool:
    """Files of two fleets give other values for most times of the ids that they share."""
    if not _alike(first, second):
        return False
    is_export = AGES in first.extra or AGES in second.extra  # Its means differ from any sample.
    if is_export or not set(first.engine_ids) & set(second.engine_ids):
        return True
    both = _stacked([first, second])
    lives = both.lives() if all(both.numbered) else both.engines
    order = by_time(lives, both.times)
    earlier, later = order[:-1], order[1:]
    met = (lives[earlier] == lives[later]) & (both.times[earlier] == both.times[later])
    met &= both.file_numbers[earlier] != both.file_numbers[later]
    clashes = disagree(both.values[earlier[met]], both.values[later[met]]).sum()
    counts = [np.bincount(lives, both.file_numbers == n) for n in (0, 1)]
    return bool(2 * clashes <= np.minimum(*counts).sum())


def _alike(first: Records, second: Records) -> bool:
    def kind(part: Records) -> tuple[str, bool]:
        clock = "cycle" if part.clock.counts_cycles else key(part.clock.name or "")
        return ("dates", True) if part.clock.dated else (clock, part.numbered[0])

    return kind(first) == kind(second)


def joined(parts: Sequence[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        if not _alike(parts[0], part):
            raise InvalidInput(
                f"{parts[0].files[0]} and {part.files[0]} can't be joined, as they differ in "
                "their column of cycles or times, or in having a column `life`"
            )
    fleet = _stacked(parts)
    shared = sum(len(part.engine_ids) for part in parts) > len(fleet.engine_ids)
    if shared:
        fleet.notices.append(f"{listed(fleet.files)} were joined by id and time.")
    return fleet


def _stacked(parts: Sequence[Records]) -> Records:
    engine_ids = list(dict.fromkeys(one for part in parts for one in part.engine_ids))
    number = {engine_id: n for n, engine_id in enumerate(engine_ids)}
    renumbered = [
        replace(
            part,
            engines=np.array([number[one] for one in part.engine_ids], np.int64)[part.engines],
            file_numbers=np.full(len(part), n),
        )
        for n, part in enumerate(parts)
    ]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in renumbered]) for name in ROW_FIELDS
    }
    return replace(
        parts[0],
        **arrays,
        files=[part.files[0] for part in parts],
        engine_ids=engine_ids,
        numbered=[part.numbered[0] for part in parts],
        flag_name=next((part.flag_name for part in parts if part.flag_name), None),
        notices=notices_of(parts),
        bad=[
            bad._replace(detail=f"{part.files[0]}, {bad.detail}")
            for part in parts
            for bad in part.bad
        ],
        extra={
            name: np.concatenate([one.extra.get(name, np.full(len(one), np.nan)) for one in parts])
            for name in dict.fromkeys(name for part in parts for name in part.extra)
        },
        layout={name: one for part in reversed(parts) for name, one in part.layout.items()},
        events={
            one: [event for part in parts for event in part.events.get(one, [])]
            for one in {engine_id for part in parts for engine_id in part.events}
        },
    )


def check_file_names(parts: Sequence[Records]) -> None:
    """Files with no ids whose times follow one another may be periods of one engine."""
    spans = sorted(
        (one.times.min(), one.times.max(), one.engine_ids[0])
        for one in parts
        if one.id_name is None and len(one)
    )
    for (_, end, first), (start, _, second) in pairwise(spans):
        if start > end and first != second:
            shared = re.match(r"(.+?)([_ ]).*\n\1\2", f"{first}\n{second}")
            raise Question(
                f"{quote(second)} begins after {quote(first)} ends, and neither has ids",
                option("engine", f"{{engine}}{shared[2]}*" if shared else first)
                + " for one engine",
                option("engine", "{engine}") + " if each file is an engine",
            )


def check_files_meet(fleet: Records) -> None:
    """After a gap that is longer than the rest of its rows, an engine may be in another life."""
    if len(fleet.files) == 1 or any(fleet.numbered):
        return
    order = by_time(fleet.engines, fleet.times)
    engines, times = fleet.engines[order], fleet.times[order]
    gaps, parts = changes(engines, times), groups_of(engines, fleet.file_numbers[order])
    if not (gaps > 0).any():
        return
    spans = greatest(engines, times) - least(engines, times)
    is_long = (2 * gaps > spans) & (gaps > LEAP * np.median(gaps[gaps > 0]))
    ends_unsaid = (times == greatest(parts, times)) & (fleet.outcomes[order] == Outcome.UNSAID)
    if (apart := is_long & (times == least(parts, times)) & np.roll(ends_unsaid, 1)).any():
        before, after = order[apart.argmax() - 1], order[apart.argmax()]
        raise InvalidInput(
            f"{fleet.engine(after)} has no rows between {fleet.time(before)} and "
            f"{fleet.time(after)} ({fleet.place(after)}). Say whether that is one life or two, by "
            "numbering its lives in a column `life`"
        )
