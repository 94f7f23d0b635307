"""The path of every reading: load its head, score it, compare-and-set, and retry if that is lost.

A subclass settles what it can from the heads alone. All else is a `Revision`.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.errors import RulstreamError
from rulstream.fleet.engines import Engines, back_off, window_groups
from rulstream.fleet.heads import Heads
from rulstream.fleet.history import Verdicts
from rulstream.fleet.predictions import describe
from rulstream.fleet.revision import Revision
from rulstream.readings import Readings, cuts_between
from rulstream.schemas import Prediction

# A large request is taken in slices of about this size, which stay in the caches of both the worker
# and the store. Single readings are answered between them.
SLICE_READINGS, SLICE_ENGINES = 2048, 512
# Each step through a guarded graph has a high fixed cost, which more lives side by side can share.
GUARDED_SLICE_READINGS = 16_384
SLICES_AT_ONCE = 2  # one is scored while the other is with the store
# After so many lost commits the cause may be a damaged window, which only loading it shows.
LOSSES_BEFORE_WINDOWS = 2


@dataclass(slots=True)
class Outcome:
    accepted: int = 0
    duplicates: int = 0
    rejected: dict[int, RulstreamError] = field(default_factory=dict)
    predictions: dict[str, Prediction] = field(default_factory=dict)


class Runs:
    """Each engine's readings in order, end to end, by their row numbers in the batch."""

    def __init__(self, engine_ids: list[str], numbers: Ints, lengths: Ints) -> None:
        self.engine_ids, self.numbers, self.lengths = engine_ids, numbers, lengths
        self.starts = lengths.cumsum() - lengths

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def only(self, wanted: Flags) -> "Runs":
        engine_ids = [self.engine_ids[n] for n in np.flatnonzero(wanted).tolist()]
        return Runs(engine_ids, self.numbers[np.repeat(wanted, self.lengths)], self.lengths[wanted])

    def any(self, flags: Flags) -> Flags:
        """For each engine, whether any of its readings has the flag."""
        if len(flags) == len(self.starts):
            return flags
        return np.logical_or.reduceat(flags, self.starts)

    def before(self, values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """For each reading, the value of the one before it; `firsts` stand before the first."""
        if len(values) == len(firsts):
            return firsts
        shifted = np.roll(values, 1)
        shifted[self.starts] = firsts
        return shifted

    def lost(self, won: Flags) -> list[int]:
        return [] if all(won.tolist()) else self.only(~won).numbers.tolist()


class Ingest(ABC):
    """One batch of readings on its way into the store.

    The methods that store some of them return the numbers of those to try again, because another
    writer changed their engine first.
    """

    def __init__(self, engines: Engines, readings: Readings, replace: bool) -> None:
        self._engines = engines
        self._readings = readings
        self._replace = replace
        self._outcome = Outcome()

    async def run(self) -> Outcome:
        outcome, numbers = self._outcome, np.arange(len(self._readings))
        if outcome.rejected:
            numbers = np.delete(numbers, list(outcome.rejected))
        if len(numbers) > SLICE_ENGINES:
            await self._store_in_slices(numbers)
        elif len(numbers):
            await self._store(numbers)
        if outcome.duplicates:
            await self._engines.store.confirm(list(outcome.predictions))
        return outcome

    async def _store_in_slices(self, numbers: Ints) -> None:
        engine_ids, numbers, lengths = self._readings.by_engine(numbers)
        size = GUARDED_SLICE_READINGS
        cuts = cuts_between(np.maximum(lengths, size // SLICE_ENGINES), size)
        shares = iter(np.split(numbers, lengths.cumsum()[cuts - 1]))

        async def take_shares() -> None:
            for share in shares:
                # No engine is in two shares, and a long life's slices follow one another.
                for some in np.array_split(share, max(1, len(share) // size)):
                    await self._store(some)

        takers = [asyncio.create_task(take_shares()) for _ in range(SLICES_AT_ONCE)]
        try:
            await asyncio.gather(*takers)
        finally:
            for taker in takers:
                taker.cancel()
        found = self._outcome.predictions
        self._outcome.predictions = {one: found[one] for one in engine_ids if one in found}

    async def _store(self, numbers: Ints) -> None:
        losses = 0
        while lost := await self._attempt(numbers, trust_heads=losses < LOSSES_BEFORE_WINDOWS):
            numbers, losses = np.array(lost), losses + 1
            await back_off(losses)

    async def _attempt(self, numbers: Ints, trust_heads: bool) -> list[int]:
        runs = Runs(*self._readings.by_engine(numbers))
        heads = await self._engines.load_or_create(runs.engine_ids)
        heads.current &= trust_heads
        settled, lost = await self._settle_from_heads(heads, runs)
        for group in () if all(settled.tolist()) else window_groups(heads, ~settled):
            lost += await self._revise(runs.only(np.isin(np.arange(len(heads)), group)))
        return lost

    @abstractmethod
    async def _settle_from_heads(self, heads: Heads, runs: Runs) -> tuple[Flags, list[int]]:
        """Which engines need no window, and which of their readings must be tried again."""

    async def _commit(
        self, heads: Heads, rows: list[bytes], counts: Ints, changed: Flags | None = None
    ) -> Flags:
        """Store the changed heads, adding `counts` of `rows` to each window; says who won."""
        heads.stored[:] = heads.stored + counts
        added = [rows[a:b] for a, b in pairwise(accumulate(counts.tolist(), initial=0))]
        if changed is None or changed.all():
            heads.updated_at[:] = time.time()
            return np.array(await self._engines.commit(heads, added))
        heads.updated_at[changed], places = time.time(), np.flatnonzero(changed).tolist()
        won = np.ones(len(heads), bool)
        if places:
            won[places] = await self._engines.commit(heads.take(places), [added[n] for n in places])
        return won

    async def _revise(self, runs: Runs) -> list[int]:
        """Late, repeated or conflicting readings, those near an overhaul, or a state to rebuild."""
        revision = await Revision.load(self._engines, runs.engine_ids)
        heads, histories = revision.heads, revision.histories
        numbers = np.split(runs.numbers, runs.starts[1:])
        shares = [self._readings.take(some) for some in numbers]
        readable = np.flatnonzero(heads.readable).tolist()
        await revision.load_all_lives(
            [
                n
                for n in readable
                if histories[n].first > 1 and histories[n].may_reach_back(shares[n])
            ]
        )
        verdicts = [
            history.add(share, self._replace)
            if heads.readable[n]
            else Verdicts(rejected=dict.fromkeys(range(len(share)), heads.refusal(n)))
            for n, (history, share) in enumerate(zip(histories, shares, strict=True))
        ]
        for n, found in enumerate(verdicts):
            if len(found.duplicates) + len(found.rejected) < len(numbers[n]):
                heads.updated_at[n] = time.time()
        await revision.settle()
        won = await revision.commit()
        for n in np.flatnonzero(won).tolist():
            self._count(numbers[n], verdicts[n], np.ones(len(numbers[n]), bool))
        self._answer(heads.only(won & heads.readable))
        return runs.lost(won)

    def _count(self, numbers: Ints, verdicts: Verdicts, final: Flags) -> None:
        """Add the verdicts on these readings to the outcome, but for those to be tried again."""
        rejected = {int(numbers[n]): error for n, error in verdicts.rejected.items() if final[n]}
        duplicates = int(final[verdicts.duplicates].sum())
        self._outcome.accepted += int(final.sum()) - duplicates - len(rejected)
        self._outcome.duplicates += duplicates
        self._outcome.rejected |= rejected

    def _answer(self, heads: Heads) -> None:
        if len(heads):
            predictions = describe(self._engines, heads)
            self._outcome.predictions.update(zip(heads.engine_ids, predictions, strict=True))
