"""What the bridge publishes: dead letters, and Sparkplug's requests for births.

It has a connection of its own, opened when first needed. A broker may answer a forbidden or
oversized message by hanging up, and that must not cost the subscription.
"""

import asyncio
import base64
import time
from collections.abc import Callable, Sequence

import orjson
from paho.mqtt import client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from rulstream.bridge.broker import KEEPALIVE_SECONDS, Broker
from rulstream.bridge.inbox import Arrival
from rulstream.bridge.tally import Tally
from rulstream.bridge.topics import DEAD_LETTERS
from rulstream.messages.sparkplug import Address, rebirth_request
from rulstream.readings import timestamp

# A broker that takes no dead letter for this long is left alone for a while, so that it does not
# hold the good messages up. Meanwhile they go to the log.
PATIENCE_SECONDS, PAUSE_SECONDS = 5, 60
REBIRTH_SECONDS = 30
POLL_SECONDS = 0.002


class Publisher:
    def __init__(self, broker: Broker, client_id: str, topic: str, tally: Tally) -> None:
        self._broker, self._client_id, self._topic, self._tally = broker, client_id, topic, tally
        self._client: mqtt.Client | None = None
        self._answers: dict[int, ReasonCode] = {}
        self._paused_until = 0.0
        self._asked_at: dict[str, float] = {}

    def is_own(self, topic: str) -> bool:
        """A dead letter that came back by a wildcard would be refused again, without end."""
        return topic == self._topic or topic == DEAD_LETTERS

    async def send_dead_letters(self, refused: Sequence[tuple[Arrival, str]]) -> None:
        """Returns once each is with the broker, or whole in the log."""
        letters = [_letter(arrival, cause) for arrival, cause in refused]
        taken = [False] * len(letters)
        if time.monotonic() > self._paused_until:
            taken = await self._publish([(self._topic, orjson.dumps(one)) for one in letters])
        for letter, is_taken in zip(letters, taken, strict=True):
            self._tally.bad(letter, is_taken)

    async def ask_for_births(self, addresses: Sequence[Address]) -> None:
        now = time.monotonic()
        asked = {topic: at for topic, at in self._asked_at.items() if now < at + REBIRTH_SECONDS}
        topics = {one.command_topic for one in addresses} - asked.keys()
        self._asked_at = asked | dict.fromkeys(topics, now)
        if topics and now > self._paused_until:
            # Sparkplug has commands sent at QoS 0.
            await self._publish([(one, rebirth_request(time.time())) for one in topics], qos=0)

    async def close(self) -> None:
        if client := self._client:
            self._client = None
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)

    async def _publish(self, messages: list[tuple[str, bytes]], qos: int = 1) -> list[bool]:
        """Which of them the broker took."""
        client, answers = self._client or self._open(), self._answers
        answers.clear()
        if await self._wait(lambda: int(client.is_connected()), 1):
            numbers = [client.publish(topic, payload, qos).mid for topic, payload in messages]
            await self._wait(answers.__len__, len(numbers))
            return [one in answers and not answers[one].is_failure for one in numbers]
        return [False] * len(messages)

    async def _wait(self, progress: Callable[[], int], goal: int) -> bool:
        reached, since = 0, time.monotonic()
        while (now_at := progress()) < goal:
            if now_at > reached:
                reached, since = now_at, time.monotonic()
            elif time.monotonic() > since + PATIENCE_SECONDS:
                await self.close()
                self._paused_until = time.monotonic() + PAUSE_SECONDS
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    def _open(self) -> mqtt.Client:
        client = self._client = self._broker.client(self._client_id, lasting=False)
        client.on_publish = lambda _, __, mid, reason, ___: self._answers.update({mid: reason})
        client.reconnect_delay_set(1, 2)
        client.connect_async(self._broker.host, self._broker.port, KEEPALIVE_SECONDS)
        client.loop_start()
        return client


def _letter(arrival: Arrival, cause: str) -> dict[str, str]:
    letter = {"topic": arrival.topic, "cause": cause, "arrived_at": timestamp(arrival.arrived_at)}
    try:
        return letter | {"payload": arrival.payload.decode()}
    except UnicodeDecodeError:
        return letter | {"payload_base64": base64.b64encode(arrival.payload).decode()}
