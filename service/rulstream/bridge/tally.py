"""What became of the messages, and whether both ends answer: in the log, and as metrics."""

import collections
import logging
import math
from collections.abc import Iterable
from typing import Any, Literal

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics

from rulstream.bridge.inbox import Inbox
from rulstream.bridge.session import NEVER_EXPIRES

logger = logging.getLogger(__name__)

OUTCOMES = ("stored", "duplicate", "bad", "ignored")
# Between two reports. A gateway that sends only bad messages must not fill the disk with the log.
MOST_LOGGED, MOST_LOGGED_BYTES = 1000, 4 * 2**20
Peer = Literal["broker", "service"]


class Tally:
    def __init__(self, inbox: Inbox) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        where: dict[str, Any] = {"namespace": "rulstream_bridge", "registry": self.registry}
        self._messages = Counter("messages", "Messages dealt with.", ["outcome"], **where)
        self._up = Gauge("up", "Whether the broker, or the service, answers.", ["peer"], **where)
        waiting = Gauge("waiting_messages", "Messages received and not yet stored.", **where)
        waiting.set_function(inbox.__len__)
        self._unpublished = Counter(
            "dead_letters_refused", "Bad messages that are only in the log.", **where
        )
        self._session_started = Gauge(
            "session_started_timestamp_seconds", "When the broker last had no session.", **where
        )
        self._session_expiry = Gauge(
            "session_expiry_seconds", "How long the broker keeps the session.", **where
        )
        self._session_expiry.set(math.nan)
        self._inbox, self._counts = inbox, collections.Counter[str]()
        self.count(**dict.fromkeys(OUTCOMES, 0))
        for peer in ("broker", "service"):
            self._up.labels(peer)
        self._troubles: dict[Peer, str | None] = {}
        self._logged = self._logged_bytes = 0
        self._unknown: set[str] = set()
        self._session_seconds: int | None = None

    def count(self, **outcomes: int) -> None:
        self._counts.update(outcomes)
        for outcome, count in outcomes.items():
            self._messages.labels(outcome).inc(count)

    def bad(self, letter: dict[str, str], is_republished: bool) -> None:
        self.count(bad=1)
        if not is_republished:
            self._unpublished.inc()
            logger.error("The broker took no dead letter, so it is only here", extra=letter)
            return
        self._logged += 1
        self._logged_bytes += sum(map(len, letter.values()))
        if self._logged <= MOST_LOGGED:
            if self._logged_bytes > MOST_LOGGED_BYTES:
                letter = {name: text[:200] for name, text in letter.items()}
            logger.warning("A bad message was republished as a dead letter", extra=letter)

    def unknown(self, tags: Iterable[str]) -> None:
        """Each is named once."""
        new = [tag for tag in tags if tag not in self._unknown]
        if new and len(self._unknown) < MOST_LOGGED:
            self._unknown.update(new)
            logger.warning("Tags that the model does not know are left out", extra={"tags": new})

    def new_session(self, client_id: str, was_lost: bool) -> None:
        self._session_started.set_to_current_time()
        if was_lost:
            logger.error(
                "The broker has forgotten the session, so the messages since the connection ended "
                "are lost. Turn on its persistence, and let it keep sessions longer."
            )
        else:
            logger.warning(
                "The broker had no session for %s, and starts a new one. Unless this is the "
                "bridge's first start, the messages since its last run are lost.",
                client_id,
            )

    def session_lasts(self, seconds: int, asked: int) -> None:
        if seconds < asked and seconds != self._session_seconds:
            logger.warning(
                "The broker has shortened the session: it expires %d seconds after a connection "
                "ends. If the bridge is away for longer, messages are lost.",
                seconds,
            )
        self._session_seconds = seconds
        self._session_expiry.set(math.inf if seconds == NEVER_EXPIRES else seconds)

    def up(self, peer: Peer, address: object) -> None:
        if self._troubles.get(peer, "unknown"):
            logger.info("Connected to the %s at %s", peer, address)
            self._troubles[peer] = None
            self._up.labels(peer).set(1)

    def down(self, peer: Peer, cause: str) -> None:
        if self._troubles.get(peer) != cause:
            logger.warning("Waiting for the %s: %s", peer, cause)
            self._troubles[peer] = cause
            self._up.labels(peer).set(0)

    def report(self) -> None:
        logger.info("Messages so far", extra={**self._counts, "waiting": len(self._inbox)})
        self._logged = self._logged_bytes = 0
