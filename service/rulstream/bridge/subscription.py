"""A persistent subscription at QoS 1, whose messages are acknowledged only when we say so.

paho runs on our event loop, so nothing here is shared between threads.
"""

import asyncio
import itertools
import logging
import ssl
import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from rulstream.bridge.broker import KEEPALIVE_SECONDS, Broker
from rulstream.bridge.inbox import MOST_HELD, WINDOW, Arrival, Inbox
from rulstream.bridge.session import Session
from rulstream.bridge.tally import Tally
from rulstream.bridge.topics import TopicPattern
from rulstream.errors import CannotStart

logger = logging.getLogger(__name__)

RECONNECT_SECONDS = 1
TICK_SECONDS = 0.1
READS_IN_A_TURN, ACKNOWLEDGEMENTS_IN_A_TURN = 200, 100
PASSING_REFUSALS = ("Server unavailable", "Server busy", "Connection rate exceeded")
_ADVICE = {
    "Unsupported protocol version": ": try --protocol 3.1.1",
    "Not authorized": ": check --user and --password",
    "Bad user name or password": ": check --user and --password",
    "Session taken over": ": another bridge has the same --client-id",
}


def session_wishes(seconds: int) -> Properties:
    """MQTT 3.1.1 has no such wishes: there the broker's own settings decide."""
    wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    wishes.SessionExpiryInterval, wishes.ReceiveMaximum = seconds, WINDOW
    return wishes


