"""The heads that this worker stored last, which spare an engine's next reading a round trip.

Another writer may have changed one since. The commit's compare-and-set then fails, and the reading
starts again from the store. That costs more than it saves, so none is offered for a while after.
"""

import time
from collections import OrderedDict
from collections.abc import Sequence

from rulstream.stores.contract import Commit

MOST_BYTES = 24 * 2**20
PAUSE_SECONDS = 60


class RecentHeads:
    def __init__(self, head_size: int) -> None:
        self._most = MOST_BYTES // head_size
        self._heads: OrderedDict[str, bytes] = OrderedDict()
        self._paused_until = 0.0

    def keep(self, commits: Sequence[Commit], applied: Sequence[bool]) -> None:
        if time.monotonic() < self._paused_until:
            return
        for commit, is_applied in zip(commits, applied, strict=True):
            if is_applied:
                self._heads[commit.engine_id] = commit.head
        while len(self._heads) > self._most:
            self._heads.popitem(last=False)

    def take(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        """Each is given once."""
        return [self._heads.pop(engine_id, None) for engine_id in engine_ids]

    def pause(self) -> None:
        self._heads.clear()
        self._paused_until = time.monotonic() + PAUSE_SECONDS
