"""Recording, correcting and withdrawing an engine's events. An overhaul cuts a life in two."""

import secrets
import time
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from rulstream import schemas
from rulstream.errors import Conflict, InvalidInput, NotFound
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.reading_edits import TOO_MANY_LIVES
from rulstream.fleet.replay import readings_of
from rulstream.fleet.revision import settle
from rulstream.lives.events import ABOUT_A_SENSOR, TAKING_IN_HAND, Event, sensor_place
from rulstream.lives.placement import STRAGGLERS
from rulstream.lives.samples import joined, merge
from rulstream.model.bundle import STATUSES
from rulstream.readings import MAX_CLOSED_LIVES, timestamp
from rulstream.stores.catalogue import EARLIEST

MOST_EVENTS = 10_000
JUST_AFTER = 0.001  # seconds


def checked(history: EngineHistory, event: Event) -> Event:
    """With its sensor under the model's name."""
    sensors = history.advancer.manifest.sensors
    if history.advancer.rules and (event.cycle or event.life) and event.kind == "overhaul":
        raise InvalidInput("cycle: this model counts cycles from times, so give `time`")
    if event.life and event.life > len(history.lives):
        raise Conflict(f"life: engine {history.engine_id!r} is only in life {len(history.lives)}")
    if event.kind == "overhaul":
        return replace(event, failed=bool(event.failed))
    if event.sensor is None and event.kind not in ABOUT_A_SENSOR:
        return event
    if (place := sensor_place(sensors, event.sensor)) is None:
        names = ", ".join(sensor.name for sensor in sensors)
        raise InvalidInput(f"sensor: name one of the model's sensors: {names}")
    return replace(event, sensor=sensors[place].name)


async def record(history: EngineHistory, event: Event) -> tuple[Event, list[str]]:
    """The event as it is stored, now or before, and what its sender may not expect."""
    if stored := history.catalogue.event(event.id):
        return _retried(history, stored, event), []
    if history.head.blank[0] and event.cycle is None and event.time is None:
        raise NotFound(f"engine {history.engine_id!r} is unknown: it has no readings")
    if len(history.events) >= MOST_EVENTS and event.kind != "overhaul":
        raise Conflict(f"the engine has {MOST_EVENTS:,} events, the most that are kept")
    created = f"Engine {history.engine_id!r} was unknown, and now exists."
    notices = [created] if history.is_empty else []
    if event.kind == "overhaul":
        return await _record_overhaul(history, event, notices), notices
    if history.advancer.rules and (event.cycle or event.life):
        event = await _dated(history, event)
    event = _stamped(_anchored(history, event))
    history.events.append(event)
    await _reopen_at(history, event)
    if event.kind in TAKING_IN_HAND:
        history.head.records["in_hand_at"] = len(STATUSES)
    return event, notices


def _stamped(event: Event) -> Event:
    recorded_at = event.recorded_at or time.time()
    return replace(event, id=event.id or secrets.token_hex(6), recorded_at=recorded_at)


def _retried(history: EngineHistory, stored: Event, event: Event) -> Event:
    if stored.kind != event.kind:
        raise Conflict(f"id: {stored.id!r} is already the id of a {stored.kind} event")
    if stored.kind == "overhaul" and stored.failed != event.failed:
        raise Conflict(
            f"failed: life {life_of(history, stored)} is already closed, with failed="
            f"{str(stored.failed).lower()}. To change that, correct its event {stored.id!r}."
        )
    return stored


async def _dated(history: EngineHistory, event: Event) -> Event:
    """A timed engine's cycles move with its overhauls, so the event takes that reading's time."""
    if event.time is None and event.cycle:
        rows, _ = await readings_of(history, event.life - 1 if event.life else history.last, None)
        if (row := int(rows.cycles.searchsorted(event.cycle))) == len(rows):
            raise InvalidInput(f"cycle: the life has not reached {event.cycle}, so give `time`")
        event = replace(event, time=float(rows.times[row]))
    return replace(event, cycle=None, life=None)


