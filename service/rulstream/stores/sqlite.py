"""The embedded store: one SQLite file, used from one thread so that the event loop never waits."""

import asyncio
import functools
import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from rulstream.errors import CannotStart, Unavailable
from rulstream.stores.contract import SCHEMA_NOTE, Commit, Refiling, SchemaChanged, StoredEngine
from rulstream.stores.ranks import BAND_SIZE, BANDS, span
from rulstream.stores.records import TOKEN_SIZE

FILE_NAME = "rulstream.sqlite3"
LOCK_WAIT_SECONDS = 3.0
LONGEST_PAUSE_SECONDS = 0.05
# A lock that is met again within this time, with no write between, counts as the same lock.
LOCK_MEMORY_SECONDS = 1.0
SCAN_STEP = 500

# On macOS a plain fsync leaves a write in the drive's cache. Other systems ignore `fullfsync`.
TABLES = f"""
PRAGMA fullfsync = ON;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS engines (
    id TEXT PRIMARY KEY, rank INTEGER NOT NULL, written INTEGER NOT NULL, head BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS engines_by_rank ON engines (rank, id);
CREATE TABLE IF NOT EXISTS readings (
    id TEXT, position INTEGER, row BLOB NOT NULL, PRIMARY KEY (id, position)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS lives (
    id TEXT, life INTEGER, fingerprints BLOB NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (id, life));
CREATE TABLE IF NOT EXISTS unreadable (id TEXT, row BLOB, PRIMARY KEY (id, row)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, note BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS counts (band INTEGER PRIMARY KEY, engines INTEGER NOT NULL);
INSERT OR IGNORE INTO counts VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (5, 0);
CREATE TRIGGER IF NOT EXISTS count_in AFTER INSERT ON engines BEGIN
    UPDATE counts SET engines = engines + 1 WHERE band = new.rank / {BAND_SIZE}; END;
CREATE TRIGGER IF NOT EXISTS count_out AFTER DELETE ON engines BEGIN
    UPDATE counts SET engines = engines - 1 WHERE band = old.rank / {BAND_SIZE}; END;
CREATE TRIGGER IF NOT EXISTS count_move AFTER UPDATE ON engines
WHEN old.rank / {BAND_SIZE} != new.rank / {BAND_SIZE} BEGIN
    UPDATE counts SET engines = engines - 1 WHERE band = old.rank / {BAND_SIZE};
    UPDATE counts SET engines = engines + 1 WHERE band = new.rank / {BAND_SIZE}; END;
COMMIT;
"""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _on_its_thread(
    method: Callable[Concatenate["SqliteStore", Arguments], Result],
) -> Callable[Concatenate["SqliteStore", Arguments], Coroutine[Any, Any, Result]]:
    """SQLite's own wait for a lock would hold the thread, and every request behind it in turn."""

    async def call(
        store: "SqliteStore", /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        work = functools.partial(method, store, *args, **kwargs)
        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(store.thread, work)
            except sqlite3.DatabaseError as error:
                if not _is_busy(error) or (waited := store.lockout.note()) > LOCK_WAIT_SECONDS:
                    raise Unavailable(f"SQLite is unavailable: {error}") from error
            await asyncio.sleep(min(0.001 + waited / 4, LONGEST_PAUSE_SECONDS))

    return call


def _is_busy(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


class Lockout:
    """How long another process has kept us from writing. All requests share this one wait."""

    def __init__(self) -> None:
        self._first = self._last = -math.inf

    def note(self) -> float:
        """Note that the store is locked now, and return for how many seconds it has been."""
        now = time.monotonic()
        if now > self._last + LOCK_MEMORY_SECONDS:
            self._first = now
        self._last = now
        return now - self._first

    def end(self) -> None:
        self._last = -math.inf


class SqliteStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.thread = ThreadPoolExecutor(1, "sqlite")
        self.lockout = Lockout()
        self._db = connection

    @classmethod
    async def open(cls, folder: Path) -> "SqliteStore":
        path, store = folder / FILE_NAME, None
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            store = cls(
                sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
            )
            await store._create_tables()
        except (OSError, sqlite3.DatabaseError, Unavailable) as error:
            if store:
                await store.close()
            cause = error.__cause__ or error
            raise CannotStart(f"the store {path} can't be opened: {cause}") from error
        return store

    @_on_its_thread
    def _create_tables(self) -> None:
        self._db.executescript(TABLES)

    @contextmanager
    def _reading(self, schema: bytes | None) -> Iterator[None]:
        self._db.execute("BEGIN DEFERRED")
        with self._db:
            if schema is not None:
                self._require(schema)
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        self.lockout.end()
        with self._db:
            yield

    def _require(self, schema: bytes) -> None:
        if self._note(SCHEMA_NOTE) != schema:
            raise SchemaChanged

    def _note(self, name: str) -> bytes:
        query = "SELECT CAST(note AS BLOB) FROM notes WHERE name = ?"
        return next((note for (note,) in self._db.execute(query, [name]).fetchall()), b"")

    def _each(self, query: str, engine_ids: Sequence[str]) -> list[Any]:
        """The first value that `query` gives for each id, which it knows as `wanted.value`."""
        whole = f"SELECT ({query}) FROM json_each(?) AS wanted ORDER BY wanted.key"
        return [value for (value,) in self._db.execute(whole, [json.dumps(list(engine_ids))])]

    def _heads(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        query = "SELECT CAST(head AS BLOB) FROM engines WHERE id = wanted.value"
        return self._each(query, engine_ids)

    @_on_its_thread
    def load_heads(self, engine_ids: Sequence[str], schema: bytes | None) -> list[bytes | None]:
        with self._reading(schema):
            return self._heads(engine_ids)

    @_on_its_thread
    def load_engines(self, engine_ids: Sequence[str], schema: bytes | None) -> list[StoredEngine]:
        window = "SELECT CAST(row AS BLOB) FROM readings WHERE id = ? ORDER BY position"
        with self._reading(schema):
            heads = self._heads(engine_ids)
            lives = self._each("SELECT max(life) FROM lives WHERE id = wanted.value", engine_ids)
            return [
                StoredEngine(head, [row for (row,) in self._db.execute(window, [one])], closed or 0)
                for one, head, closed in zip(engine_ids, heads, lives, strict=True)
            ]

    @_on_its_thread
    def load_fingerprints(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        query = "SELECT fingerprints FROM lives WHERE id = wanted.value ORDER BY life DESC LIMIT 1"
        return self._each(query, engine_ids)

    @_on_its_thread
    def load_closed_lives(self, lives: Sequence[tuple[str, int]]) -> list[bytes | None]:
        query = "SELECT (SELECT record FROM lives WHERE id = ? AND life = ?)"
        return [self._db.execute(query, life).fetchall()[0][0] for life in lives]

    def _apply(self, commits: Sequence[Commit], schema: bytes) -> list[bool]:
        if self._note(SCHEMA_NOTE) != schema:
            return [False] * len(commits)
        query = (
            f"SELECT id, substr(CAST(head AS BLOB), 1, {TOKEN_SIZE}), written, "
            "(SELECT min(position) FROM readings WHERE readings.id = engines.id) "
            "FROM engines WHERE id IN (SELECT value FROM json_each(?))"
        )
        wanted = json.dumps([commit.engine_id for commit in commits])
        found = {one: stored for one, *stored in self._db.execute(query, [wanted])}
        applied, engines, added, dropped, cleared = [], [], [], [], []
        for engine_id, token, held, head, rows, keep, rank in commits:
            stored_token, written, first = found.get(engine_id, (b"", 0, None))
            if rewrites := keep <= len(rows):
                stored_rows = self._count_rows(engine_id)
            else:  # counting would slow with age, so a window is known by where it starts
                stored_rows = 0 if first is None else written - first
            applied.append((stored_token or b"") == token and stored_rows == held)
            if not applied[-1]:
                continue
            if rewrites:
                cleared.append((engine_id,))
            elif held + len(rows) > keep:
                dropped.append((engine_id, written + len(rows) - keep))
            added += [(engine_id, written + n, row) for n, row in enumerate(rows)]
            engines.append((engine_id, rank, written + len(rows), head))
        self._db.executemany("DELETE FROM readings WHERE id = ?", cleared)
        self._db.executemany("DELETE FROM readings WHERE id = ? AND position < ?", dropped)
        self._db.executemany("INSERT INTO readings VALUES (?, ?, ?)", added)
        self._db.executemany(
            "INSERT INTO engines VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET rank = excluded.rank, written = excluded.written, head = excluded.head",
            engines,
        )
        return applied

    def _count_rows(self, engine_id: str) -> int:
        query = "SELECT count(*) FROM readings WHERE id = ?"
        return int(self._db.execute(query, [engine_id]).fetchone()[0])

    @_on_its_thread
    def commit(self, commits: Sequence[Commit], schema: bytes) -> list[bool]:
        with self._writing():
            return self._apply(commits, schema)

    @_on_its_thread
    def refile(self, commit: Commit, refiling: Refiling, schema: bytes) -> bool:
        engine_id, (records, count, fingerprints) = commit.engine_id, refiling
        with self._writing():
            (applied,) = self._apply([commit], schema)
            if applied:
                lives = [(engine_id, life, record) for life, record in records.items()]
                self._db.executemany("REPLACE INTO lives VALUES (?, ?, x'', ?)", lives)
                self._db.execute("DELETE FROM lives WHERE id = ? AND life > ?", [engine_id, count])
                query = "UPDATE lives SET fingerprints = ? WHERE id = ? AND life = ?"
                self._db.execute(query, [fingerprints, engine_id, count])
            return applied

    @_on_its_thread
    def set_aside(self, engine_id: str, rows: Sequence[bytes], schema: bytes) -> None:
        with self._writing():
            self._require(schema)
            query = "INSERT OR IGNORE INTO unreadable VALUES (?, ?)"
            self._db.executemany(query, [(engine_id, row) for row in rows])

    @_on_its_thread
    def delete(self, engine_id: str, schema: bytes, token: bytes = b"") -> bool:
        with self._writing():
            self._require(schema)
            if token and not (self._heads([engine_id])[0] or b"").startswith(token):
                return False
            for table in ("engines", "readings", "lives", "unreadable"):
                self._db.execute(f"DELETE FROM {table} WHERE id = ?", [engine_id])
            return True

    async def confirm(self, engine_ids: Sequence[str]) -> None:
        """A commit is synced before anyone can read it."""

    @_on_its_thread
    def ranked(self, bands: Sequence[int], start: int, limit: int) -> list[tuple[int, str]]:
        query = (
            f"SELECT rank % {BAND_SIZE}, id FROM engines WHERE rank BETWEEN ? AND ? "
            "ORDER BY rank, id LIMIT ?"
        )
        streams = (self._db.execute(query, [*span(band, start), limit]) for band in bands)
        return sorted(entry for stream in streams for entry in stream)[:limit]

    @_on_its_thread
    def counts(self) -> list[int]:
        counts = dict(self._db.execute("SELECT band, engines FROM counts"))
        return [counts[band] for band in BANDS]

    @_on_its_thread
    def scan(self, cursor: str | None) -> tuple[list[str], str | None]:
        query = "SELECT id FROM engines WHERE id > ? ORDER BY id LIMIT ?"
        engine_ids = [one for (one,) in self._db.execute(query, [cursor or "", SCAN_STEP])]
        return engine_ids, engine_ids[-1] if len(engine_ids) == SCAN_STEP else None

    @_on_its_thread
    def read_note(self, name: str) -> bytes:
        return self._note(name)

    @_on_its_thread
    def swap_note(self, name: str, expected: bytes, note: bytes) -> bytes:
        with self._writing():
            if (current := self._note(name)) != expected:
                return current
            self._db.execute("REPLACE INTO notes VALUES (?, ?)", [name, note])
            return note

    async def spread_schema(self, schema: bytes) -> bool:
        return True

    @_on_its_thread
    def check(self) -> None:
        with self._writing():
            self._db.execute("REPLACE INTO notes VALUES ('probe', ?)", [os.urandom(8)])

    async def close(self) -> None:
        await asyncio.wrap_future(self.thread.submit(self._db.close))
        self.thread.shutdown()
