"""Readings and samples into an engine's lives, wherever they belong, and out of them again."""

import math
import secrets
import time
from dataclasses import dataclass, field

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.errors import Conflict, InvalidInput, NotFound, RulstreamError
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.replay import checkpointed, latest_issued
from rulstream.lives.events import Event
from rulstream.lives.placement import CountedLife, CountedReading, Placer
from rulstream.lives.samples import Records, fingerprints, joined, merge
from rulstream.readings import MAX_CLOSED_LIVES, timestamp
from rulstream.stores.catalogue import EARLIEST, Page
from rulstream.stores.pages import NO_ISSUED

# An engine with no more readings than this is placed in with all of its lives at hand.
FEW_READINGS = 1024
TOO_OLD = "is older than the samples that are kept as they came, so its step can't be changed"
CLASH = "is already stored with other values. To correct it, send it with ?replace=true."
TOO_MANY_LIVES = (
    f"the engine has {MAX_CLOSED_LIVES} closed lives, the most that are kept: export them, then "
    "delete the engine"
)


@dataclass(slots=True)
class Unaccepted:
    """What became of some rows. The rest were accepted."""

    duplicates: set[int] = field(default_factory=set)
    rejected: dict[int, RulstreamError] = field(default_factory=dict)
    warning: str = ""


async def add_records(
    history: EngineHistory, records: Records, rows: Ints, named: Ints | None, replace: bool
) -> Unaccepted:
    """`rows` has the row that each record came in, and `named` any life that each one names."""
    _turn_page(history, records["at"].min())
    if history.advancer.rules:
        return await _add_samples(history, records, rows, replace)
    return await _add_counted(history, records, rows, 0 * rows if named is None else named, replace)


def _turn_page(history: EngineHistory, position: float) -> None:
    """Where new records follow a window that is well filled, the head is their checkpoint."""
    life, progress = history.lives[-1], history.head.progress
    window = life.pages[-1].contents
    is_filled = window.records.nbytes > history.engines.page_size * 0.6
    if not is_filled or history.reopened is not None or not np.isnan(progress["ahead"][0]):
        return
    if position > (last := float(window.records["at"][-1])):
        window.issued = latest_issued(history.advancer, window.issued)
        life.issuers = sorted({*life.issuers, *window.issued["issuer"].tolist()})
        contents = checkpointed(history.advancer, progress, window.records[:0], NO_ISSUED)
        readings = int(progress["last"]["count"][0])
        life.pages.append(Page(last, readings, 0, history.engines.format.key, _contents=contents))


async def _add_samples(
    history: EngineHistory, samples: Records, rows: Ints, replace: bool
) -> Unaccepted:
    """A row is a duplicate if all of its values are, and is rejected whole if one clashes."""
    unaccepted, indices = Unaccepted(), np.searchsorted(history.end_times(), samples["at"])

    def refuse(refused: Flags, cause: str) -> None:
        for row, at in zip(rows[refused].tolist(), samples["at"][refused].tolist(), strict=True):
            unaccepted.rejected[row] = Conflict(f"a sample at {timestamp(at)} {cause}")
        indices[refused] = -1

    for index in sorted(set(indices.tolist())):
        if (fixed := history.lives[index].fixed_until) > EARLIEST:
            refuse((indices == index) & (samples["at"] <= fixed), TOO_OLD)
        while len(own := samples[indices == index]):
            own_rows, first = rows[indices == index], own["at"].min()
            held = await history.records_from(index, first)
            start, end = held["at"].searchsorted([first, np.nextafter(own["at"].max(), np.inf)])
            merged = merge(both := joined(held[start:end], own), replace=replace)
            clashing = own_rows[merged.clashes[-len(own) :]]
            if len(clashing) and not replace:
                refuse(np.isin(rows, clashing), CLASH)
                continue
            fresh = set(own_rows[~merged.repeats[-len(own) :]].tolist())
            unaccepted.duplicates |= set(own_rows.tolist()) - fresh
            if fresh:
                await _put(history, index, first, joined(both[merged.kept], held[end:]))
            break
    return unaccepted


async def _put(history: EngineHistory, index: int, position: float, records: Records) -> None:
    """Make these a life's records from a position on."""
    contents = await history.reopen(index, position)
    before = contents.records[: contents.records["at"].searchsorted(position)]
    contents.records = joined(before, records)


