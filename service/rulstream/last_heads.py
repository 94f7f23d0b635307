"""The heads that this worker committed last, which spare the next reading a trip to the store.

They are guesses, good only as the basis of a compare-and-set. A reading that follows its engine's
directly has nearly always had no other writer in between, however many workers there are.
"""

from collections.abc import Sequence

from rulstream.stores.contract import Commit

MOST_BYTES = 16 * 2**20
# For more engines the trip is a small part of the work, and they would push the rest out.
MOST_AT_ONCE = 256


class LastHeads:
    def __init__(self, head_size: int) -> None:
        self._capacity = MOST_BYTES // head_size
        self._heads: dict[str, tuple[int, bytes]] = {}

    def keep(self, commits: Sequence[Commit], applied: Sequence[bool], cycles: list[int]) -> None:
        """`cycles` holds each engine's latest."""
        if len(commits) > MOST_AT_ONCE:
            return
        if len(self._heads) >= self._capacity:
            self._heads.clear()
        for (engine_id, _, _, head, _, _, _), won, cycle in zip(
            commits, applied, cycles, strict=True
        ):
            if won:
                self._heads[engine_id] = cycle + 1, head

    def take(self, engine_ids: Sequence[str], cycles: list[int]) -> list[bytes] | None:
        """The heads from just before these cycles, if all are here. Each is given out once."""
        heads = []
        for engine_id, cycle in zip(engine_ids, cycles, strict=True):
            following, head = self._heads.pop(engine_id, (0, b""))
            if following != cycle:
                return None
            heads.append(head)
        return heads