def _anchored(history: EngineHistory, event: Event) -> Event:
    """A cycle gets its life, and an event with neither cycle nor time those of the last reading."""
    life = history.lives[-1]
    if event.cycle is not None:
        return replace(event, life=event.life or _life_of_cycle(history, event.cycle) + 1)
    if event.time is not None:
        if event.kind in ABOUT_A_SENSOR:
            _require_times(history, history.life_at(event.time))
        return event
    if not history.advancer.rules:
        return replace(
            event, cycle=life.last_cycle or 1, time=life.last_time, life=len(history.lives)
        )
    if life.last_time is not None or not history.last:
        return replace(event, time=life.last_time or _heard(history))
    return replace(event, time=(history.ends()[-1].time or 0) + JUST_AFTER)


def _heard(history: EngineHistory) -> float:
    heard = float(history.head.times[0])
    if np.isnan(heard):
        raise NotFound(f"engine {history.engine_id!r} has no samples yet, so give `time`")
    return heard


def _require_times(history: EngineHistory, index: int) -> None:
    life = history.lives[index]
    if not history.advancer.rules and life.readings and life.first_time is None:
        raise InvalidInput("time: this life's readings have no times, so give `cycle`")


def _life_of_cycle(history: EngineHistory, cycle: int) -> int:
    """The latest life that can hold a cycle."""
    index = history.last
    while index and cycle <= history.end_cycle(index - 1):
        if history.lives[index].readings and not history.lives[index].origin:
            break  # the counter had restarted before this life
        index -= 1
    return index


def life_of(history: EngineHistory, event: Event) -> int:
    if event.kind == "overhaul":
        return [life.end for life in history.lives].index(event.id) + 1
    return event.life or history.life_at(event.time or 0) + 1


async def _reopen_at(history: EngineHistory, event: Event) -> None:
    history.must_refile = True
    if event.kind not in ABOUT_A_SENSOR:
        await history.reopen(history.last, np.inf)
    else:
        position = event.time if history.advancer.rules else event.cycle
        await history.reopen(life_of(history, event) - 1, position or EARLIEST)


async def _record_overhaul(history: EngineHistory, event: Event, notices: list[str]) -> Event:
    if same := _same_overhaul(history, event):
        if not same.is_unreported:
            return _retried(history, same, event)
        report = _stamped(replace(event, id=event.id or same.id, life=None))
        await _rewrite(history, same, report)
        return report
    await _refuse_if_ambiguous(history, event)
    if history.last >= MAX_CLOSED_LIVES:
        raise Conflict(TOO_MANY_LIVES)
    if event.cycle is None and event.time is None:
        if history.advancer.rules:
            event = replace(event, time=_heard(history))
        elif not (event := replace(event, cycle=history.lives[-1].last_cycle)).cycle:
            raise NotFound(f"engine {history.engine_id!r} has no readings yet, so give `cycle`")
    index = _life_to_end(history, event)
    if history.lives[index].end:
        notices.append(f"This splits the closed life {index + 1}, and later lives move up by one.")
    event = _stamped(replace(event, life=None))
    await _split(history, index, event)
    return event


def _same_overhaul(history: EngineHistory, event: Event) -> Event | None:
    """The overhaul that this one repeats, or that the readings had already shown."""
    ends, life = history.ends(), history.lives[-1]
    if event.life:
        return ends[event.life - 1] if event.life <= len(ends) else None
    for index, end in enumerate(ends if event.time is not None else ()):
        before, after = history.lives[index].last_time, history.lives[index + 1].first_time
        is_between = (before or np.inf) <= (event.time or 0) < (after or -np.inf)
        if end.time == event.time or (end.is_unreported and is_between):
            return end
    if not ends or (event.time is not None and event.cycle is None):
        return None
    cycle = event.cycle or history.end_cycle(history.last - 1)
    has_restarted = life.readings and not life.origin
    is_led_up_to = has_restarted and life.last_cycle <= cycle < 2 * life.last_cycle
    if event.cycle is None:
        is_report = ends[-1].is_unreported and life.last_cycle <= cycle and not is_led_up_to
        return ends[-1] if is_report or not life.readings else None
    if is_led_up_to:
        return None
    for index, end in reversed(list(enumerate(ends))):
        if end.is_unreported and cycle >= history.end_cycle(index) > life.last_cycle:
            return end
        if cycle in (end.cycle, history.end_cycle(index)):
            dates_differ = None not in (end.time, event.time) and end.time != event.time
            differs = event.id or (end.failed != event.failed and not end.is_unreported)
            return None if dates_differ or (has_restarted and differs) else end
    return None


