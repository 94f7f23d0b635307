"""A maintenance log as overhauls: which engine, when, and whether it had failed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulstream.arrays import Doubles, Ints
from rulstream.errors import InvalidInput
from rulstream.lives.grid import step_numbers
from rulstream.lives.timeline import Overhauls
from rulstream.model.timing import Timing
from rulstream.names import key, name_words, plain
from rulstream.tables.columns.header import CYCLE_NAMES, DATE_NAMES, ENGINE_NAMES, Header
from rulstream.tables.columns.keys import with_partner
from rulstream.tables.columns.times import holds_dates, read_times
from rulstream.tables.escaping import unescape
from rulstream.tables.hints import EVENT_KINDS, Hints
from rulstream.tables.parsing.dates import DAY
from rulstream.tables.parsing.formats import Source, blaming, read_table, source_name
from rulstream.tables.parsing.table import Table, listed, quote

FAILED, PLANNED, IGNORED = EVENT_KINDS
COMPONENT_NAMES = ("component", "comp", "part", "subsystem", "assembly")
KIND_NAMES = (
    *("failed", "failure", "type", "kind", "event", "eventtype", "worktype", "ordertype"),
    *("maintenancetype", "category", "reason", "action", "outcome", "description"),
)
_WORDS = {
    FAILED: re.compile(
        r"fail(ed|ures?)?|breakdown|broken?|corrective|cm|unplanned|unscheduled|emergency|"
        r"reactive|fault|seized"
    ),
    PLANNED: re.compile(r"planned|prevent(at)?ive|pm|scheduled|predictive|pdm|routine|proactive"),
}
# Such work renews nothing, even where it was planned, and a negation turns a word around.
_DOUBTFUL = re.compile(r"inspect\w*|check\w*|lubric\w*|clean\w*|calibrat\w*|test\w*|no|not|non")
_ANSWERS = dict.fromkeys(("1", "true", "yes", "y"), FAILED)
_ANSWERS |= dict.fromkeys(("0", "false", "no", "n"), PLANNED)


@dataclass(frozen=True)
class Log:
    overhauls: Overhauls
    """Their engines are places in the readings' ids. A bare day ends a life at its last second."""
    earliest: Doubles
    """When each may have happened at the earliest."""
    notices: list[str]


def read_log(path: Source, hints: Hints, engine_ids: Sequence[str], dated: bool) -> Log:
    """The entries for these engines. Any bad row stops the reading, as it may hide an overhaul."""
    table = read_table(path, Hints(encoding=hints.encoding))
    with blaming(path):
        if not table.names:
            raise InvalidInput("a log needs a header, such as engine_id,date,type")
        header = Header(table.names)
        table = _of_components(table, header, hints.component)
        engines = _engines(table, header, engine_ids)
        earliest, at = _times(table, header, hints, dated)
        kinds = _kinds(table, header, hints)
        if table.faults:
            raise InvalidInput(table.bad_rows()[0].detail)
    kept = (engines >= 0) & (kinds != IGNORED)
    failed = kinds[kept] == FAILED
    table.notices.append(
        f"{failed.sum():,} failures and {(~failed).sum():,} planned overhauls were read."
    )
    notices = [f"{source_name(path)}: {notice}" for notice in table.notices]
    return Log(Overhauls(engines[kept], at[kept], failed), earliest[kept], notices)


def _of_components(table: Table, header: Header, wanted: Sequence[str]) -> Table:
    column = header.take(COMPONENT_NAMES)
    if column is None:
        if wanted:
            raise InvalidInput("--component: the log has no column `component`")
        return table
    cells, codes = table.distinct(column)
    parts = [{part.strip().casefold() for part in re.split(r"[,;+&/]", one)} for one in cells]
    found = sorted(set().union(*parts) - {""})
    chosen = {part.strip().casefold() for part in wanted}
    if not chosen and len(found) < 2:
        return table
    if not chosen or not chosen <= set(found):
        raise InvalidInput(
            f"its components are {listed([*map(quote, found)])}. Each wears on its own, so name "
            "one with --component; repeat that for entries that renew it too"
        )
    others = np.array([not one & chosen for one in parts])[codes]
    if blank := int(np.array([one == {""} for one in parts])[codes].sum()):
        table.notices.append(f"Warning: {blank:,} entries name no component, and were left out.")
    return table.without(others)


