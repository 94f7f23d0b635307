"""The line to Redis: commands in, raw replies out, within a deadline."""

import asyncio
from collections.abc import Sequence
from typing import Any, Protocol

from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError, RedisError

from rulstream.errors import Unavailable

Command = tuple[bytes | int, ...]
DEADLINE_SECONDS = 3.0
MAX_CONNECTIONS = 32


class Link(Protocol):
    clustered: bool
    wait_replicas: int

    async def run(self, commands: Sequence[Command], *, writes: bool = False) -> list[Any]:
        """RESP2 replies, in order. The first key of a command decides its slot.

        Every command is safe to send twice. With `writes`, wait for the replicas too.
        """

    async def close(self) -> None: ...


class PrimaryLink:
    """One primary, over redis-py's connections; its client's per-command work is left out."""

    clustered = False

    def __init__(self, pool: ConnectionPool, wait_replicas: int) -> None:
        self.wait_replicas = wait_replicas
        self._pool = pool
        self._idle: list[AbstractConnection] = []
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def run(self, commands: Sequence[Command], *, writes: bool = False) -> list[Any]:
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), self._slots:
                connection = self._idle.pop() if self._idle else self._pool.make_connection()
                try:
                    try:
                        return await self._exchange(connection, commands)
                    except ConnectionError:  # it may have been closed while idle
                        return await self._exchange(connection, commands)
                finally:
                    self._idle.append(connection)
        except TimeoutError as error:
            raise Unavailable(f"Redis did not answer in {DEADLINE_SECONDS:g} s") from error
        except RedisError as error:
            raise Unavailable(f"Redis is unavailable: {error}") from error

    async def _exchange(
        self, connection: AbstractConnection, commands: Sequence[Command]
    ) -> list[Any]:
        try:
            await connection.send_packed_command(connection.pack_commands(commands), False)
            return [await connection.read_response() for _ in commands]
        except BaseException:
            await connection.disconnect(nowait=True)  # replies may be left unread
            raise

    async def close(self) -> None:
        for connection in self._idle:
            await connection.disconnect()


async def connect(url: str, wait_replicas: int = 0) -> Link:
    pool = ConnectionPool.from_url(url, protocol=2, socket_timeout=None, socket_read_size=1 << 20)
    return PrimaryLink(pool, wait_replicas)
