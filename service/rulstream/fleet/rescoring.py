"""Brings engines that another model scored up to date, so that the fleet index stays true.

Any worker does it in memory, to answer a question. One stores the results: the holder of a lease in
the store. A worker that starts takes the lease, so in a rolling deploy the new version does the
work and the old one leaves it alone.
"""

import asyncio
import os
import struct
import time

import numpy as np

from rulstream.arrays import Flags
from rulstream.fleet.engines import Engines, window_groups
from rulstream.fleet.heads import Heads
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.revision import revise

LEASE = struct.Struct("<16sd")  # its holder, and when it ends
LEASE_SECONDS = 15
# An engine that another live replica has just scored is left to it for this long.
SETTLE_SECONDS = 60
# Looking through the fleet for stale engines takes at most this share of a worker's time.
DUTY = 0.01


async def rescored(engines: Engines, engine_ids: list[str], *, save: bool = False) -> Heads:
    """Heads as this model sees them, replaying the windows that another scored.

    Only `save` writes them back, so that reads never make two versions fight.
    """

    async def refile(history: EngineHistory) -> None:
        if save and history.head.current[0] and _misfiled(engines, history.head)[0]:
            await history.reopen(history.last, np.inf)

    heads = engines.decode(engine_ids, [None] * len(engine_ids))
    for n, (history, _) in enumerate(await revise(engines, engine_ids, refile, save=save)):
        heads.put([n], history.head)
    return heads


def _misfiled(engines: Engines, heads: Heads) -> Flags:
    """Whose place in the index is by another model, or by other thresholds."""
    misfiled: Flags = ~heads.current | (heads.records["band"] != engines.scorer.bands(heads))
    return misfiled


class Rescorer:
    def __init__(self, engines: Engines) -> None:
        self._engines = engines
        self._name = os.urandom(16)
        self._started = time.time()
        self._newcomer = True
        self._due = 0.0

    async def sweep_when_due(self) -> None:
        if not await self._lead() or time.time() < self._due:
            return
        engines, began, rescoring = self._engines, time.time(), 0.0
        async for heads in engines.walk():
            since = time.time()
            settled = heads.updated_at < max(self._started, since - SETTLE_SECONDS)
            outdated = _misfiled(engines, heads) & settled & heads.known
            for some in window_groups(heads, heads.blank | outdated):
                started = time.time()
                await rescored(engines, [heads.engine_ids[n] for n in some], save=True)
                await asyncio.sleep(time.time() - started)  # half of the time is left to requests
                if not await self._lead():
                    return
            rescoring += time.time() - since
        looking = time.time() - began - rescoring
        self._due = time.time() + max(SETTLE_SECONDS, looking / DUTY)

    async def _lead(self) -> bool:
        """Take or renew the lease where that is due, and say whether this worker holds it."""
        store, now = self._engines.store, time.time()
        ours = LEASE.pack(self._name, now + LEASE_SECONDS)
        lease = await store.swap_note("lease", b"", ours)
        holder, ends = LEASE.unpack(lease)
        if (
            self._newcomer
            or ends < now
            or (holder == self._name and ends < now + LEASE_SECONDS / 2)
        ):
            holder, _ = LEASE.unpack(await store.swap_note("lease", lease, ours))
        self._newcomer = False
        return bool(holder == self._name)