async def _add_counted(
    history: EngineHistory, records: Records, rows: Ints, named: Ints, replace: bool
) -> Unaccepted:
    first = _first_life_at_hand(history, records, named)
    since = EARLIEST if history.last else records["at"].min()
    held = [await history.records_from(n, since) for n in range(first, len(history.lives))]
    pool = joined(*held, records)
    fields = pool["at"].astype(np.int64), pool["time"], fingerprints(pool), np.arange(len(pool))
    readings = list(map(CountedReading, *(field.tolist() for field in fields)))
    cuts = np.cumsum([0, *map(len, held)]).tolist()
    before = [readings[cuts[n] : cuts[n + 1]] for n in range(len(held))]
    lives = [_counted(history, first + n, own) for n, own in enumerate(before)]

    placer, unaccepted = Placer(lives, first + 1, replace), Unaccepted()
    sent = list(zip(readings[cuts[-1] :], rows.tolist(), named.tolist(), strict=True))
    if not np.isnan(records["time"]).any():
        sent.sort(key=lambda one: one[0].time)
    for reading, row, life in sent:
        try:
            if not placer.place(reading, life):
                unaccepted.duplicates.add(row)
        except Conflict as error:
            unaccepted.rejected[row] = error
    if first + len(placer.lives) > MAX_CLOSED_LIVES + 1:
        return Unaccepted(rejected=dict.fromkeys(rows.tolist(), Conflict(TOO_MANY_LIVES)))
    if not named.any() and np.isnan(pool["time"]).all() and (order := placer.regroup()):
        await history.reopen(0)
        for life, end in zip(history.lives, [history.lives[n].end for n in order], strict=False):
            life.end = end
    await _refill(history, first, pool, before, placer.lives)
    unaccepted.warning = placer.warning
    return unaccepted


def _first_life_at_hand(history: EngineHistory, records: Records, named: Ints) -> int:
    """The last two lives are enough, unless a reading may lie before them."""
    closed = history.lives[history.last - 1]
    reaches_back = (
        records["at"].min() <= closed.origin
        or (records["time"] < (closed.first_time or np.inf)).any()
        or ((named > 0) & (named < history.last)).any()
    )
    is_small = history.head.rows[0] <= FEW_READINGS or not closed.readings
    return 0 if reaches_back or is_small else max(0, history.last - 1)


def _counted(history: EngineHistory, index: int, readings: list[CountedReading]) -> CountedLife:
    life = history.lives[index]
    counted = CountedLife(
        origin=life.origin, fixed_until=max(life.fixed_until, 0), far=history.advancer.far
    )
    if end := history.catalogue.event(life.end):
        counted.end_cycle = end.cycle or 0
        counted.end_time = math.nan if end.time is None else end.time
    dated = [reading for reading in readings if not math.isnan(reading.time)]
    for reading in sorted({*readings[:1], *readings[-2:], *dated[:1], *dated[-1:]}):
        counted.add(reading)
    counted.readings = {reading.cycle: reading for reading in readings}
    return counted


async def _refill(
    history: EngineHistory,
    first: int,
    pool: Records,
    before: list[list[CountedReading]],
    lives: list[CountedLife],
) -> None:
    """Give each life the readings that placement has left it, each with its answers."""
    while len(history.lives) < first + len(lives):
        await history.reopen(history.last, np.inf)
        history.lives[-1].end = secrets.token_hex(6)
        history.events.append(Event("overhaul", history.lives[-1].end, recorded_at=time.time()))
        history.lives.append(history.new_life())
        history.must_refile = True
        before.append([])
    moving: list[tuple[CountedReading, Records]] = []
    for n, life in enumerate(lives):
        if changed := set(before[n]) ^ set(life.readings.values()):
            position = min(changed).cycle
            kept = [one.row for one in sorted(life.readings.values()) if one.cycle >= position]
            await _put(history, first + n, position, pool[kept])
            contents = history.lives[first + n].pages[-1].contents
            for gone in (one for one in changed if one.cycle not in life.readings):
                own = contents.issued["at"] == gone.cycle
                moving.append((gone, contents.issued[own]))
                contents.issued = contents.issued[~own]
    for reading, issued in moving:
        n = next(n for n, life in enumerate(lives) if life.holds(reading))
        contents = await history.reopen(first + n, reading.cycle)
        contents.issued = joined(contents.issued, issued)


async def withdraw_reading(
    history: EngineHistory, cycle: int | None, time: float | None, named: int | None
) -> bool:
    """Of a timed engine, the samples of that time alone. Says if it began the open life."""
    is_timed = history.advancer.rules is not None
    if is_timed and time is None:
        raise InvalidInput("this model counts cycles from times, so name the sample's time")
    may_be_here = True
    indices = [history.life_at(time)] if time is not None else range(history.last, -1, -1)
    for index in (index for index in indices if named in (None, index + 1)):
        life = history.lives[index]
        records = await history.records_from(
            index, cycle or (time if is_timed and time else EARLIEST)
        )
        found = records["at" if is_timed or cycle else "time"] == (cycle or time)
        # Where the counter restarted, a cycle is the later life's, unless it was set aside.
        if found.any() and (may_be_here or (cycle or 0) > history.end_cycle(index)):
            position = records["at"][found][0]
            if position <= life.fixed_until:
                raise Conflict("only the mean of that step is kept, so it can't be changed")
            is_first = len(life.pages) == 1 or position < life.pages[1].first
            await _put(history, index, position, records[(records["at"] >= position) & ~found])
            return bool(is_first and found[0] and index == history.last)
        may_be_here &= bool(
            life.origin or (index and history.lives[index - 1].origin and not life.readings)
        )
    raise NotFound(f"engine {history.engine_id!r} has no such reading")