async def _refuse_if_ambiguous(history: EngineHistory, event: Event) -> None:
    """If the open life shares no cycle with the last, its readings may be that life's, come late.
    Then nothing tells an overhaul at the same cycle from a retry, until the life gets there."""
    if not history.last or event.id or event.life or event.time is not None:
        return
    is_at_the_same_cycle = event.cycle == history.end_cycle(history.last - 1)
    if not is_at_the_same_cycle or history.lives[-1].last_cycle + STRAGGLERS >= (event.cycle or 0):
        return
    closed, own = [await history.records_from(n) for n in (history.last - 1, history.last)]
    if not np.isin(own["at"], closed["at"]).any():
        raise Conflict(
            f"life {history.last} already ended at cycle {event.cycle}, so this may be a retry. "
            f"If it ends life {history.last + 1}, give its `time` or an `id`."
        )


def _life_to_end(history: EngineHistory, event: Event) -> int:
    if event.cycle is None:
        index = history.life_at(event.time or 0)
        _require_times(history, index)
        return index
    index = event.life - 1 if event.life else _life_of_cycle(history, event.cycle)
    life = history.lives[index]
    if (
        life.readings
        and not life.end
        and event.cycle - life.last_cycle > history.advancer.manifest.max_age
    ):
        raise Conflict(
            f"cycle: {event.cycle} is far past the open life, which is at cycle {life.last_cycle}"
        )
    return index


async def _split(history: EngineHistory, index: int, event: Event) -> None:
    life, later = history.lives[index], history.new_life()
    position = event.time if history.advancer.rules else event.cycle
    contents = await history.reopen(index, position or EARLIEST)
    records, issued = contents.records, contents.issued
    after = records["at"] > position if position else records["time"] > event.time
    count = int(after.argmax()) if after.any() else len(records)
    if life.has_past and len(life.pages) == 1 and not count:
        raise Conflict(f"the overhaul is older than the readings that are kept of life {index + 1}")
    if (
        not history.advancer.rules
        and count < len(records)
        and records["at"][count] > life.last_cycle
    ):
        count = len(records)  # a reading that is set aside does not begin the next life
    start = records["at"][count] if count < len(records) else np.inf
    moved, is_later = later.pages[0].contents, issued["at"] >= start
    contents.records, moved.records = records[:count], records[count:]
    contents.issued, moved.issued = issued[~is_later], issued[is_later]
    if life.fixed_until >= start:
        later.fixed_until = life.fixed_until
    life.end, later.end = event.id, life.end
    history.lives.insert(index + 1, later)
    ended = position or (records["at"][count - 1] if count else 0)
    for n, other in enumerate(history.events):
        if other.life and (other.life, other.cycle or 0) > (index + 1, ended):
            history.events[n] = replace(other, life=other.life + 1)
    history.events.append(event)
    history.must_refile = True


async def _rewrite(history: EngineHistory, old: Event, new: Event) -> None:
    """Put another overhaul in the place of one."""
    index = life_of(history, old) - 1
    await history.reopen(index, np.inf)
    history.events[history.events.index(old)] = new
    history.lives[index].end, history.must_refile = new.id, True


def find(history: EngineHistory, event_id: str) -> Event:
    if event := history.catalogue.event(event_id):
        return event
    raise NotFound(f"engine {history.engine_id!r} has no event {event_id!r}")


