"""Several files as one fleet, joined by id and time, unless their ids only happen to recur."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rulstream.arrays import Floats
from rulstream.errors import InvalidInput
from rulstream.lives.events import Event
from rulstream.model.bundle import Column
from rulstream.names import key
from rulstream.tables.columns.header import Header
from rulstream.tables.columns.outcomes import Ending
from rulstream.tables.grouping import by_time, changes, greatest, groups_of, least
from rulstream.tables.layout.proposal import AGES
from rulstream.tables.parsing.table import listed, quote
from rulstream.tables.questions import Question, option
from rulstream.tables.rows.records import ROW_FIELDS, Records
from rulstream.tables.rows.repeats import disagree
from rulstream.tables.rows.strays import LEAP


def _notices(parts: Sequence[Records]) -> list[str]:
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


def fleets_in(parts: Sequence[Records]) -> list[int]:
    """A number that the parts of one fleet share."""
    fleets: list[list[Records]] = []
    numbers = []
    for part in parts:
        fitting = (n for n, one in enumerate(fleets) if all(_of_one_fleet(p, part) for p in one))
        numbers.append(next(fitting, len(fleets)))
        if numbers[-1] == len(fleets):
            fleets.append([])
        fleets[numbers[-1]].append(part)
    return numbers


def _of_one_fleet(first: Records, second: Records) -> bool:
    """Files of two fleets give other values for most times of the ids that they share."""
    is_export = AGES in first.extra or AGES in second.extra  # Its means differ from any sample.
    if is_export or not set(first.engine_ids) & set(second.engine_ids):
        return True
    if first.numbered != second.numbered and not first.clock.dated:
        return False
    both = joined([first, second])
    lives = both.lives() if all(both.numbered) else both.engines
    order = by_time(lives, both.times)
    earlier, later = order[:-1], order[1:]
    met = (lives[earlier] == lives[later]) & (both.times[earlier] == both.times[later])
    met &= both.file_numbers[earlier] != both.file_numbers[later]
    clashes = disagree(both.values[earlier[met]], both.values[later[met]]).sum()
    counts = [np.bincount(lives, both.file_numbers == n) for n in (0, 1)]
    return bool(2 * clashes <= np.minimum(*counts).sum())


def joined(parts: Sequence[Records], fleets: Sequence[int] = ()) -> Records:
    """With a number for each part's fleet, equal ids in two fleets are two engines."""
    if len(parts) == 1:
        return parts[0]

    def kind(part: Records) -> object:
        clock = "cycle" if part.clock.counts_cycles else key(part.clock.name or "")
        return part.clock.dated or (clock, bool(fleets) or part.numbered[0])

    if odd := [part for part in parts if kind(part) != kind(parts[0])]:
        raise InvalidInput(
            f"{parts[0].files[0]} and {odd[0].files[0]} can't be joined, as they differ in "
            "their column of cycles or times, or in having a column `life`"
        )
    number: dict[tuple[int, str], int] = {}
    events: dict[int, list[Event]] = defaultdict(list)
    renumbered = []
    for n, part in enumerate(parts):
        own = [
            number.setdefault((fleets[n] if fleets else 0, one), len(number))
            for one in part.engine_ids
        ]
        engines = np.array(own, np.int64)[part.engines]
        renumbered.append(replace(part, engines=engines, file_numbers=np.full(len(part), n)))
        for engine, found in part.events.items():
            events[own[engine]] += found
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in renumbered]) for name in ROW_FIELDS
    }
    files, notices = [part.files[0] for part in parts], _notices(parts)
    if sum(len(part.engine_ids) for part in parts) > len(number):
        notices.append(f"{listed(files)} were joined by id and time.")
    if len({engine_id for _, engine_id in number}) < len(number):
        notices.append("Some ids recur in files of different fleets, and are different engines.")
    return replace(
        parts[0],
        **arrays,
        files=files,
        engine_ids=[engine_id for _, engine_id in number],
        numbered=[part.numbered[0] for part in parts],
        flags=[part.flag_name for part in parts],
        notices=notices,
        bad=[b._replace(detail=f"{one.files[0]}, {b.detail}") for one in parts for b in one.bad],
        extra={
            name: np.concatenate([one.extra.get(name, np.full(len(one), np.nan)) for one in parts])
            for name in dict.fromkeys(name for part in parts for name in part.extra)
        },
        layout={name: one for part in reversed(parts) for name, one in part.layout.items()},
        events=dict(events),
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
    ends_unsaid = (times == greatest(parts, times)) & (fleet.outcomes[order] == Ending.UNSAID)
    if (apart := is_long & (times == least(parts, times)) & np.roll(ends_unsaid, 1)).any():
        before, after = order[apart.argmax() - 1], order[apart.argmax()]
        raise InvalidInput(
            f"{fleet.engine(after)} has no rows between {fleet.time(before)} and "
            f"{fleet.time(after)} ({fleet.place(after)}). Say whether that is one life or two, by "
            "numbering its lives in a column `life`"
        )
