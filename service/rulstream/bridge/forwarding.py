"""From the inbox into the service. A message leaves once it is stored, or is a dead letter."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

from rulstream.bridge.inbox import Arrival, Inbox
from rulstream.bridge.payloads import Content, Decoder, PayloadReader, Source
from rulstream.bridge.publishing import Publisher
from rulstream.bridge.tally import Tally
from rulstream.bridge.topics import TopicPattern
from rulstream.client import AsyncClient
from rulstream.errors import InvalidInput, RulstreamError, TooLarge, Unavailable
from rulstream.messages.message import Row
from rulstream.messages.options import MessageOptions
from rulstream.messages.sparkplug import BirthMissed

RETRY_SECONDS = 0.5
# A rolling restart can bring another model without a failed request.
MODEL_SECONDS = 10

Decoded = tuple[Source, Content] | None


class Forwarder:
    def __init__(
        self,
        client: AsyncClient,
        patterns: Sequence[TopicPattern],
        options: MessageOptions,
        publisher: Publisher,
        tally: Tally,
    ) -> None:
        self._client, self._patterns, self._options = client, patterns, options
        self._publisher, self._tally = publisher, tally
        self._decoder = Decoder(patterns)
        self._reader: PayloadReader | None = None
        self._model_due = 0.0
        self._has_stored = False

    async def run(self, inbox: Inbox, acknowledge: Callable[[list[Arrival]], None]) -> None:
        await self._deliver([], [])
        while True:
            batch = await inbox.oldest()
            self._decoder.births.expect_gaps(inbox.has_backlog)
            decoded = [
                None if self._publisher.is_own(one.topic) else self._decoder.decode(one)
                for one in batch
            ]
            if unborn := [
                source.node
                for source, content in filter(None, decoded)
                if source.node and isinstance(content, BirthMissed)
            ]:
                await self._publisher.ask_for_births(unborn)
            if causes := await self._deliver(batch, decoded):
                await self._publisher.send_dead_letters(
                    [(batch[place], cause) for place, cause in sorted(causes.items())]
                )
            inbox.remove(len(batch))
            acknowledge(batch)

    async def _deliver(self, batch: list[Arrival], decoded: list[Decoded]) -> dict[int, str]:
        """The cause for each message that is refused, whole or in part.

        A wrong key, address or model ends this only before anything was stored.
        """
        while True:
            try:
                causes = await self._try_to_deliver(batch, decoded)
                self._tally.up("service", self._client.url)
                return causes
            except RulstreamError as error:
                passing = isinstance(error, Unavailable) or error.status >= 500
                if not (passing or self._has_stored):
                    raise
                self._tally.down("service", str(error))
                self._model_due = 0
                await asyncio.sleep(RETRY_SECONDS)

    async def _current_reader(self) -> PayloadReader:
        if not self._reader or time.monotonic() > self._model_due:
            manifest = await self._client.manifest()
            if not self._reader or self._reader.manifest != manifest:
                self._reader = PayloadReader(self._patterns, manifest, self._options)
            self._model_due = time.monotonic() + MODEL_SECONDS
        return self._reader

    async def _try_to_deliver(self, batch: list[Arrival], decoded: list[Decoded]) -> dict[int, str]:
        reader = await self._current_reader()
        rows: list[Row] = []
        places: list[int] = []
        causes: dict[int, str] = {}
        for place, (arrival, found) in enumerate(zip(batch, decoded, strict=True)):
            if found:
                message = reader.read(arrival, *found)
                rows += message.rows
                places += [place] * len(message.rows)
                if message.causes:
                    causes[place] = message.cause
                elif message.unknown:
                    self._tally.unknown(message.unknown)
        ignored = len(batch) - len(causes.keys() | places)
        stored, duplicates = await self._store(rows, places, causes)
        self._has_stored |= bool(rows)
        self._tally.count(stored=stored, duplicate=duplicates, ignored=ignored)
        return causes

    async def _store(
        self, rows: list[Any], places: list[int], causes: dict[int, str]
    ) -> tuple[int, int]:
        """How many of these rows were new, and how many not. The others' causes are added."""
        try:
            reply = await self._client.send_many(rows)
        except (InvalidInput, TooLarge) as error:
            # One row can spoil a whole request, as by its nesting. Halving finds it.
            if len(rows) == 1:
                causes.setdefault(places[0], str(error))
                return 0, 0
            middle = len(rows) // 2
            first = await self._store(rows[:middle], places[:middle], causes)
            second = await self._store(rows[middle:], places[middle:], causes)
            return first[0] + second[0], first[1] + second[1]
        for one in reply["rejected"]:
            causes.setdefault(places[one["index"]], one["detail"])
        return reply["accepted"], reply["duplicates"]