async def correct_overhaul(history: EngineHistory, event_id: str, failed: bool) -> Event:
    event = find(history, event_id)
    if event.kind != "overhaul":
        raise InvalidInput(f"failed: only an overhaul has it, and this event is a {event.kind}")
    await _rewrite(history, event, corrected := replace(event, failed=failed))
    return corrected


def overhaul_of(history: EngineHistory, life: int) -> Event:
    ends = history.ends()
    if not 0 < life <= len(ends):
        raise NotFound(f"no overhaul of engine {history.engine_id!r} has ended a life {life}")
    if ends[life - 1].id in history.catalogue.renumbered:
        raise Conflict(
            f"an overhaul has been withdrawn, so life {life} is not the one that had this number. "
            f"To withdraw the overhaul that ends it now, delete its event {ends[life - 1].id!r}."
        )
    return ends[life - 1]


async def withdraw(history: EngineHistory, event: Event) -> schemas.Event:
    was = shown(history, event)
    if event.kind == "overhaul":
        await _join(history, life_of(history, event) - 1)
    else:
        await _reopen_at(history, event)
    history.events.remove(event)
    return was


async def withdraw_unfounded(history: EngineHistory) -> None:
    """An overhaul that only the readings showed goes, once they no longer show it."""
    await settle(history)
    while history.last and (end := history.ends()[-1]).is_unreported:
        cycles = (await history.records_from(history.last))["at"]
        if len(cycles) and cycles[0] <= history.lives[-2].last_cycle:
            return
        await withdraw(history, end)


async def _join(history: EngineHistory, index: int) -> None:
    earlier, later = history.lives[index : index + 2]
    if later.has_past:
        raise Conflict(f"the start of life {index + 2} is no longer kept, so its overhaul stands")
    contents = await history.reopen(index, np.inf)
    moved = later.pages[0].contents
    if len(moved.records) and len(contents.records):
        first = moved.records["at"][0]
        if not history.advancer.rules and first <= earlier.last_cycle:
            raise Conflict(
                "the counter restarted after this overhaul, so the two lives have the same "
                "cycles: withdraw the later life's readings first"
            )
        contents = await history.reopen(index, first)  # one that was set aside may lie beyond it
    records = joined(contents.records, moved.records)
    contents.records = records[merge(records, replace=True).kept]
    contents.issued = joined(contents.issued, moved.issued)
    earlier.end, earlier.fixed_until = later.end, max(earlier.fixed_until, later.fixed_until)
    del history.lives[index + 1]
    history.catalogue.renumbered = sorted(
        {*history.catalogue.renumbered, *(life.end for life in history.lives[index:] if life.end)}
    )
    for n, other in enumerate(history.events):
        if other.life and other.life > index + 1:
            history.events[n] = replace(other, life=other.life - 1)
    history.must_refile = True


def shown(history: EngineHistory, event: Event, life: int = 0) -> schemas.Event:
    def text(seconds: float | None) -> str | None:
        return None if seconds is None else timestamp(seconds)

    life, cycle = life or life_of(history, event), event.cycle
    if event.kind == "overhaul" and cycle is None:
        cycle = history.end_cycle(life - 1) or None
    return {
        "id": event.id,
        "kind": event.kind,
        "life": life,
        "cycle": cycle,
        "time": text(event.time),
        "failed": event.failed,
        "sensor": event.sensor,
        "until": text(event.until),
        "note": event.note,
        "by": event.by,
        "recorded_at": text(event.recorded_at and int(event.recorded_at)),
    }


def by_life(history: EngineHistory) -> list[list[Event]]:
    """Each life's events, oldest first, and last its overhaul."""
    found, ends = [list[Event]() for _ in history.lives], history.end_times()
    for event in history.events:
        if event.kind != "overhaul":
            index = event.life - 1 if event.life else bisect_left(ends, event.time or 0)
            found[index].append(event)
    for events in found:
        field = "cycle" if all(event.cycle is not None for event in events) else "time"
        events.sort(key=lambda one: getattr(one, field) or 0)
    for events, end in zip(found, history.ends(), strict=False):
        events.append(end)
    return found
