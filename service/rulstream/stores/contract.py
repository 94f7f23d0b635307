"""What every store does. Each method raises `Unavailable` when the store can't answer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class StoredEngine(NamedTuple):
    head: bytes | None
    rows: list[bytes]
    closed_lives: int


Commit = tuple[str, bytes, int, bytes, list[bytes], int, int]
"""(engine id, token, held, head, rows, keep, rank); a plain tuple, as there is one a reading.

If the stored head starts with `token` (empty: there is none) and the window has `held` rows: set
the head, append the rows, keep the window's last `keep`, and file the engine under `rank`.
"""


class Closing(NamedTuple):
    life: int
    record: bytes
    fingerprints: bytes


class Store(Protocol):
    async def load_heads(self, engine_ids: Sequence[str]) -> list[bytes | None]: ...

    async def load_engines(self, engine_ids: Sequence[str]) -> list[StoredEngine]:
        """Each engine's head and window, as they stood at one moment."""

    async def load_fingerprints(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        """Those of each engine's last closed life."""

    async def load_closed_life(self, engine_id: str, life: int) -> bytes | None: ...

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        """Apply each commit whole or not at all, durably, and say which were applied."""

    async def close_life(self, commit: Commit, closing: Closing) -> bool:
        """A commit that also files a closed life."""

    async def confirm(self, engine_ids: Sequence[str]) -> None:
        """Return once what is stored of these engines is as safe as a commit would make it."""

    async def delete(self, engine_id: str) -> None: ...

    async def ranked(
        self, bands: Sequence[int], start: int, limit: int, search: str
    ) -> list[tuple[int, str]]:
        """The first (place in its band, id) from place `start` on, across these bands.

        `search` keeps ids that contain it, ignoring the case of ASCII letters.
        """

    async def counts(self) -> list[int]:
        """Engines in each band."""

    async def scan(self, cursor: str | None) -> tuple[list[str], str | None]:
        """Some ids and the next cursor. An engine that stays is seen at least once."""

    async def swap_note(self, name: str, expected: bytes, note: bytes) -> bytes:
        """Set a small shared value if it is `expected` (empty: unset); return what it is now."""

    async def check(self) -> None:
        """Prove that the store takes writes."""

    async def close(self) -> None: ...
