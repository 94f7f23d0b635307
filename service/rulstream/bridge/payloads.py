"""A message's topic and payload as rows of a bulk request. The service checks their values."""

import codecs
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from rulstream.bridge.inbox import MOST_BYTES, Arrival
from rulstream.bridge.topics import TopicPattern
from rulstream.errors import CannotStart, InvalidInput, TooLarge
from rulstream.messages import sparkplug
from rulstream.messages.fields import Fields
from rulstream.messages.message import Message, Metric
from rulstream.messages.options import MessageOptions
from rulstream.messages.reader import Reader
from rulstream.model.bundle import Manifest
from rulstream.readings import timestamp

TOPICS_REMEMBERED = 2**15


class Source(NamedTuple):
    """What a topic says."""

    engine: str | None
    tag: str | None
    node: sparkplug.Address | None


Content = object
"""JSON, a bare word, Sparkplug's metrics, or the `InvalidInput` that says why it is none."""


class Decoder:
    """The half of the work that needs no model. Give it each message once, in their order."""

    def __init__(self, patterns: Sequence[TopicPattern]) -> None:
        self._patterns, self.births, self._connection = patterns, sparkplug.Births(), 0
        self._source = lru_cache(TOPICS_REMEMBERED)(self._find_source)

    def decode(self, arrival: Arrival) -> tuple[Source, Content] | None:
        """None for a message that is not meant as a reading."""
        source = self._source(arrival.topic)
        # An empty message only clears a retained one.
        if not source or not arrival.payload:
            return None
        try:
            if len(arrival.payload) > MOST_BYTES:
                raise InvalidInput(f"it is over the limit of {MOST_BYTES:,} bytes")
            if not source.node:
                return source, _json(arrival.payload, bool(source.tag))
            if arrival.connection != self._connection:
                self._connection = arrival.connection
                self.births.forget()
            metrics = self.births.metrics(source.node, arrival.payload)
            return (source, metrics) if metrics else None
        except InvalidInput as error:
            return source, error

    def _find_source(self, topic: str) -> Source | None:
        for pattern in self._patterns:
            if (names := pattern.names(topic)) is not None:
                return Source(names.get("engine"), names.get("sensor"), sparkplug.address_of(topic))
        return None


class PayloadReader:
    def __init__(
        self, patterns: Sequence[TopicPattern], manifest: Manifest, options: MessageOptions
    ) -> None:
        self.manifest, self._timed = manifest, manifest.timing is not None
        if not self._timed and any(pattern.single_values for pattern in patterns):
            raise CannotStart(
                f"Sparkplug, or a topic with {{sensor}}, needs a timed model, and {manifest.id} "
                "counts cycles: publish whole readings, or train with --step"
            )
        self._reader = Reader(Fields(manifest), options)
        self._senders_of_readings: set[tuple[str, ...]] = set()

    def read(self, arrival: Arrival, source: Source, content: Content) -> Message:
        """With neither rows nor causes, the message is to be ignored."""
        try:
            if isinstance(content, InvalidInput):
                raise content
            if source.node and isinstance(content, list):
                message = self._from_sparkplug(source.node, source.engine, content)
            else:
                now = arrival.arrived_at if self._timed else 0
                message = self._reader.read(content, source.engine, source.tag, now)
                if not (message.rows or message.causes):
                    message.refuse("it holds no value")
        except (InvalidInput, TooLarge) as error:
            message = Message()
            message.refuse(str(error))
        if self._timed and arrival.retained:  # nothing tells how old an undated value is
            message.rows = [row for row in message.rows if "time" in row]
        elif self._timed:
            for row in message.rows:
                if "time" not in row:
                    row["time"] = timestamp(arrival.arrived_at)
        return message

    def _from_sparkplug(
        self, address: sparkplug.Address, engine: str | None, metrics: list[Metric]
    ) -> Message:
        message = self._reader.read_metrics(metrics, engine, address.device or address.node)
        sender = address.group, address.node, address.device
        if message.rows and len(self._senders_of_readings) < sparkplug.MOST_BIRTHS:
            self._senders_of_readings.add(sender)
        # Only what has changed is sent, and a node's birth may only tell of the node itself.
        if message.all_unknown and (
            address.kind == "NBIRTH" or sender in self._senders_of_readings
        ):
            message.causes.clear()
        return message


def _json(payload: bytes, is_one_value: bool) -> object:
    payload = payload.removeprefix(codecs.BOM_UTF8)
    try:
        sent = orjson.loads(payload)
    except orjson.JSONDecodeError as error:
        if is_one_value and not payload.lstrip().startswith((b"{", b"[")):
            return payload.decode(errors="replace")  # a word without quotes
        raise InvalidInput(f"it is not JSON: {error}") from None
    if not (is_one_value or isinstance(sent, dict | list)):
        raise InvalidInput("it is no JSON object; for single values, put {sensor} in --topic")
    return sent
