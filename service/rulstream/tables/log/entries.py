"""One maintenance log's entries: for which engine and when, if the work was done at all."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.lives.grid import step_numbers
from rulstream.model.timing import Timing
from rulstream.names import key, name_words, plain
from rulstream.tables.columns.header import CYCLE_NAMES, ENGINE_NAMES, Header
from rulstream.tables.columns.times import holds_dates, read_times
from rulstream.tables.escaping import unescape
from rulstream.tables.hints import Hints
from rulstream.tables.layout.keys import with_partner
from rulstream.tables.layout.tag_names import ID_LIKE
from rulstream.tables.log.kinds import NO, YES
from rulstream.tables.parsing.dates import DAY
from rulstream.tables.parsing.table import Table, listed, quote
from rulstream.tables.questions import Question, option

COMPONENT_NAMES = ("component", "comp", "part", "subsystem", "assembly")
UNKNOWN, BLANK = -1, -2
# With the codes of Maximo and SAP.
_DONE = re.compile(r"closed?|comp(leted?)?|done|finished|resolved|teco|clsd|cnf|noco")
_CALLED_OFF = re.compile(r"can|cancell?ed|rejected|deleted|void|dlfl|ncmp|not")
_OPEN = re.compile(
    r"open|new|draft|requested|planned|scheduled|waiting|pending|progress|hold|approved|"
    r"inprg|w?appr|wsch|wmatl|crtd|rel|osno"
)
_A_STATE = re.compile(rf"{_DONE.pattern}|{_CALLED_OFF.pattern}|open|in progress")
_A_KIND = re.compile(r"fail\w*|breakdown|corrective|prevent\w*")
_FINISH = re.compile(r"finish|complet|closed?|done|resolved|end(e|date|time)?$")
_INTENDED = re.compile(r"sched|targ|plan|basic|due|next|forecast|required|cancel")


def _holding(table: Table, column: int, pattern: re.Pattern[str]) -> Flags:
    cells, codes = table.distinct(column)
    return np.array([any(map(pattern.fullmatch, name_words(one))) for one in cells])[codes]


def _core(name: str) -> str:
    """The part of a name that is like an id, as P-05 is in `Site1.P-05` or `Pump P-05`."""
    return plain([name.split(".")[-1], *ID_LIKE.findall(name.split(".")[-1])][-1])


def _unique(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Without the spellings that would fit two."""
    found = list(pairs)
    counts = Counter(spelling for spelling, _ in found)
    return {spelling: n for spelling, n in found if counts[spelling] == 1}


def engines_of(table: Table, header: Header, hints: Hints, engine_ids: Sequence[str]) -> Ints:
    """Places in `engine_ids`, `UNKNOWN` or `BLANK`, by the column that names most of them."""
    number = {engine_id: n for n, engine_id in enumerate(engine_ids)} | {"": BLANK}
    if hints.log_id in number and not header.has(hints.log_id):
        return np.full(len(table), number[hints.log_id])
    # A log may spell P-05 as p5, and either side may have more around it, as Site1.P-05 has.
    whole = _unique((plain(one), n) for one, n in number.items())
    by_core = _unique((_core(one), n) for one, n in number.items())

    def places(column: int) -> Ints:
        cells, codes = table.distinct(column)
        cores = _unique((_core(cell), n) for n, cell in enumerate(cells))
        found = np.full(len(cells), UNKNOWN)
        for n, cell in enumerate(cells):
            by_its_core = whole.get(_core(cell), UNKNOWN) if _core(cell) in cores else UNKNOWN
            loosely = whole.get(plain(cell), by_core.get(plain(cell), by_its_core))
            found[n] = number.get(unescape(cell), loosely)
        return found[codes]

    def shapes(ids: Sequence[str]) -> set[str]:
        return {re.sub(r"\d+", "0", _core(one)) for one in ids}

    if hints.log_id:
        column = header.take_given(hints.log_id, "--log-id", table)
    else:
        named = header.find(name for name in ENGINE_NAMES if name != "id")
        # Any column of small numbers matches engines 1, 2 and 3, so those go by the name.
        free = named if named and shapes(engine_ids) == {"0"} else [*named, *header.free()]
        alike = [n for n in free if shapes(table.texts(n)) & shapes(engine_ids)]
        if not alike and not any((places(n) >= 0).any() for n in free):
            raise Question(
                f"no column holds ids like the readings' {listed([*map(quote, engine_ids)])}",
                *([option("log_id", engine_ids[0])] if len(engine_ids) == 1 and not named else []),
                option("engine", "ID") + " for readings that have no ids",
                option("log_id", table.names[named[0]] if named else "COLUMN"),
            )
        column = max([*alike, *free], key=lambda one: int((places(one) >= 0).sum()))
    header.taken.add(column)
    engines, cells = places(column), table.texts(column)
    if unknown := dict.fromkeys(quote(cells[n]) for n in np.flatnonzero(engines == UNKNOWN)):
        table.notices.append(f"There are no readings of engine {listed(list(unknown))}.")
    if hints.log_blank_id == "above":
        return engines[np.maximum.accumulate(np.arange(len(table)) * (engines != BLANK))]
    return engines


