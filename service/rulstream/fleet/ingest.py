"""The path of every reading: load its head, advance it, compare-and-set, and retry if that is lost.

Readings that simply come next are appended to their windows. All others need a `revision`.
"""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.errors import InvalidInput, RulstreamError
from rulstream.fleet.engines import PAGE_READINGS, Engines, back_off, window_groups
from rulstream.fleet.heads import Heads
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.predictions import describe
from rulstream.fleet.reading_edits import Unaccepted, add_records
from rulstream.fleet.revision import revise
from rulstream.lives.clock import wrong_times
from rulstream.lives.placement import STRAGGLERS, reach
from rulstream.lives.samples import Records, fingerprints
from rulstream.readings import Readings, cuts_between
from rulstream.schemas import Prediction
from rulstream.stores.pages import encode_entries

# A large request is taken in slices of about this size, which stay in the caches of both the worker
# and the store. Single readings are answered between them.
SLICE_READINGS, SLICE_ENGINES = 4096, 512
SLICES_AT_ONCE = 2  # one is scored while the other is with the store
# More readings than this would hold up the event loop.
READINGS_ON_THE_LOOP = 1024


@dataclass(slots=True)
class Outcome:
    accepted: int = 0
    duplicates: int = 0
    rejected: dict[int, RulstreamError] = field(default_factory=dict)
    predictions: dict[str, Prediction] = field(default_factory=dict)


