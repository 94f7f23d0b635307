"""What every store does. Each method raises `Unavailable` when the store can't answer.

A method that takes a `schema` compares it with the stored one in the same atomic step as its work,
so that no worker acts on a store that has been given to other equipment meanwhile. See `schema`.

To a store, an engine is a head, a list (its window) and numbered records. Those are called closed
lives here, which they were in formats 1 and 2. They now hold `pages`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

SCHEMA_NOTE = "layout"


class SchemaChanged(Exception):
    """The store's schema is not the one that the caller gave."""


class StoredEngine(NamedTuple):
    head: bytes | None
    rows: list[bytes]
    closed_lives: int


class Commit(NamedTuple):
    """A change to one engine, which applies only if `token` and `held` are still true."""

    engine_id: str
    token: bytes
    """How the stored head starts; empty if there is none."""
    held: int
    """The number of rows in the stored window."""
    head: bytes
    rows: list[bytes]
    """Appended to the window, which is then cut to its last `keep`."""
    keep: int
    rank: int


class Refiling(NamedTuple):
    """A change to an engine's closed lives."""

    records: dict[int, bytes]
    """New records, by the number of their life."""
    closed: int
    """How many closed lives there then are. Any with a higher number is removed."""
    fingerprints: bytes
    """Those of the last of them."""


class Store(Protocol):
    async def load_heads(
        self, engine_ids: Sequence[str], schema: bytes | None
    ) -> list[bytes | None]:
        """Raises `SchemaChanged` under another schema, unless `schema` is None."""

    async def load_engines(
        self, engine_ids: Sequence[str], schema: bytes | None
    ) -> list[StoredEngine]:
        """Each engine's head and window, as they stood at one moment. Raises as `load_heads`."""

    async def load_fingerprints(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        """For each engine, the fingerprints of the rows in its last closed life."""

    async def load_closed_lives(self, lives: Sequence[tuple[str, int]]) -> list[bytes | None]:
        """The record of each (engine id, life)."""

    async def commit(self, commits: Sequence[Commit], schema: bytes) -> list[bool]:
        """Apply each commit whole or not at all, durably, and say which were applied.

        Under another schema, none is.
        """

    async def refile(self, commit: Commit, refiling: Refiling, schema: bytes) -> bool:
        """A commit that also changes the engine's closed lives."""

    async def set_aside(self, engine_id: str, rows: Sequence[bytes], schema: bytes) -> None:
        """Keep a copy of rows until the engine is deleted. Raises as `load_heads`."""

    async def delete(self, engine_id: str, schema: bytes, token: bytes = b"") -> bool:
        """False if its head does not start with `token`. Raises as `load_heads`."""

    async def confirm(self, engine_ids: Sequence[str]) -> None:
        """Return once what is stored of these engines is as safe as a commit would make it."""

    async def ranked(self, bands: Sequence[int], start: int, limit: int) -> list[tuple[int, str]]:
        """The first (place in its band, id) from place `start` on, across these bands."""

    async def counts(self) -> list[int]:
        """The number of engines in each band."""

    async def scan(self, cursor: str | None) -> tuple[list[str], str | None]:
        """Some ids and the next cursor. An engine that stays is seen at least once."""

    async def read_note(self, name: str) -> bytes:
        """A small value that the workers share; empty if it is unset."""

    async def swap_note(self, name: str, expected: bytes, note: bytes) -> bytes:
        """Set a note if it is `expected`, and return what it is now."""

    async def spread_schema(self, schema: bytes) -> bool:
        """Copy the schema to every shard, if the store has any. False if one has a later claim."""

    async def check(self) -> None:
        """Prove that the store takes writes."""

    async def close(self) -> None: ...