def chosen_rows(table: Table, header: Header, hints: Hints, components: Sequence[str]) -> Flags:
    """By `--log-where` and `--component`. `components` are a model's, for a log that has any."""
    chosen = np.ones(len(table), bool)
    for name, values in hints.log_where.items():
        cells = table.texts(header.take_given(name, "--log-where", table))
        wanted = {one.strip().casefold() for one in values.split(",")}
        chosen &= [cell.casefold() in wanted for cell in cells]
    column = header.take(COMPONENT_NAMES)
    if column is None:
        if hints.component:
            raise InvalidInput("--component: the log has no column `component`")
        return chosen
    cells, codes = table.distinct(column)
    parts = [{part.strip().casefold() for part in re.split(r"[,;+&/]", one)} for one in cells]
    found = sorted(set().union(*parts) - {""})
    wanted = {part.strip().casefold() for part in hints.component or components}
    if not wanted and len(found) < 2:
        return chosen
    if not wanted or (hints.component and not wanted <= set(found)):
        raise Question(
            f"its components are {listed([*map(quote, found)])}, and each wears on its own",
            option("component", [*found, "NAME"][0]) + ", repeated for entries that renew it too",
        )
    if blank := int(np.array([one == {""} for one in parts])[codes].sum()):
        table.notices.append(f"Warning: {blank:,} entries name no component, and were left out.")
    chosen &= np.array([bool(one & wanted) for one in parts])[codes]
    return chosen


def done_rows(table: Table, header: Header, wanted: Flags) -> Flags:
    """Those of the `wanted` entries whose work was done, if any column tells."""
    for column in header.free():
        name, cells = table.names[column], np.array(table.texts(column), object)
        words, said = name_words(name), {cell.casefold() for cell in cells}
        done, off, later = (_holding(table, column, one) for one in (_DONE, _CALLED_OFF, _OPEN))
        is_state = {"status", "state", "stat"} & set(words) or any(map(_A_STATE.fullmatch, said))
        is_ticked = np.array([cell.casefold() not in NO for cell in cells])
        if words and words[0].startswith("cancel"):
            done, off = ~is_ticked, is_ticked
        elif _DONE.fullmatch(key(name)) and said <= YES | NO:
            done, off = is_ticked, ~is_ticked
        elif (
            not is_state
            or holds_dates(table, column)
            or (_holding(table, column, _A_KIND).any() and not done.any())
        ):
            continue
        header.taken.add(column)
        if unclear := sorted(set(cells[wanted & ~(done | off | later)].tolist())):
            likely = ",".join(sorted(set(cells[done & ~off].tolist())) or unclear[:1])
            raise Question(
                f"column {quote(name)} has {listed([*map(quote, unclear)])}. List all that mean "
                "that the work was done",
                option("log_where", f"{name}={likely}"),
            )
        if (undone := wanted & (off | ~done)).any():
            table.notices.append(f"{undone.sum():,} entries are not done, by column {quote(name)}.")
        wanted = wanted & ~undone
    return wanted


def times_of(table: Table, header: Header, hints: Hints, dated: bool) -> tuple[Doubles, Doubles]:
    """Each entry's earliest and latest time. NaN if it has none, and then a fault may be noted."""
    found = header.find([*filter(None, [hints.cycle]), *CYCLE_NAMES])[:1]
    finishes = [n for n in header.free() if _FINISH.search(key(table.names[n]))]
    # An empty one may mean that no work is finished, or only that nobody fills it in.
    empty = [n for n in finishes if not any(table.texts(n))]
    if dated:
        found = [n for n in header.free() if n in empty or holds_dates(table, n)]
    real = [n for n in found if not _INTENDED.search(key(table.names[n]))]
    best = [n for n in real if n in finishes and n not in empty] or real
    if hints.log_date:
        best = [header.take_given(hints.log_date, "--log-date", table)]
    elif len(best) != 1:
        what = "dates" if dated else "cycles, which the readings have in place of dates"
        raise Question(
            f"it is unclear whether column {table.labels(found)} tells when work was finished"
            if found
            else f"it has no column of {what}",
            *(option("log_date", one) for one in [*map(table.name, best or found)] or ["COLUMN"]),
        )
    clock = with_partner(table, header, best[0])[:2][-1]
    header.taken.update(clock)
    table.notices.append(f"A life ends at column {table.label(best[0])}.")
    rows, faults = np.arange(len(table)), set(table.faults)
    if not any(cells := table.texts(best[0])):
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    if dated and not holds_dates(table, best[0]) and not hints.date_format:
        raise InvalidInput(f"column {table.label(best[0])} holds no dates; see --date-format")
    times = read_times(table, clock, rows, hints, dated)[0]
    wall = read_times(table, clock, rows, replace(hints, timezone="UTC"), dated)[0]
    if best[0] in finishes or len(found) > 1:  # Work that is not finished has no date yet.
        for row in set(table.rows[[not re.search("[1-9]", one) for one in cells]]) - faults:
            table.faults.pop(row, None)
    # A spreadsheet writes a bare date with the time 00:00.
    is_day = (
        (wall % DAY == 0) & dated & np.array([not re.search(r":.*[Z+-]", one) for one in cells])
    )
    days = Timing(step_seconds=DAY, timezone=hints.timezone or "UTC")
    starts, at = times[is_day], times.copy()
    # Where the clocks change, a day has 23 or 25 hours.
    lasts = starts[:, None] + np.array([23, 24, 25]) * 3600 - 1
    same = step_numbers(days, lasts.ravel()).reshape(-1, 3) == step_numbers(days, starts)[:, None]
    at[is_day] = np.where(same, lasts, starts[:, None]).max(axis=1)
    return times, at
