"""Engines on their way between the store and the model: loading and committing them."""

import asyncio
import random
import time
from collections.abc import AsyncIterator

import numpy as np

from rulstream import metrics
from rulstream.arrays import Flags, Ints
from rulstream.errors import Unavailable
from rulstream.fleet.heads import Heads
from rulstream.fleet.scoring import Scorer
from rulstream.fleet.waypoints import Waypoints
from rulstream.model.runtime import Model
from rulstream.readings import cuts_between
from rulstream.stores.contract import Refiling
from rulstream.stores.marked import MarkedStore
from rulstream.stores.records import RecordFormat

# Whole windows are loaded and replayed about this many at a time, to bound memory and waiting.
ROWS_AT_ONCE, WINDOWS_AT_ONCE = 32_768, 256
USUAL_ROW_BYTES = 128
# A window may outgrow its size by this share before it rolls.
STRIDE = 1 / 4
ATTEMPTS = 30


class Engines:
    def __init__(
        self, store: MarkedStore, model: Model, warning_at: float, critical_at: float
    ) -> None:
        self.store = store
        self.model = model
        self.warning_at, self.critical_at = warning_at, critical_at
        self.format = RecordFormat(model.manifest, model.state_size, model.key)
        self.scorer = Scorer(model, warning_at, critical_at)
        self.waypoints = Waypoints()

    @property
    def _stride(self) -> int:
        return max(1, int(STRIDE * self.store.window))

    @property
    def capacity(self) -> int:
        """The length at which a window is rolled."""
        return self.store.window + self._stride

    def has_room(self, heads: Heads, added: Ints) -> Flags:
        """One that holds stops may stay longer than `capacity`, and is looked at every stride."""
        lengths = heads.stored + added
        fits: Flags = lengths < self.capacity
        if not all(fits.tolist()):
            fits |= lengths // self._stride == heads.stored // self._stride
        return fits

    async def load(self, engine_ids: list[str]) -> Heads:
        started = time.perf_counter()
        blobs = await self.store.load_heads(engine_ids)
        metrics.LOAD_SECONDS.observe(time.perf_counter() - started)
        return Heads.decode(self.format, engine_ids, blobs)

    async def load_or_create(self, engine_ids: list[str]) -> Heads:
        """`load`, where an engine of which nothing is stored is `current`. A lost head is not."""
        heads = await self.load(engine_ids)
        if not all(heads.tokens):
            headless = [n for n, token in enumerate(heads.tokens) if not token]
            stored = await self.store.load_engines([engine_ids[n] for n in headless])
            heads.current[headless] = [not any(engine) for engine in stored]
        return heads

    async def walk(self) -> AsyncIterator[Heads]:
        """`load`, over the whole fleet, a few hundred engines at a time."""
        cursor = None
        while True:
            engine_ids, cursor = await self.store.scan(cursor)
            yield await self.load(engine_ids)
            if cursor is None:
                return

    async def commit(self, heads: Heads, rows: list[list[bytes]]) -> list[bool]:
        """Store heads, and each one's new rows or whole window; says whose compare-and-set won."""
        commits = heads.commits(self.scorer.bands(heads), rows)
        started = time.perf_counter()
        applied = await self.store.commit(commits)
        metrics.COMMIT_SECONDS.observe(time.perf_counter() - started)
        return applied

    async def refile(self, heads: Heads, rows: list[bytes], refiling: Refiling) -> bool:
        """`commit` for one engine whose closed lives change too."""
        (commit,) = heads.commits(self.scorer.bands(heads), [rows])
        return await self.store.refile(commit, refiling)


def window_groups(heads: Heads, wanted: Flags) -> list[list[int]]:
    """The places of the wanted engines, in groups whose windows can be loaded at once."""
    places = np.flatnonzero(wanted)
    if not len(places):
        return []
    # A timed row holds its samples, and the open step shows about how many those are.
    sizes = np.array([1 + len(heads.open_steps[n]) // USUAL_ROW_BYTES for n in places.tolist()])
    weights = np.maximum(heads.stored[places] * sizes, ROWS_AT_ONCE // WINDOWS_AT_ONCE)
    return [group.tolist() for group in np.split(places, cuts_between(weights, ROWS_AT_ONCE))]


async def back_off(attempt: int) -> None:
    """Wait out a lost compare-and-set, and give up on an engine that never comes free."""
    if attempt >= ATTEMPTS:
        raise Unavailable("too many writers are changing the same engine at once")
    metrics.RETRIES.inc()
    await asyncio.sleep(random.random() * 0.002 * attempt)