def _engines(table: Table, header: Header, engine_ids: Sequence[str]) -> Ints:
    """From the column that names the most of these engines. An unknown one is -1."""
    number = {engine_id: n for n, engine_id in enumerate(engine_ids)}
    # A log may spell P-05 as p5, or leave out the site that a tag begins with.
    spellings = [(plain(cut), n) for one, n in number.items() for cut in {one, one.split(".")[-1]}]
    counts = Counter(spelling for spelling, _ in spellings)
    loosely = {spelling: n for spelling, n in spellings if counts[spelling] == 1}

    def places(column: int) -> Ints:
        cells, codes = table.distinct(column)
        found = [number.get(unescape(cell), loosely.get(plain(cell), -1)) for cell in cells]
        return np.array(found, np.int64)[codes]

    named = header.find(name for name in ENGINE_NAMES if name != "id")
    free = [n for n in range(table.width) if n not in header.taken]
    column = named[0] if named else max(free, key=lambda one: int((places(one) >= 0).sum()))
    header.taken.add(column)
    engines = places(column)
    unknown = [
        quote(one) for one in dict.fromkeys(np.array(table.texts(column))[engines < 0].tolist())
    ]
    if (engines < 0).all():
        examples = listed([*map(quote, engine_ids)])
        table.notices.append(f"Warning: no entry is for an engine of the readings: {examples}.")
    elif unknown:
        table.notices.append(f"There are no readings of engine {listed(unknown)}.")
    return engines


def _times(table: Table, header: Header, hints: Hints, dated: bool) -> tuple[Doubles, Doubles]:
    """Each entry's earliest and latest time."""
    free = [n for n in range(table.width) if n not in header.taken]
    if dated:
        found = [n for n in dict.fromkeys(header.find(DATE_NAMES) + free) if holds_dates(table, n)]
    else:
        found = header.find([*filter(None, [hints.cycle]), *CYCLE_NAMES])
    if not found:
        wanted = "dates" if dated else "cycles, which the readings have in place of dates"
        raise InvalidInput(f"it has no column of {wanted}")
    if len(found) > 1:
        table.notices.append(
            f"A life ends at column {table.label(found[0])}, the first of its kind."
        )
    clock = with_partner(table, header, found[0])[:2][-1]
    header.taken.update(clock)
    rows = np.arange(len(table))
    times = read_times(table, clock, rows, hints, dated).values
    if not dated:
        return times, times
    # A spreadsheet writes a bare date with the time 00:00.
    wall = read_times(table, clock, rows, replace(hints, timezone=None), dated)
    is_day = (wall.values % DAY == 0) & wall.local
    days = Timing(step_seconds=DAY, timezone=hints.timezone or "UTC")
    starts, at = times[is_day], times.copy()
    # Where the clocks change, a day has 23 or 25 hours.
    lasts = starts[:, None] + np.array([23, 24, 25]) * 3600 - 1
    same = step_numbers(days, lasts.ravel()).reshape(-1, 3) == step_numbers(days, starts)[:, None]
    at[is_day] = np.where(same, lasts, starts[:, None]).max(axis=1)
    return times, at


def _kinds(table: Table, header: Header, hints: Hints) -> np.ndarray:
    given = {word.strip().casefold(): kind for word, kind in hints.event.items()}

    def read(column: int) -> tuple[list[str], list[str | None]]:
        cells = [cell.casefold() for cell in table.texts(column)]
        is_flag = key(table.names[column]).removeprefix("is") in ("failed", "failure", "breakdown")
        kinds = {one: given.get(one) or _kind(one, is_flag) for one in set(cells)}
        return cells, [kinds[cell] for cell in cells]

    named = header.find(KIND_NAMES)
    columns = {
        n: read(n) for n in dict.fromkeys(named + list(range(table.width))) if n not in header.taken
    }
    understood = {n: sum(map(bool, kinds)) for n, (_, kinds) in columns.items()}
    column = max(understood, key=understood.__getitem__, default=None)
    if column is None or not (understood[column] or named):
        if "" not in given:
            raise InvalidInput(
                "no column says which entries were failures. Add a column `type` of `failure` and "
                f"`planned`, or if all are failures, give --event ={FAILED}"
            )
        return np.full(len(table), given[""])
    cells, kinds = columns[column]
    if unknown := list(dict.fromkeys(c for c, kind in zip(cells, kinds, strict=True) if not kind)):
        raise InvalidInput(
            f"column {table.label(column)} has {listed([*map(quote, unknown)])}. Say what each "
            f"means, as in --event {quote(f'{unknown[0]}={PLANNED}')}: {FAILED}, {PLANNED}, or "
            f"{IGNORED} for work that renews nothing"
        )
    return np.array(kinds)


def _kind(cell: str, is_flag: bool) -> str | None:
    if is_flag and cell in _ANSWERS:
        return _ANSWERS[cell]
    words = name_words(cell)
    kinds = [kind for kind, pattern in _WORDS.items() if any(map(pattern.fullmatch, words))]
    if words == ["overhaul"]:
        return PLANNED
    return kinds[0] if len(kinds) == 1 and not any(map(_DOUBTFUL.fullmatch, words)) else None
