"""The messages that have arrived and are not stored yet. Its size is bounded."""

import asyncio
import itertools
from collections import deque
from typing import NamedTuple

MOST_BYTES = 4 * 2**20  # in one message: a batch of some 20,000 values
# The broker is asked to send no more than this before they are acknowledged.
WINDOW = 20_000
# Beyond these the socket is left unread. QoS 0, and some brokers, pay no heed to the window.
MOST_HELD, MOST_HELD_BYTES = 2 * WINDOW, 64 * 2**20
BATCH, BATCH_BYTES = 5_000, 4 * 2**20


class Arrival(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    arrived_at: float
    connection: int
    """The number of the connection that brought it. Only that one can acknowledge it."""
    packet_id: int
    """0 at QoS 0, which has no acknowledgement."""

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload)


class Inbox:
    def __init__(self) -> None:
        self._messages: deque[Arrival] = deque()
        self._bytes = 0
        self.has_backlog = False
        """From when it is full until it is empty. Meanwhile a broker may drop messages at QoS 0."""
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def full(self) -> bool:
        return len(self._messages) >= MOST_HELD or self._bytes >= MOST_HELD_BYTES

    def add(self, message: Arrival) -> None:
        self._messages.append(message)
        self._bytes += message.size
        self.has_backlog = self.has_backlog or self.full
        self._filled.set()

    async def oldest(self) -> list[Arrival]:
        """The next batch, once there is a message. They stay until `remove`."""
        while not self._messages:
            self._filled.clear()
            await self._filled.wait()
        batch = list(itertools.islice(self._messages, BATCH))
        if self._bytes <= BATCH_BYTES:
            return batch
        sizes = itertools.accumulate(message.size for message in batch)
        return batch[: max(1, sum(size <= BATCH_BYTES for size in sizes))]

    def remove(self, count: int) -> None:
        self._bytes -= sum(self._messages.popleft().size for _ in range(count))
        self.has_backlog = self.has_backlog and bool(self._messages)
        self._emptied.set()

    async def drained(self) -> None:
        while self._messages:
            self._emptied.clear()
            await self._emptied.wait()
