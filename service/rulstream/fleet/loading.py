"""An engine as the store holds it, in any format. Nothing that can't be read is thrown away."""

import time
from collections.abc import Sequence

import numpy as np

from rulstream.fleet.engines import Engines
from rulstream.fleet.heads import FOREIGN
from rulstream.fleet.history import EngineHistory
from rulstream.lives.events import Event
from rulstream.lives.samples import joined, merge
from rulstream.readings import Readings
from rulstream.stores import earlier_formats
from rulstream.stores.catalogue import COPY, Catalogue, decode_catalogue
from rulstream.stores.contract import StoredEngine
from rulstream.stores.pages import (
    CATALOGUE_TAG,
    PAGE_TAG,
    checksum_of,
    decode_entries,
    decode_page,
    is_entry,
)
from rulstream.stores.records import FORMAT


async def load_histories(engines: Engines, engine_ids: list[str]) -> list[EngineHistory]:
    stored = await engines.store.load_engines(engine_ids)
    heads = engines.decode(engine_ids, [engine.head for engine in stored])
    histories = []
    for n, engine in enumerate(stored):
        head = heads.take([n]) if len(stored) > 1 else heads
        histories.append(
            history := EngineHistory(engines, head, len(engine.rows), engine.closed_lives)
        )
        if any(engine) and head.readable[0]:
            await _read(history, engine)
        if head.blank[0]:
            head.updated_at[0] = time.time()
    return histories


async def _read(history: EngineHistory, stored: StoredEngine) -> None:
    head, rows = history.head, stored.rows
    found, is_whole = head.records["format"][0], len(rows) == head.records["entries"][0]
    # If Redis replayed half of a commit, a whole new window follows the old one.
    start = max((n for n, row in enumerate(rows) if row.startswith(CATALOGUE_TAG)), default=None)
    catalogue = None if start is None else decode_catalogue(rows[start])
    if start is not None and catalogue:
        rows = rows[start + 1 :]
    elif start is not None or not is_whole or not found:
        (copy,) = await history.engines.store.load_closed_lives([(history.engine_id, COPY)])
        catalogue = decode_catalogue(copy) if found in (0, FORMAT) else None
    if not catalogue and found != FORMAT and not any(map(is_entry, rows)):
        await _read_earlier(history, stored)
        return
    history.catalogue = catalogue or history.catalogue
    history.used = history.catalogue.numbers()
    page, contents = history.lives[-1].pages[-1], decode_page(rows[0]) if rows else None
    page.contents = contents or history.nothing()
    if catalogue and (not contents or checksum_of(rows[0]) != page.checksum):
        page.model, is_whole = 0, False
    unreadable = _read_entries(history, rows[bool(contents) :])
    if unreadable or not is_whole or found != FORMAT:
        if head.current[0] and head.readings[0] and not history.advancer.rules:
            await _restore_last_reading(history)
        head.current[0] = False
        history.note_damage(unreadable)


async def _restore_last_reading(history: EngineHistory) -> None:
    last = history.head.last
    record, _ = history.advancer.records(Readings([""], last.cycles, last.values, last.times))
    contents = await history.reopen(history.last, last.cycles[0])
    records = joined(contents.records, record)
    contents.records = records[merge(records).kept]


def _read_entries(history: EngineHistory, rows: Sequence[bytes]) -> list[bytes]:
    """Add them to the window's page. Returns what can't be read."""
    pages = history.lives[-1].pages
    page = pages[-1]
    if entries := [row for row in rows if is_entry(row)]:
        records, issued = decode_entries(entries)
        records = joined(page.contents.records, records)
        page.contents.records = records[merge(records).kept]
        page.contents.issued = joined(page.contents.issued, issued)
    page.size = page.contents.records.nbytes
    if len(pages) > 1:
        page.first = float(page.contents.records["at"][0]) if page.size else np.inf
    return [row for row in rows if not is_entry(row)] if len(entries) < len(rows) else []


async def _read_earlier(history: EngineHistory, stored: StoredEngine) -> None:
    engines, head = history.engines, history.head
    width, timed = engines.format.earlier_width, bool(history.advancer.rules)
    was = earlier_formats.read_head(stored.head, width) if stored.head and head.known[0] else None
    rows = [*stored.rows, was.open_step] if was and was.open_step else stored.rows
    life, unreadable = earlier_formats.read_life(rows, width, timed, was.issuer if was else 0)
    count = len(life.pages[0].contents.records)
    if unreadable and not count and not (was and was.issuer == engines.issuer):
        head.records["format"] = FOREIGN  # nothing says that these rows were ever this equipment's
        return
    if was and not timed and not life.has_past and was.readings > count > 0 and not unreadable:
        earlier_formats.note_past(life, was.readings - count, 0)  # format 1 kept nothing of these
    if unreadable or not was:
        history.note_damage(unreadable)

    numbers = range(1, max(stored.closed_lives + 1, was.life if was else 1))
    named = [(history.engine_id, number) for number in numbers]
    records = await engines.store.load_closed_lives(named) if named else []
    history.catalogue, history.used = Catalogue([life]), set(numbers)
    # A head's model is known to have made the estimates of the failures that it scored.
    scored = was.scored_lives if was else 0
    for number, record in reversed(list(zip(numbers, records, strict=True))):
        if record and record.startswith(PAGE_TAG):
            continue  # left by half of a commit
        issuer = was.issuer if was and scored > 0 else 0
        closed = earlier_formats.read_closed(record, number, width, timed, issuer)
        if not closed:
            history.note_damage([record] if record else [])
            if timed:
                continue  # without its time, the overhaul has no place
            closed = history.new_life(), Event("overhaul", f"overhaul-{number}", failed=False)
            closed[0].end = closed[1].id
        scored -= bool(closed[1].failed)
        history.lives.insert(0, closed[0])
        history.events.insert(0, closed[1])
    history.must_refile = True
    await history.reopen(0)
