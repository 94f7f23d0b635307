"""Every change that a head alone can't settle: load the engines, edit them, replay, and commit."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

import numpy as np

from rulstream.fleet.engines import Engines, back_off
from rulstream.fleet.history import EngineHistory, Overtaken
from rulstream.fleet.loading import load_histories
from rulstream.fleet.replay import latest_issued, note_readings, readings_of, replay, steps_of
from rulstream.fleet.retention import condense_old_samples, drop_oldest_pages
from rulstream.lives.events import in_force
from rulstream.lives.samples import fingerprints, joined
from rulstream.lives.scores import LiveScores, score_failed_life
from rulstream.stores.catalogue import COPY
from rulstream.stores.contract import Commit, Refiling
from rulstream.stores.pages import checksum_of
from rulstream.stores.records import encode_events

Result = TypeVar("Result")
Edit = Callable[[EngineHistory], Awaitable[Result]]


async def revise(
    engines: Engines, engine_ids: list[str], edit: Edit[Result], *, save: bool = True
) -> list[tuple[EngineHistory, Result]]:
    """Apply an edit to each engine, and again if another writer came between.

    The edit finds the engine as this model sees it, unless its head is not `readable`.
    """
    done: dict[str, tuple[EngineHistory, Result]] = {}
    waiting = list(dict.fromkeys(engine_ids))
    for attempt in count(1):
        edited, writes = {}, []
        for history in await load_histories(engines, waiting):
            try:
                await settle(history)
                edited[history.engine_id] = history, await edit(history)
                await settle(history)
                if save and history.changed:
                    writes.append((history, *await _prepare(history)))
            except Overtaken:
                edited.pop(history.engine_id, None)
            if len(waiting) > 1:
                await asyncio.sleep(0)
        lost = await _write(engines, writes)
        done |= {one: found for one, found in edited.items() if one not in lost}
        if not (waiting := [one for one in waiting if one not in done]):
            break
        await back_off(attempt)
    return [done[one] for one in engine_ids]


async def settle(history: EngineHistory) -> None:
    """Bring the head up to date with the edits so far, in memory."""
    head, engines = history.head, history.engines
    if not head.readable[0]:
        return
    if history.reopened is None and (head.current[0] or (head.blank[0] and history.is_empty)):
        note_readings(history.lives[-1], head.progress, history.advancer)
        return
    await history.reopen(history.last, np.inf)
    head.records["progress"] = await replay(history)
    engines.adopt(head, [0])
    head.records["closed_rows"] = sum(life.readings for life in history.lives[:-1])
    head.records["ended"] = history.end_cycle(history.last - 1) if history.last else 0
    last = head.progress["last"][0]
    events = in_force(history.events, len(history.lives), last["cycle"], last["time"])
    unreported = [end for end in history.ends()[-1:] if end.is_unreported]
    head.event_texts[0] = encode_events(unreported + events)
    head.doubt_unreported()
    if events:
        head.note_statuses(engines.scorer.statuses(head))


async def _prepare(history: EngineHistory) -> tuple[Commit, Refiling | None]:
    head, engines = history.head, history.engines
    await condense_old_samples(history)
    await settle(history)
    drop_oldest_pages(history)
    for name, total in zip(LiveScores._fields, await _live_scores(history), strict=True):
        head.records[name] = total
    statuses, window = engines.scorer.statuses(head), history.lives[-1].pages[-1]
    if history.is_answered:
        issued = engines.issue(head, statuses)
        window.contents.issued = joined(window.contents.issued, issued[~np.isnan(issued["at"])])
    page = window.contents.encode()
    window.checksum = checksum_of(page)
    refiling = await _refiling(history)
    head.records["entries"], head.records["size"] = 2, window.size
    rows = [history.catalogue.encode(), page]
    if refiling:
        refiling.records[COPY] = rows[0]
    engines.recent.take(head.engine_ids)
    return engines.commits(head, [rows], [history.held], statuses)[0], refiling


async def _live_scores(history: EngineHistory) -> np.ndarray:
    """Of the answers that this model issued in the lives that failed, but for what it learned."""
    engines, totals = history.engines, np.zeros(len(LiveScores._fields))
    for index, end in enumerate(history.ends()):
        life, key = history.lives[index], str(engines.issuer)
        if not end.failed or engines.issuer not in life.issuers:
            continue
        if key not in life.scores:
            readings, issued = await readings_of(history, index, None)
            readings = readings[: int(readings.cycles.searchsorted(life.last_cycle, "right"))]
            readings = readings[engines.learned.readings_of(readings.values) :]
            issued = latest_issued(history.advancer, issued)
            issued = issued[issued["issuer"] == engines.issuer]
            positions = readings.times if history.advancer.rules else readings.cycles
            steps, answered = (steps_of(history.advancer, at) for at in (positions, issued["at"]))
            _, rows, answers = np.intersect1d(steps, answered, return_indices=True)
            remaining = history.end_cycle(index) - readings.cycles[rows]
            estimates, cap = issued["estimate"][answers], engines.model.manifest.cap
            life.scores[key] = list(score_failed_life(remaining, estimates, cap))
        totals += life.scores[key]
    return totals


async def _refiling(history: EngineHistory) -> Refiling | None:
    """Give each new page but the window's a free number."""
    catalogue = history.catalogue
    pages = [page for life in history.lives for page in life.pages][:-1]
    new = [page for page in pages if not page.number]
    if not new and not history.must_refile and catalogue.numbers() == history.used:
        return None
    records = dict.fromkeys(catalogue.replaced, b"")
    free = (number for number in count(1) if number not in history.used)
    for page, number in zip(new, free, strict=False):
        records[number] = page.contents.encode()
        page.number, page.checksum = number, checksum_of(records[number])
        await asyncio.sleep(0)
    catalogue.replaced = sorted(history.used - catalogue.numbers())
    prints = b""
    if history.last and not history.advancer.rules and not history.lives[-1].origin:
        prints = fingerprints(await history.records_from(history.last - 1)).tobytes()
    return Refiling(records, max([history.records, *records]), prints)


async def _write(
    engines: Engines, writes: list[tuple[EngineHistory, Commit, Refiling | None]]
) -> set[str]:
    """Returns the engines whose compare-and-set was lost."""
    store, plain, others = engines.store, [], {}
    for history, commit, refiling in writes:
        if history.unreadable:
            await store.set_aside(history.engine_id, history.unreadable)
        if history.is_empty and not history.unreadable:
            others[commit.engine_id] = store.delete(commit.engine_id, commit.token)
        elif refiling:
            others[commit.engine_id] = store.refile(commit, refiling)
        else:
            plain.append(commit)
    won = dict(zip(others, await asyncio.gather(*others.values()), strict=True)) if others else {}
    if plain:
        ids = [commit.engine_id for commit in plain]
        won |= zip(ids, await engines.store_commits(plain), strict=True)
    return {one for one, applied in won.items() if not applied}