@dataclass(slots=True)
class Batch:
    """Some engines' heads, and each one's readings in order, end to end."""

    heads: Heads
    readings: Readings
    rows: Ints
    """Each reading's place in the request."""
    lengths: Ints

    def only(self, wanted: Flags) -> "Batch":
        own = np.flatnonzero(wanted.repeat(self.lengths))
        heads, readings = self.heads.only(wanted), self.readings.take(own)
        return Batch(heads, readings, self.rows[own], self.lengths[wanted])

    def each(self, by_engine: np.ndarray) -> np.ndarray:
        """For each reading, its engine's value."""
        return by_engine if len(self.rows) == len(by_engine) else by_engine.repeat(self.lengths)

    def all(self, flags: Flags) -> Flags:
        """For each engine, whether all of its readings have the flag."""
        if len(flags) == len(self.lengths):
            return flags
        return np.logical_and.reduceat(flags, self.lengths.cumsum() - self.lengths)

    def before(self, values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """For each reading, the value of the one before it; `firsts` stand before the first."""
        if len(values) == len(firsts):
            return firsts
        shifted = np.roll(values, 1)
        shifted[self.lengths.cumsum() - self.lengths] = firsts
        return shifted


class Ingest:
    """One request's readings, or one batch of requests, on their way into the store."""

    def __init__(self, engines: Engines, readings: Readings, replace: bool) -> None:
        self._engines, self._readings, self._replace = engines, readings, replace
        self._outcome = Outcome()

    async def run(self) -> Outcome:
        outcome, readings, model = self._outcome, self._readings, self._engines.model
        if not model.manifest.timing:
            found = model.refusals.of(readings.values)
            outcome.rejected |= {row: InvalidInput(reason) for row, reason in found.items()}
        if readings.times is not None:
            outcome.rejected |= wrong_times(model.manifest, readings.times, time.time())
        rows = np.arange(len(readings))
        if outcome.rejected:
            rows = np.delete(rows, list(outcome.rejected))
        if len(rows) > SLICE_ENGINES:
            await self._store_in_slices(rows)
        elif len(rows):
            await self._store(rows)
        if outcome.duplicates:
            await self._engines.store.confirm(list(outcome.predictions))
        return outcome

    async def _store_in_slices(self, rows: Ints) -> None:
        engine_ids, rows, lengths = self._readings.by_engine(rows)
        cuts = cuts_between(np.maximum(lengths, SLICE_READINGS // SLICE_ENGINES), SLICE_READINGS)
        shares = iter(np.split(rows, lengths.cumsum()[cuts - 1]))

        async def take_shares() -> None:
            for share in shares:
                # No engine is in two shares, and a long life's slices follow one another.
                for some in np.array_split(share, max(1, len(share) // SLICE_READINGS)):
                    await self._store(some)

        takers = [asyncio.create_task(take_shares()) for _ in range(SLICES_AT_ONCE)]
        try:
            await asyncio.gather(*takers)
        finally:
            for taker in takers:
                taker.cancel()
        found = self._outcome.predictions
        self._outcome.predictions = {one: found[one] for one in engine_ids if one in found}

    async def _store(self, rows: Ints) -> None:
        engine_ids, rows, lengths = self._readings.by_engine(rows)
        is_as_sent = len(engine_ids) == len(self._readings) and not self._outcome.rejected
        readings = self._readings if is_as_sent else self._readings.take(rows)
        engines, recent = self._engines, self._engines.recent.take(engine_ids)
        if is_recent := all(recent):
            heads = engines.decode(engine_ids, recent)
        else:
            heads = await engines.load_or_create(engine_ids)
        batch = Batch(heads, readings, rows, lengths)
        records, sources = batch.heads.advancer.records(readings)
        counts = lengths
        if sources is not None:
            counts = np.diff(sources.searchsorted(lengths.cumsum()), prepend=0)
        settled = await self._follows(batch, records, counts)
        if all(settled.tolist()):
            settled = await self._append(batch, records, counts)
        else:
            if settled.any():
                own = records[settled.repeat(counts)]
                settled[settled] = await self._append(batch.only(settled), own, counts[settled])
            if not is_recent:
                settled |= self._resent(batch, records)
        if all(settled.tolist()):
            return
        if is_recent:  # only the store's own heads can settle the rest
            await self._store(rows[~settled.repeat(lengths)])
        else:
            await self._revise(batch, ~settled)

    async def _follows(self, batch: Batch, records: Records, counts: Ints) -> Flags:
        """For each engine, whether its records come next in its open life, and fit its window."""
        heads, readings = batch.heads, batch.readings
        follows: Flags = heads.current & (heads.records["entries"] < PAGE_READINGS)
        follows &= heads.records["size"] + counts * records.itemsize <= self._engines.page_size
        if heads.advancer.rules:
            return follows  # the order of samples is checked as they are folded
        progress, cycles = heads.progress, readings.cycles
        before = batch.before(cycles, progress["last"]["cycle"])
        is_next = (cycles > before) & ((cycles - before <= heads.advancer.far) | (before == 0))
        if readings.times is not None:
            is_next &= ~(readings.times < batch.before(readings.times, progress["heard"]))
        if readings.lives is not None:
            is_next &= (readings.lives == 0) | (readings.lives == batch.each(heads.lives))
        follows &= batch.all(is_next) & np.isnan(progress["ahead"])
        if max(heads.lives.tolist()) > 1:
            follows &= (heads.lives == 1) | await self._are_new(batch, records, before)
        return follows

    async def _are_new(self, batch: Batch, records: Records, before: Ints) -> Flags:
        """For each engine, whether none of its readings can be of the life before."""
        heads, cycles = batch.heads, batch.readings.cycles
        ended = batch.each(heads.records["ended"])
        is_sure = before > ended + STRAGGLERS
        if batch.readings.times is not None:
            is_sure |= batch.readings.times > batch.each(heads.times)
        has_restarted = batch.each(heads.progress["origin"] == 0)
        unless_resent = has_restarted & (cycles <= ended) & (cycles <= reach(before))
        new = batch.all(is_sure | unless_resent) & (heads.readings > 0)
        if places := np.flatnonzero(new & ~batch.all(is_sure)).tolist():
            store, prints = self._engines.store, fingerprints(records).tobytes()
            known = await store.load_fingerprints([heads.engine_ids[n] for n in places])
            ends, lengths = batch.lengths.cumsum().tolist(), batch.lengths.tolist()
            for n, closed in zip(places, known, strict=True):
                own = range(8 * (ends[n] - lengths[n]), 8 * ends[n], 8)
                new[n] = bool(closed) and not any(
                    prints[at : at + 8] in (closed or b"") for at in own
                )
        return new

    async def _append(self, batch: Batch, records: Records, counts: Ints) -> Flags:
        """The usual case, in which no window is read. Says whose readings were stored."""
        engines, heads, events = self._engines, batch.heads, batch.heads.events
        work = partial(heads.advancer.advance, heads.progress, records, counts, events)
        is_quick = len(batch.rows) <= READINGS_ON_THE_LOOP
        spoiled = (
            await engines.scorer.run(partial(work, checks_order=True), is_quick)
        ).out_of_order
        if spoiled is None:
            return await self._commit(batch, records, counts)
        stored = ~spoiled
        if stored.any():
            own = records[stored.repeat(counts)]
            stored[stored] = await self._commit(batch.only(stored), own, counts[stored])
        return stored

    async def _commit(self, batch: Batch, records: Records, counts: Ints) -> Flags:
        engines, heads = self._engines, batch.heads
        heads.doubt_unreported()
        statuses = engines.scorer.statuses(heads)
        if any(heads.event_texts):
            heads.note_statuses(statuses)
        heads.records["size"] = heads.records["size"] + counts * records.itemsize
        entries = encode_entries(engines.issue(heads, statuses), records, counts)
        won = np.array(applied := await engines.commit(heads, entries, statuses))
        if not all(applied):
            batch = batch.only(won)
            engines.recent.pause()
            await back_off(1)
        self._outcome.accepted += len(batch.rows)
        self._answer(batch.heads)
        return won

    def _resent(self, batch: Batch, records: Records) -> Flags:
        """Answers the engines whose one counted reading is stored as their last.

        This usual retry comes when the service is slow already, so it must not cost a window.
        """
        heads, readings = batch.heads, batch.readings
        if heads.advancer.rules or len(records) > len(heads) or readings.lives is not None:
            return np.zeros(len(heads), bool)
        last = heads.last
        equal = (readings.values == last.values) | (
            np.isnan(readings.values) & np.isnan(last.values)
        )
        same: Flags = heads.current & (readings.cycles == last.cycles) & equal.all(axis=1)
        self._outcome.duplicates += int(same.sum())
        self._answer(heads.only(same))
        return same

    async def _revise(self, batch: Batch, wanted: Flags) -> None:
        """Late, repeated or conflicting readings, those near an overhaul, or a head to rebuild."""
        ends, engine_ids = batch.lengths.cumsum(), batch.heads.engine_ids
        for group in window_groups(batch.heads, wanted):
            shares = {
                engine_ids[n]: batch.rows[ends[n] - batch.lengths[n] : ends[n]] for n in group
            }
            for history, unaccepted in await revise(
                self._engines, [*shares], partial(self._add, shares)
            ):
                others = len(unaccepted.duplicates) + len(unaccepted.rejected)
                self._outcome.accepted += len(shares[history.engine_id]) - others
                self._outcome.duplicates += len(unaccepted.duplicates)
                self._outcome.rejected |= unaccepted.rejected
                if history.head.readable[0]:
                    self._answer(history.head)
                if unaccepted.warning:
                    answer = self._outcome.predictions[history.engine_id]
                    answer["warnings"].append(unaccepted.warning)

    async def _add(self, shares: dict[str, Ints], history: EngineHistory) -> Unaccepted:
        rows = shares[history.engine_id]
        if not history.head.readable[0]:
            return Unaccepted(rejected=dict.fromkeys(rows.tolist(), history.head.refusal(0)))
        readings = self._readings.take(rows)
        records, sources = history.advancer.records(readings)
        own = rows if sources is None else rows[sources]
        unaccepted = await add_records(history, records, own, readings.lives, self._replace)
        history.is_answered = len(unaccepted.duplicates) + len(unaccepted.rejected) < len(rows)
        return unaccepted

    def _answer(self, heads: Heads) -> None:
        if len(heads):
            predictions = describe(self._engines, heads)
            self._outcome.predictions.update(zip(heads.engine_ids, predictions, strict=True))
