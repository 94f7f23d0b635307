"""Keeps silent and stalled connections from using up a worker's file descriptors and memory."""

import asyncio
import heapq
import logging
import sys
import time
from contextlib import suppress
from typing import Protocol

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 10_000
SWEEP_SECONDS = 0.5


class OpenConnection(Protocol):
    transport: asyncio.Transport
    heard_at: float

    @property
    def waits_for_client(self) -> bool: ...

    def enforce_deadlines(self, now: float) -> None: ...


class ConnectionLimits:
    """One timer serves all of a worker's connections, as one for each request would cost more
    than parsing it."""

    def __init__(self) -> None:
        self._capacity, self._dropped = _capacity(), 0
        self._connections: set[OpenConnection] = set()
        self._timer: asyncio.TimerHandle | None = None

    def admit(self, connection: OpenConnection) -> None:
        if len(self._connections) >= self._capacity:
            self._make_room()
        self._connections.add(connection)
        self._timer = self._timer or self._sweep_later()

    def forget(self, connection: OpenConnection) -> None:
        self._connections.discard(connection)

    def _make_room(self) -> None:
        """Drop those that have been silent the longest: many at once, as finding them is slow."""
        waiting = [one for one in self._connections if one.waits_for_client]
        dropped = heapq.nsmallest(1 + self._capacity // 16, waiting, key=lambda one: one.heard_at)
        for connection in dropped:
            self.forget(connection)
            connection.transport.abort()
        self._dropped += len(dropped)

    def _sweep_later(self) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        self._timer = self._sweep_later() if self._connections else None
        if self._dropped:
            logger.warning(
                "At the limit of %d connections: closed %d silent ones.",
                self._capacity,
                self._dropped,
            )
        self._dropped, now = 0, time.monotonic()
        for connection in list(self._connections):
            connection.enforce_deadlines(now)


def _capacity() -> int:
    """How many connections the process may hold, when each may be reading a static file."""
    if sys.platform == "win32":
        # Several workers share their socket through `select`, which takes 512 sockets there.
        selects = isinstance(asyncio.get_running_loop(), asyncio.SelectorEventLoop)
        return 384 if selects else MAX_CONNECTIONS
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 3 * MAX_CONNECTIONS if most < 0 else min(3 * MAX_CONNECTIONS, most)
    if 0 <= allowed < wanted:  # often 1,024, though the process is free to raise it
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
            allowed = wanted
    return MAX_CONNECTIONS if allowed < 0 else min(MAX_CONNECTIONS, allowed * 2 // 5)