class Subscription:
    def __init__(
        self,
        broker: Broker,
        patterns: Sequence[TopicPattern],
        session: Session,
        inbox: Inbox,
        tally: Tally,
    ) -> None:
        self._broker, self._session, self._version_5 = broker, session, broker.version_5
        self._filters = list(dict.fromkeys(pattern.filter for pattern in patterns))
        self._shared = [pattern.shared_filter for pattern in patterns if pattern.shared_filter]
        self._inbox, self._tally = inbox, tally
        self._client = client = broker.client(session.client_id, lasting=True)
        client.on_connect = lambda _, __, *connack: self._connected(*connack)
        client.on_subscribe = lambda _, __, ___, reasons, ____: self._subscribed(reasons)
        client.on_message = lambda _, __, message: self._received(message)
        client.on_disconnect = lambda _, __, ___, reason, ____: self._disconnected(reason)
        client.on_socket_close = lambda *_: self._stop_reading()
        # The number of the open connection. It is 0 while another thread makes the next.
        self._connection = 0
        self._numbers = itertools.count(1)
        self._reading: int | None = None
        self._has_subscribed, self._taking = False, True
        self._refusal: str | None = None
        self._to_acknowledge: deque[int] = deque()
        self._read_since_acknowledging = 0
        self._turn_is_due = False
        # By packet id, which message last had it and when that first arrived.
        self._arrivals: dict[int, tuple[int, float]] = {}

    async def keep(self) -> None:
        """Stay subscribed. Only a refusal before the first success is final: it is a setting's."""
        while True:
            self._refusal = None
            await self._connect()
            while self._client.socket() and not self._refusal:
                self._read_on()
                if self._client.want_write():
                    self._client.loop_write()
                if self._reading is None:
                    # The answer to a ping waits behind the unread messages. paho must go on
                    # pinging, and has no public way to be told not to miss the answer.
                    self._client._ping_t = 0
                self._client.loop_misc()
                await asyncio.sleep(TICK_SECONDS)
            self.close()
            if self._refusal:
                if not self._has_subscribed:
                    raise CannotStart(f"the broker at {self._broker} {self._refusal}")
                self._tally.down("broker", f"it {self._refusal}")
            await asyncio.sleep(RECONNECT_SECONDS)
            while self._inbox.full:
                await asyncio.sleep(TICK_SECONDS)

    def acknowledge(self, messages: Iterable[Arrival]) -> None:
        """In the order of their arrival, as MQTT asks. An earlier connection's will come again."""
        own = (one.packet_id for one in messages if one.connection == self._connection)
        self._to_acknowledge.extend(filter(None, own))
        self._read_on()
        self._turn_soon()

    def stop_taking(self) -> None:
        """Leave further messages with the broker, and go on acknowledging."""
        self._taking = False
        self._stop_reading()

    def close(self) -> None:
        self._stop_reading()
        if self._connection:
            self._send_acknowledgements(len(self._to_acknowledge))
            self._connection = 0
            self._client.disconnect()

    async def _connect(self) -> None:
        wishes = session_wishes(self._session.seconds)
        lasting: dict[str, Any] = {"clean_start": False, "properties": wishes}
        options = lasting if self._version_5 else {}
        address = self._broker.host, self._broker.port
        try:
            await asyncio.to_thread(self._client.connect, *address, KEEPALIVE_SECONDS, **options)
        except ssl.SSLCertVerificationError as error:
            self._refusal = f"is not trusted: {error.verify_message}. --ca names who to trust"
        except OSError as error:
            self._tally.down("broker", f"no answer from {self._broker} ({error})")
        self._connection = next(self._numbers)

    def _read_on(self) -> None:
        socket = self._client.socket() if self._connection and self._taking else None
        if socket and self._reading is None and not self._inbox.full:
            self._reading = socket.fileno()
            asyncio.get_running_loop().add_reader(self._reading, self._turn_soon)
            self._turn_soon()

    def _stop_reading(self) -> None:
        if self._reading is not None:
            asyncio.get_running_loop().remove_reader(self._reading)
            self._reading = None

    def _turn_soon(self) -> None:
        if not self._turn_is_due:
            self._turn_is_due = True
            asyncio.get_running_loop().call_soon(self._turn)

    def _turn(self) -> None:
        """Reading goes first. If the broker has died, a write would close the socket, and the
        messages that wait in it may be the only copies."""
        self._turn_is_due = False
        has_more = self._read_some()
        # A flood at QoS 0 must not hold the acknowledgements up for good.
        if not has_more or self._read_since_acknowledging > MOST_HELD:
            self._send_acknowledgements(ACKNOWLEDGEMENTS_IN_A_TURN)
        # What TLS has decrypted already does not make the socket readable.
        socket = self._client.socket() if self._reading is not None else None
        if self._to_acknowledge or (isinstance(socket, ssl.SSLSocket) and socket.pending()):
            self._turn_soon()

    def _read_some(self) -> bool:
        """Says whether more may be waiting."""
        for _ in range(READS_IN_A_TURN):
            held = len(self._inbox)
            if self._inbox.full:
                self._stop_reading()
            if self._reading is not None:
                self._client.loop_read()
            if len(self._inbox) == held:
                return False
        self._read_since_acknowledging += READS_IN_A_TURN
        return True

    def _send_acknowledgements(self, most: int) -> None:
        for _ in range(min(most, len(self._to_acknowledge))):
            self._client.ack(self._to_acknowledge.popleft(), 1)
        if not self._to_acknowledge:
            self._read_since_acknowledging = 0

    def _connected(
        self, flags: mqtt.ConnectFlags, reason: ReasonCode, granted: Properties | None
    ) -> None:
        if reason.is_failure:
            if str(reason) not in PASSING_REFUSALS:
                self._refusal = f"refused the connection: {_explained(reason)}"
            return
        if not flags.session_present:
            self._tally.new_session(self._session.client_id, was_lost=self._has_subscribed)
        if self._version_5:
            asked = self._session.seconds
            self._tally.session_lasts(getattr(granted, "SessionExpiryInterval", asked), asked)
        once = SubscribeOptions(1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        wanted: Any = [(one, once if self._version_5 else 1) for one in self._filters]
        self._client.subscribe(wanted)
        if self._shared and flags.session_present:  # it may date from a release that shared
            self._client.unsubscribe(self._shared)

    def _subscribed(self, reasons: list[ReasonCode]) -> None:
        for topic, reason in zip(self._filters, reasons, strict=True):
            if reason.is_failure:
                self._refusal = f"refused the topic {topic!r}: {reason}"
                return
            if reason.value == 0:
                logger.warning("The broker grants only QoS 0 for %r: messages can be lost", topic)
        self._has_subscribed = True
        self._tally.up("broker", self._broker)

    def _received(self, message: mqtt.MQTTMessage) -> None:
        try:
            topic = message.topic
        except UnicodeDecodeError:
            topic = ""
        payload = bytes(message.payload)
        packet_id, identity = message.mid if message.qos else 0, hash((topic, payload))
        # A value with no time of its own is dated by its arrival, so a repeat must keep the first.
        if not (message.dup and self._arrivals.get(packet_id, (None,))[0] == identity):
            self._arrivals[packet_id] = identity, time.time()
        _, arrived_at = self._arrivals[packet_id]
        self._inbox.add(
            Arrival(topic, payload, message.retain, arrived_at, self._connection, packet_id)
        )

    def _disconnected(self, reason: ReasonCode) -> None:
        if reason.is_failure and not self._refusal:
            hint = "" if self._has_subscribed else ". Try mqtts://, --cert or --protocol."
            self._tally.down("broker", f"the connection ended: {_explained(reason)}{hint}")


def _explained(reason: ReasonCode) -> str:
    return f"{reason}{_ADVICE.get(str(reason), '')}"
