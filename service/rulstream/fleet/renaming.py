"""A machine under a new name keeps its history, and gains what was already sent under that name."""

import hashlib
from dataclasses import replace
from itertools import count

import numpy as np

from rulstream.errors import Conflict, NotFound
from rulstream.fleet import event_edits
from rulstream.fleet.engines import Engines, back_off
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.reading_edits import add_records
from rulstream.fleet.revision import revise, settle
from rulstream.lives.events import Event
from rulstream.lives.samples import joined


async def rename(engines: Engines, engine_id: str, to: str) -> None:
    """The old name goes last, so a renaming that was cut short can be sent again."""
    if to == engine_id:
        raise Conflict("to: that is the engine's name already")
    note_id = "renamed-" + hashlib.sha256(f"{engine_id}/{to}".encode()).hexdigest()[:12]

    async def take_over(target: EngineHistory) -> bytes:
        ((source, _),) = await revise(engines, [engine_id], _load_whole, save=False)
        if source.is_empty:
            raise NotFound(f"engine {engine_id!r} is unknown: it has no readings")
        await _load_whole(target)
        if not target.catalogue.event(note_id):
            source.catalogue, target.catalogue = target.catalogue, source.catalogue
            target.catalogue.replaced = source.catalogue.replaced
            if target.head.blank[0]:
                for name in ("updated_at", "in_hand_at"):
                    target.head.records[name] = source.head.records[name]
            await target.reopen(0)
            await settle(target)
        await _absorb(target, source)
        await event_edits.record(target, Event("note", note_id, note=f"Renamed from {engine_id}"))
        return source.head.tokens[0]

    for attempt in count(1):
        ((_, token),) = await revise(engines, [to], take_over)
        if await engines.store.delete(engine_id, token):
            return
        await back_off(attempt)


async def _load_whole(history: EngineHistory) -> None:
    if not history.head.readable[0]:
        raise history.head.refusal(0)
    await history.load([page for life in history.lives for page in life.pages])


async def _absorb(history: EngineHistory, other: EngineHistory) -> None:
    """Add the other's lives and events, as if they had been sent now."""
    for life in other.lives:
        if life.end and history.catalogue.event(life.end):
            continue  # it came in an earlier try
        records = joined(*(page.contents.records for page in life.pages))
        if life.fixed_until == history.lives[-1].fixed_until:
            records = records[records["at"] > life.fixed_until]
        if len(records):
            verdicts = await add_records(history, records, np.arange(len(records)), None, False)
            for error in verdicts.rejected.values():
                raise Conflict(f"the readings under the two names don't fit together: {error}")
            issued = joined(*(page.contents.issued for page in life.pages))
            contents = await history.reopen(history.last, records["at"][0])
            contents.issued = joined(contents.issued, issued)
            await settle(history)
        if end := other.catalogue.event(life.end):
            await event_edits.record(history, end)
            await settle(history)
    later = len(history.lives) - len(other.lives)
    for event in other.events:
        if event.kind != "overhaul":
            same_id = history.catalogue.event(event.id)
            if same_id and same_id.recorded_at != event.recorded_at:
                raise Conflict(f"both names have an event {event.id!r}: withdraw one of them first")
            await event_edits.record(
                history, replace(event, life=event.life and event.life + later)
            )
