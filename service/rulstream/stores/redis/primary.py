"""A Redis server that takes our writes, and what it takes for them not to be lost."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError, ResponseError

from rulstream.stores.redis.node import Command, Node, as_fields, cause_of
from rulstream.stores.redis.url import Address

logger = logging.getLogger(__name__)

REPLICA_WAIT_MILLISECONDS = 2000
# A replica that leaves may have been promoted, and then what this primary takes is thrown away.
# So it is waited for until the news of a failover would have arrived.
GRACE_SECONDS = 10.0
# A write does not rely on an older look at the server.
FRESH_SECONDS = 2.0
# Where INFO is denied, WAIT for more replicas than there can be tells how many answer.
ROLL_CALL = (b"WAIT", 1000, 200)
DURABLE = {"appendonly": "yes", "appendfsync": "always"}


def _is_acknowledging(line_of_info: str) -> bool:
    """A replica is `online` while it still loads the data, but has acknowledged nothing yet."""
    return "state=online" in line_of_info and ",offset=0," not in line_of_info


class Primary(Node):
    """`wait_replicas` is how many must have a write; None means all that are in step."""

    def __init__(
        self, address: Address, options: dict[str, Any], wait_replicas: int | None
    ) -> None:
        super().__init__(address, options)
        self._wait_replicas = wait_replicas
        self._online = 0
        self._online_at = 0.0
        self._inspected_at: float | None = None
        self._inspection: asyncio.Task[None] | None = None
        self._eviction: str | None = None
        self._denied: set[bytes | int] = set()

    @property
    def replicas_awaited(self) -> int:
        return self._online if self._wait_replicas is None else self._wait_replicas

    async def send(
        self,
        commands: Sequence[Command],
        writes: bool = False,
        expected: tuple[type[ResponseError], ...] = (),
    ) -> list[Any]:
        if not writes:
            return await super().send(commands, writes, expected)
        if self._inspected_at is None or time.monotonic() > self._inspected_at + FRESH_SECONDS:
            await self._inspect()
        self._refuse_eviction()
        if not (wanted := self.replicas_awaited):
            return await super().send(commands, writes, expected)
        wait = (b"WAIT", wanted, REPLICA_WAIT_MILLISECONDS)
        *replies, reached = await super().send([*commands, wait], writes, expected)
        if reached < wanted:
            raise RedisError(
                f"{reached} of the replicas of {self} took the write, and {wanted} must "
                "(see --wait-replicas)"
            )
        return replies

    async def check_at_start(self) -> None:
        """Refuse a server that could never take our writes."""
        await self._inspect()
        self._refuse_eviction()
        if self.replicas_awaited:
            try:
                await self.ask((b"WAIT", 0, 1))
            except ResponseError as error:
                raise RedisError(
                    f"{self} can't wait for its replicas ({cause_of(error)}). With "
                    "--wait-replicas 0 it is served, and a failover can lose readings"
                ) from None

    def _refuse_eviction(self) -> None:
        if self._eviction:
            raise RedisError(
                f"{self} has maxmemory-policy {self._eviction}, so it deletes engines when it is "
                "full. Set maxmemory-policy noeviction"
            )

    def inspect_soon(self) -> None:
        """In a task of its own, so that a hung server holds up no look at the others."""
        if not self._inspection or self._inspection.done():
            self._inspection = asyncio.create_task(self._inspect_quietly())

    async def _inspect_quietly(self) -> None:
        with suppress(RedisError):  # the next write meets the same fault, and reports it
            await self._inspect()

    async def aclose(self) -> None:
        if self._inspection:
            self._inspection.cancel()
            await asyncio.wait([self._inspection])
        await super().aclose()

    async def _inspect(self) -> None:
        """Learn its replicas and eviction policy, both of which can change while we run."""
        info = await self._info(b"memory", b"replication")
        memory = info or await self._configuration("maxmemory", "maxmemory-policy")
        policy = memory.get("maxmemory_policy") or memory.get("maxmemory-policy", "")
        # The other policies evict only keys that expire, and ours never do.
        evicts = policy.startswith("allkeys") and memory.get("maxmemory") != "0"
        self._eviction = policy if evicts else None
        if self._wait_replicas is None:
            online = sum(map(_is_acknowledging, info.values()))
            self._note_replicas(online if info else await self._roll_call())
        first, self._inspected_at = self._inspected_at is None, time.monotonic()
        if first:
            await self._warn_if_forgetful()

    def _note_replicas(self, online: int) -> None:
        now = time.monotonic()
        if online < self._online:
            if now < self._online_at + GRACE_SECONDS:
                return
            logger.warning("Redis at %s has lost a replica: writes now wait for %d", self, online)
        self._online, self._online_at = online, now

    async def _roll_call(self) -> int:
        was_denied = ROLL_CALL[0] in self._denied
        answered = await self._ask_unless_denied(ROLL_CALL)
        if not answered and not was_denied:
            logger.warning(
                "Redis at %s denies both INFO and WAIT, so no replica is waited for, and a "
                "failover can lose acknowledged readings. Allow WAIT, or give --wait-replicas 0",
                self,
            )
        return sum(answered)

    async def _warn_if_forgetful(self) -> None:
        found = await self._configuration(*DURABLE)
        if aof_enabled := (await self._info(b"persistence")).get("aof_enabled"):
            found["appendonly"] = "yes" if aof_enabled == "1" else "no"
        # INFO does not tell `appendfsync`, so on its word alone a server with a log passes.
        if found.get("appendonly") != "yes" or found.get("appendfsync", "always") != "always":
            weak = [" ".join(pair) for pair in DURABLE.items() if pair not in found.items()]
            message = "Redis at %s can lose acknowledged readings unless it has: %s"
            logger.warning(message, self, ", ".join(weak))

    async def _info(self, *sections: bytes) -> dict[str, str]:
        texts = await self._ask_unless_denied(*((b"INFO", section) for section in sections))
        lines = b"\n".join(texts).decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    async def _configuration(self, *names: str) -> dict[str, str]:
        replies = await self._ask_unless_denied((b"CONFIG", b"GET", *map(str.encode, names)))
        found = as_fields(replies[0]) if replies else {}
        return {name.decode(): value.decode() for name, value in found.items()}

    async def _ask_unless_denied(self, *commands: Command) -> list[Any]:
        """No replies where the server or its access rules deny the command, as managed ones do."""
        verb = commands[0][0]
        if verb in self._denied:
            return []
        try:
            return await self.ask(*commands)
        except ResponseError as error:
            if str(error).startswith("BUSY"):  # a slow script, which passes
                raise
            self._denied.add(verb)
            return []
