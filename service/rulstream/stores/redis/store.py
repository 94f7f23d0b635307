"""The Redis store. Engines fall into fixed buckets; a bucket's keys share one Cluster slot."""

import struct
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import Any, TypeVar

from rulstream.errors import InvalidInput
from rulstream.stores.contract import SCHEMA_NOTE, Commit, Refiling, SchemaChanged, StoredEngine
from rulstream.stores.ranks import BAND_SIZE, BANDS, span
from rulstream.stores.redis.link import Command, Link

BUCKETS = 32
_ENGINE_KEYS = (b"head:", b"window:", b"lives:", b"fingerprints:", b"unreadable:")
SCAN_STEP = 500

# Sent whole each time: hashing them costs microseconds, and a restart or failover can't lose them.
COMMIT, DELETE, LOAD_ENGINES, LOAD_LIFE, RANKED, SET_ASIDE, SPREAD_SCHEMA, SWAP_NOTE = (
    files(__package__).joinpath(f"lua/{name}.lua").read_bytes()
    for name in (
        "commit",
        "delete",
        "load_engines",
        "load_life",
        "ranked",
        "set_aside",
        "spread_schema",
        "swap_note",
    )
)

Item = TypeVar("Item")


def _script(source: bytes, keys: Sequence[bytes], *arguments: bytes | int) -> Command:
    return (b"EVAL", source, len(keys), *keys, *arguments)


def _bucket(engine_id: str) -> int:
    return zlib.crc32(engine_id.encode()) % BUCKETS


