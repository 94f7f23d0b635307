"""A store as one model may use it: only while the store's schema fits the model, or it is empty.

An empty store goes to whoever writes first. The check is part of each load and commit, so a worker
that was overtaken a moment ago neither writes among other equipment's rows nor reads them.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from rulstream.errors import Unavailable
from rulstream.model.bundle import Manifest
from rulstream.stores.contract import (
    SCHEMA_NOTE,
    Commit,
    Refiling,
    SchemaChanged,
    Store,
    StoredEngine,
)
from rulstream.stores.earlier_formats import could_be_ours
from rulstream.stores.records import FORMAT
from rulstream.stores.schema import Schema

Result = TypeVar("Result")

ATTEMPTS = 20
SAMPLED_ENGINES = 8
WAY_OUT = "Give this model a store of its own, with --data-dir or --redis."
UNSETTLED = "other services keep changing the store's schema"


class WrongStore(Unavailable):
    """The store holds readings that this model would misread."""


class CheckedStore:
    """Its methods are those of `Store`, with the schema filled in."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self._store = store
        self._model_id = manifest.id
        self._ours = Schema.of(manifest)
        self._width = len(manifest.column_names)
        # The schema that we work under; None while the store is not ours.
        self._note: bytes | None = None
        self.schema = self._ours
        self.columns = self.schema.places_of(self._ours)
        """The places of the model's `sample_columns` among the store's."""

    async def claim(self) -> bytes:
        """Make the store ours, or raise `WrongStore`; returns its schema."""
        note = await self._review(take=True)
        assert note
        return note

    async def _review(self, *, take: bool = False) -> bytes | None:
        """Agree with the stored schema. Only `take` claims an empty store from other equipment."""
        for _ in range(ATTEMPTS):
            try:
                self._note = await self._agree(take)
                return self._note
            except SchemaChanged:
                continue
            except WrongStore:
                self._note = None
                raise
        raise Unavailable(UNSETTLED)

    async def _agree(self, take: bool) -> bytes | None:
        note = await self._store.read_note(SCHEMA_NOTE)
        stored = self._decode(note) if note else None
        if stored and (misfit := stored.misfit(self._ours)):
            await self._require_empty(note, misfit)
            if not take:
                self._adopt(self._ours)
                return None
            # Its owner may be writing right now: stop that first, and then look again.
            note = await self._change(note, replace(stored, contested=True).encode_after(stored))
            await self._require_empty(note, misfit)
            stored, wanted = Schema.decode(note), self._ours
        else:
            wanted = (stored or await self._assumed_schema()).joined(self._ours, self._width)
        if wanted != stored or not await self._store.spread_schema(note):
            note = await self._change(note, wanted.encode_after(stored))
        self._adopt(wanted)
        return note

    def _adopt(self, schema: Schema) -> None:
        self.schema, self.columns = schema, schema.places_of(self._ours)

    def _decode(self, note: bytes) -> Schema:
        try:
            stored = Schema.decode(note)
        except ValueError:
            raise WrongStore(
                f"the store's note {SCHEMA_NOTE!r} is damaged: delete it, and start the service "
                "that stored the readings"
            ) from None
        if stored.format > FORMAT:
            raise WrongStore(
                f"the store has format {stored.format}, newer than {FORMAT}: upgrade rulstream"
            )
        return stored

    async def _assumed_schema(self) -> Schema:
        """Where the schema is missing, some engines must show that the store can be ours."""
        engine_ids, _ = await self._store.scan(None)
        engines = await self._store.load_engines(engine_ids[:SAMPLED_ENGINES], None)
        rows = [row for engine in engines for row in engine.rows]
        ours = replace(self._ours, earlier_width=self._width)
        if rows and not any(
            could_be_ours(row, self._width, ours.timezone is not None) for row in rows
        ):
            raise self._refusal("the store's readings have another number of columns")
        return ours

    async def _require_empty(self, note: bytes, misfit: str) -> None:
        if any(await self._store.counts()):
            if (
                await self._store.read_note(SCHEMA_NOTE) != note
            ):  # the engines may be our own kind's
                raise SchemaChanged
            raise self._refusal(misfit)

    def _refusal(self, cause: str) -> WrongStore:
        return WrongStore(f"model {self._model_id} can't use this store: {cause}. {WAY_OUT}")

    async def _change(self, note: bytes, changed: bytes) -> bytes:
        if await self._store.swap_note(SCHEMA_NOTE, note, changed) != changed:
            raise SchemaChanged
        if not await self._store.spread_schema(changed):
            raise SchemaChanged
        return changed

    async def _under_schema(self, work: Callable[[bytes | None], Awaitable[Result]]) -> Result:
        for _ in range(ATTEMPTS):
            note = self._note
            try:
                result = await work(note)
            except SchemaChanged:
                await self._review()
                continue
            # With no schema of ours, the result stands only if the store is still empty.
            if note or not await self._review():
                return result
        raise Unavailable(UNSETTLED)

    async def _review_if_changed(self) -> None:
        if await self._store.read_note(SCHEMA_NOTE) != self._note:
            await self._review()

    async def _then_review(self, reading: Awaitable[Result]) -> Result:
        """For the reads that take no schema."""
        result = await reading
        await self._review_if_changed()
        return result

    async def _change_if_ours(self, change: Callable[[bytes], Awaitable[Result]]) -> Result | None:
        async def if_ours(note: bytes | None) -> Result | None:
            return await change(note) if note else None

        return await self._under_schema(if_ours)

    async def load_heads(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        return await self._under_schema(partial(self._store.load_heads, engine_ids))

    async def load_engines(self, engine_ids: Sequence[str]) -> list[StoredEngine]:
        return await self._under_schema(partial(self._store.load_engines, engine_ids))

    async def load_fingerprints(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        return await self._store.load_fingerprints(engine_ids)

    async def load_closed_lives(self, lives: Sequence[tuple[str, int]]) -> list[bytes | None]:
        return await self._then_review(self._store.load_closed_lives(lives))

    async def commit(self, commits: Sequence[Commit]) -> list[bool]:
        """A changed schema loses every commit, and the load before the retry finds out why."""
        return await self._store.commit(commits, self._note or await self.claim())

    async def refile(self, commit: Commit, refiling: Refiling) -> bool:
        return await self._store.refile(commit, refiling, self._note or await self.claim())

    async def set_aside(self, engine_id: str, rows: Sequence[bytes]) -> None:
        await self._change_if_ours(partial(self._store.set_aside, engine_id, rows))

    async def delete(self, engine_id: str, token: bytes = b"") -> bool:
        return bool(await self._change_if_ours(partial(self._store.delete, engine_id, token=token)))

    async def confirm(self, engine_ids: Sequence[str]) -> None:
        await self._store.confirm(engine_ids)

    async def ranked(self, bands: Sequence[int], start: int, limit: int) -> list[tuple[int, str]]:
        return await self._then_review(self._store.ranked(bands, start, limit))

    async def counts(self) -> list[int]:
        return await self._then_review(self._store.counts())

    async def scan(self, cursor: str | None) -> tuple[list[str], str | None]:
        return await self._then_review(self._store.scan(cursor))

    async def swap_note(self, name: str, expected: bytes, note: bytes) -> bytes:
        await self._review_if_changed()
        return await self._store.swap_note(name, expected, note)

    async def check(self) -> None:
        await self._review_if_changed()
        await self._store.check()
