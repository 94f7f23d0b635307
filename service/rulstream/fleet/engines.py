"""Engines on their way between the store and the model: loading and committing their heads."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Sequence

import numpy as np

from rulstream import metrics
from rulstream.arrays import Flags, Ints
from rulstream.errors import Unavailable
from rulstream.fleet.heads import Heads
from rulstream.fleet.recent_heads import RecentHeads
from rulstream.fleet.scoring import Scorer
from rulstream.lives.advance import Advancer
from rulstream.lives.samples import Records
from rulstream.model.learned import LearnedLives
from rulstream.model.runtime import Model
from rulstream.stores.checked import CheckedStore
from rulstream.stores.contract import Commit
from rulstream.stores.pages import ISSUED, NO_SAMPLES
from rulstream.stores.ranks import ranks
from rulstream.stores.records import FORMAT, TOKEN_SIZE, HeadFormat
from rulstream.stores.schema import issuer_of

# A page holds about so many readings, and at most so many bytes. A window may have as many entries.
PAGE_READINGS, PAGE_BYTES = 512, 256 * 1024
# So many engines' windows are loaded at once, to bound memory and waiting.
WINDOWS_AT_ONCE = 64
ATTEMPTS = 30


class Engines:
    def __init__(
        self, store: CheckedStore, model: Model, warning_at: float, critical_at: float
    ) -> None:
        self.store, self.model = store, model
        self.warning_at, self.critical_at = warning_at, critical_at
        self.scorer = Scorer(model, warning_at, critical_at)
        self.issuer, self.learned = issuer_of(model.manifest), LearnedLives(model.manifest)
        self._follow_schema()
        if rules := self.advancer.rules:  # loads the kernel, which a first request would wait for
            rules.fold(rules.begin(np.nan)[None], np.zeros(1, np.int64), NO_SAMPLES)

    def _follow_schema(self) -> None:
        self._schema = self.store.schema
        self.advancer = advancer = Advancer(self.model, np.array(self.store.columns))
        self.format = HeadFormat(advancer, self._schema.earlier_width)
        self.recent = RecentHeads(self.format.type.itemsize)
        reading = advancer.record_type.itemsize * (len(advancer.columns) if advancer.rules else 1)
        self.page_size = min(PAGE_READINGS * reading, PAGE_BYTES)

    def decode(self, engine_ids: list[str], blobs: Sequence[bytes | None]) -> Heads:
        if self._schema is not self.store.schema:
            self._follow_schema()
        records, events = self.format.decode(blobs)
        tokens = [blob[:TOKEN_SIZE] if blob else b"" for blob in blobs]
        current = records["model"] == self.format.key
        return Heads(engine_ids, current, tokens, events, records, self.advancer)

    async def load(self, engine_ids: list[str]) -> Heads:
        started = time.perf_counter()
        blobs = await self.store.load_heads(engine_ids)
        metrics.LOAD_SECONDS.observe(time.perf_counter() - started)
        return self.decode(engine_ids, blobs)

    async def load_or_create(self, engine_ids: list[str]) -> Heads:
        """`load`, where an engine of which nothing is stored is `current`. A lost head is not."""
        heads = await self.load(engine_ids)
        if not all(heads.tokens):
            headless = [n for n, token in enumerate(heads.tokens) if not token]
            stored = await self.store.load_engines([engine_ids[n] for n in headless])
            self.adopt(heads, [n for n, one in zip(headless, stored, strict=True) if not any(one)])
        return heads

    def adopt(self, heads: Heads, places: list[int]) -> None:
        heads.records["format"][places], heads.records["model"][places] = FORMAT, self.format.key
        heads.current[places] = True

    async def walk(self) -> AsyncIterator[Heads]:
        """`load`, over the whole fleet, a few hundred engines at a time."""
        cursor = None
        while True:
            engine_ids, cursor = await self.store.scan(cursor)
            yield await self.load(engine_ids)
            if cursor is None:
                return

    def issue(self, heads: Heads, statuses: Ints) -> Records:
        """Note that these engines have new readings now, and return their answers as stored."""
        shown, issued = heads.shown, np.empty(len(heads), ISSUED)
        heads.records["updated_at"] = time.time()
        positions = shown["time" if self.advancer.rules else "cycle"]
        issued["at"] = np.where(shown["count"], positions, np.nan)
        issued["estimate"], issued["status"] = shown["outputs"][:, :3], statuses
        issued["issuer"] = self.issuer
        return issued

    def commits(
        self,
        heads: Heads,
        rows: Sequence[list[bytes]],
        held: Sequence[int],
        statuses: Ints | None = None,
    ) -> list[Commit]:
        """What stores these heads, and adds `rows` to windows that have `held` items."""
        heads.records["band"] = bands = self.scorer.bands(heads, statuses)
        blobs = self.format.encode(heads.records, heads.event_texts)
        keep, ids = heads.records["entries"].tolist(), heads.engine_ids
        ranked = ranks(ids, bands.tolist(), heads.places())
        return list(map(Commit, ids, heads.tokens, held, blobs, rows, keep, ranked))

    async def commit(
        self, heads: Heads, entries: Sequence[list[bytes]], statuses: Ints | None = None
    ) -> list[bool]:
        """Store heads, and append to each one's window; says whose compare-and-set won."""
        held = heads.records["entries"].tolist()
        heads.records["entries"] += len(entries[0])
        commits = self.commits(heads, entries, held, statuses)
        applied = await self.store_commits(commits)
        self.recent.keep(commits, applied)
        return applied

    async def store_commits(self, commits: list[Commit]) -> list[bool]:
        started = time.perf_counter()
        applied = await self.store.commit(commits)
        metrics.COMMIT_SECONDS.observe(time.perf_counter() - started)
        return applied


def window_groups(heads: Heads, wanted: Flags) -> list[list[int]]:
    """The places of the wanted engines, in groups whose windows can be loaded at once."""
    places = np.flatnonzero(wanted).tolist()
    return [places[n : n + WINDOWS_AT_ONCE] for n in range(0, len(places), WINDOWS_AT_ONCE)]


async def back_off(attempt: int) -> None:
    """Wait out a lost compare-and-set, and give up on an engine that never comes free."""
    if attempt >= ATTEMPTS:
        raise Unavailable("too many writers are changing the same engine at once")
    metrics.RETRIES.inc()
    await asyncio.sleep(random.random() * 0.002 * attempt)