class RedisStore:
    def __init__(self, link: Link, fleet: str = "") -> None:
        self._link = link
        own = b"fleet:%s:" % fleet.encode() if fleet else b""
        self._prefixes = [b"rulstream:{%d}:%s" % (bucket, own) for bucket in range(BUCKETS)]
        self._indexes, self._heads, self._windows, self._schemas = (
            [prefix + kind for prefix in self._prefixes]
            for kind in (b"index", b"head:", b"window:", b"note:" + SCHEMA_NOTE.encode())
        )

    def _keys(self, engine_id: str, *kinds: bytes) -> list[bytes]:
        name = engine_id.encode()
        prefix = self._prefixes[_bucket(engine_id)]
        return [prefix + kind if kind == b"index" else prefix + kind + name for kind in kinds]

    def _note_key(self, name: str) -> bytes:
        return self._prefixes[0] + b"note:" + name.encode()

    def _commit_command(
        self,
        commits: Sequence[Commit],
        schema_key: bytes,
        schema: bytes,
        refiling: Refiling | None = None,
    ) -> Command:
        """As `commit.lua` describes. Each argument costs Redis time, so the counts go as one."""
        keys: list[bytes] = []
        plan: list[int] = []
        arguments: list[bytes | int] = []
        places: dict[int, int] = {}
        first_place = 2 * len(commits) + 1
        for engine_id, token, held, head, rows, keep, rank in commits:
            name = engine_id.encode()
            bucket = zlib.crc32(name) % BUCKETS
            keys += (self._heads[bucket] + name, self._windows[bucket] + name)
            plan += (held, keep, len(rows), places.setdefault(bucket, first_place + len(places)))
            arguments += (name, token, head, b"%d" % rank)
            arguments += rows
        keys += [self._indexes[bucket] for bucket in places]
        if refiling:
            keys += self._keys(commits[0].engine_id, b"lives:", b"fingerprints:")
            arguments += (refiling.closed, refiling.fingerprints)
            for life_and_record in refiling.records.items():
                arguments += life_and_record
        keys.append(schema_key)
        return _script(COMMIT, keys, struct.pack(f"<{len(plan)}I", *plan), *arguments, schema)

    def _schema_key(self, engine_id: str) -> bytes:
        """A script sees only one slot of a sharded Redis, so there each bucket has a copy."""
        return self._schemas[_bucket(engine_id) if self._link.sharded else 0]

    async def _for_each(
        self,
        engine_ids: Sequence[str],
        items: Sequence[Item],
        command: Callable[[Sequence[Item], bytes], Command],
        unpack: Callable[[Any], Sequence[Any]] = list,
        *,
        writes: bool = False,
    ) -> Sequence[Any]:
        """One reply for each engine's item: from one command, or if sharded from one a bucket.

        `command` is given some items and their schema's key, and `unpack` is given its answer.
        """
        if not items:
            return []
        if not self._link.sharded:
            (whole,) = await self._link.run([command(items, self._schemas[0])], writes=writes)
            return unpack(whole)
        groups: dict[int, list[int]] = {}
        for number, engine_id in enumerate(engine_ids):
            groups.setdefault(_bucket(engine_id), []).append(number)
        commands = [
            command([items[number] for number in group], self._schemas[bucket])
            for bucket, group in groups.items()
        ]
        answers = await self._link.run(commands, writes=writes)
        replies: list[Any] = [None] * len(items)
        for group, answer in zip(groups.values(), answers, strict=True):
            for number, reply in zip(group, unpack(answer), strict=True):
                replies[number] = reply
        return replies

    async def _load_strings(
        self, kind: bytes, engine_ids: Sequence[str], schema: bytes | None
    ) -> list[bytes | None]:
        def command(some: Sequence[bytes], schema_key: bytes) -> Command:
            return (b"MGET", schema_key, *some)

        names = map(str.encode, engine_ids)
        keys = [self._prefixes[zlib.crc32(name) % BUCKETS] + kind + name for name in names]
        return list(await self._for_each(engine_ids, keys, command, partial(_after_schema, schema)))

    async def load_heads(
        self, engine_ids: Sequence[str], schema: bytes | None
    ) -> list[bytes | None]:
        return await self._load_strings(b"head:", engine_ids, schema)

    async def load_fingerprints(self, engine_ids: Sequence[str]) -> list[bytes | None]:
        return await self._load_strings(b"fingerprints:", engine_ids, None)

    async def load_engines(
        self, engine_ids: Sequence[str], schema: bytes | None
    ) -> list[StoredEngine]:
        def command(some: Sequence[str], schema_key: bytes) -> Command:
            keys = [key for one in some for key in self._keys(one, b"head:", b"window:", b"lives:")]
            return _script(LOAD_ENGINES, [schema_key, *keys])

        replies = await self._for_each(
            engine_ids, engine_ids, command, partial(_after_schema, schema)
        )
        return [StoredEngine(*reply) for reply in replies]

    async def load_closed_lives(self, lives: Sequence[tuple[str, int]]) -> list[bytes | None]:
        return await self._link.run(
            [
                _script(LOAD_LIFE, self._keys(engine_id, b"lives:"), life)
                for engine_id, life in lives
            ]
        )

    async def commit(self, commits: Sequence[Commit], schema: bytes) -> list[bool]:
        engine_ids = [commit.engine_id for commit in commits]
        command = partial(self._commit_command, schema=schema)
        digits = await self._for_each(engine_ids, commits, command, writes=True)
        applied = ord("1")
        return [digit == applied for digit in digits]

    async def refile(self, commit: Commit, refiling: Refiling, schema: bytes) -> bool:
        command = self._commit_command(
            [commit], self._schema_key(commit.engine_id), schema, refiling
        )
        return await self._link.run([command], writes=True) == [b"1"]

    async def set_aside(self, engine_id: str, rows: Sequence[bytes], schema: bytes) -> None:
        keys = [self._schema_key(engine_id), *self._keys(engine_id, b"unreadable:")]
        await self._write_under_schema(_script(SET_ASIDE, keys, schema, *rows))

    async def delete(self, engine_id: str, schema: bytes, token: bytes = b"") -> bool:
        keys = [self._schema_key(engine_id), *self._keys(engine_id, b"index", *_ENGINE_KEYS)]
        return await self._write_under_schema(
            _script(DELETE, keys, schema, engine_id.encode(), token)
        )

    async def _write_under_schema(self, command: Command) -> bool:
        (done,) = await self._link.run([command], writes=True)
        if done is None:
            raise SchemaChanged
        return bool(done)

    async def confirm(self, engine_ids: Sequence[str]) -> None:
        # WAIT covers only its own connection's writes, so make one behind the engines' commits.
        if self._link.waits_for_replicas:
            await self._probe({self._indexes[_bucket(engine_id)] for engine_id in engine_ids})

    async def check(self) -> None:
        await self._probe(set(self._indexes if self._link.sharded else self._indexes[:1]))

    async def _probe(self, indexes: set[bytes]) -> None:
        await self._link.run([(b"SET", key + b":probe", b"1") for key in indexes], writes=True)

    async def ranked(self, bands: Sequence[int], start: int, limit: int) -> list[tuple[int, str]]:
        where = [start, BAND_SIZE - 1, *(band * BAND_SIZE for band in sorted(bands, reverse=True))]
        # Buckets are filled evenly, so a small share from each nearly always holds the page.
        for share in (2 * limit // BUCKETS + 6, limit):
            commands = [_script(RANKED, [index], share, *where) for index in self._indexes]
            answers = await self._link.run(commands)
            streams = [_places(stream) for answer in answers for stream in answer]
            page = sorted(entry for stream in streams for entry in stream)[:limit]
            cut_short = [stream[-1] for stream in streams if len(stream) == share]
            if not cut_short or (len(page) == limit and page[-1] <= min(cut_short)):
                break
        return page

    async def counts(self) -> list[int]:
        commands = [(b"ZCOUNT", index, *span(band)) for band in BANDS for index in self._indexes]
        counts = await self._link.run(commands)
        return [sum(counts[band * BUCKETS : (band + 1) * BUCKETS]) for band in BANDS]

    async def scan(self, cursor: str | None) -> tuple[list[str], str | None]:
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 20):
            raise InvalidInput("cursor: use the `next` of an earlier reply")
        position, bucket = divmod(int(cursor or 0), BUCKETS)
        engine_ids: list[str] = []
        while len(engine_ids) < SCAN_STEP:
            command = (b"ZSCAN", self._indexes[bucket], position, b"COUNT", SCAN_STEP)
            ((following, entries),) = await self._link.run([command])
            engine_ids += [name.decode() for name in entries[::2]]
            position = int(following)
            bucket += not position
            if bucket == BUCKETS:
                return engine_ids, None
        return engine_ids, str(position * BUCKETS + bucket)

    async def read_note(self, name: str) -> bytes:
        (note,) = await self._link.run([(b"GET", self._note_key(name))])
        return note or b""

    async def swap_note(self, name: str, expected: bytes, note: bytes) -> bytes:
        (current,) = await self._link.run(
            [_script(SWAP_NOTE, [self._note_key(name)], expected, note)]
        )
        return bytes(current)

    async def spread_schema(self, schema: bytes) -> bool:
        if not self._link.sharded:
            return True
        return all(
            await self._link.run(
                [_script(SPREAD_SCHEMA, [key], schema) for key in self._schemas[1:]]
            )
        )

    async def close(self) -> None:
        await self._link.close()


def _after_schema(schema: bytes | None, answer: list[Any]) -> list[Any]:
    """The rest of an answer that begins with the stored schema."""
    if schema is not None and answer[0] != schema:
        raise SchemaChanged
    return answer[1:]


def _places(stream: list[bytes]) -> list[tuple[int, str]]:
    pairs = zip(stream[::2], stream[1::2], strict=True)
    return [(int(float(rank)) % BAND_SIZE, name.decode()) for name, rank in pairs]
