"""A round: look at the service, and send each destination at most one message."""

import hashlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from apprise import NotifyType

from rulstream.notify.concerns import Concern, Key
from rulstream.notify.destinations import Destination
from rulstream.notify.digest import digest
from rulstream.notify.ledger import Ledger
from rulstream.notify.looking import Look, Lookout

logger = logging.getLogger(__name__)

MOST_SKIPPED_ROUNDS = 7


@dataclass
class Recipient:
    """Each destination has its own ledger, so one that fails makes no other hear things twice."""

    destination: Destination
    ledger: Ledger
    failures: int = 0
    rounds_to_skip: int = 0


def recipients(destinations: Sequence[Destination], service: str, folder: Path) -> list[Recipient]:
    prefix = hashlib.sha256(service.encode()).hexdigest()[:16]
    distinct = {one.fingerprint: one for one in destinations}
    return [
        Recipient(one, Ledger(folder / f"{prefix}-{fingerprint}.json"))
        for fingerprint, one in distinct.items()
    ]


class Notifier:
    def __init__(self, lookout: Lookout, recipients: Sequence[Recipient], every: float) -> None:
        self._lookout, self._recipients = lookout, recipients
        # A concern waits for as many rounds as minutes, where the rounds are quicker.
        self._rounds_a_minute = min(1.0, 60 / every)
        self._rounds_seen: dict[Key, int] = {}

    def round(self) -> None:
        look = self._lookout.look({key for one in self._recipients for key in one.ledger.told})
        before = self._rounds_seen
        self._rounds_seen = {key: n for key, n in before.items() if key.source not in look.answered}
        self._rounds_seen |= {one.key: before.get(one.key, 0) + 1 for one in look.concerns}
        for one in look.concerns:
            if one.key.kind == "unreachable" and one.key not in before:
                logger.warning("%s %s", one.name, one.text)
        due = [
            one
            for one in look.concerns
            if self._rounds_seen[one.key] > one.minutes * self._rounds_a_minute
        ]
        for recipient in self._recipients:
            self._tell(recipient, look, due)

    def _tell(self, recipient: Recipient, look: Look, due: list[Concern]) -> None:
        ledger, now = recipient.ledger, time.time()
        news, over = ledger.news(due, now), ledger.over(look)
        back = [key for key in over if key.kind == "unreachable"]
        if (news or back) and self._send(recipient, news, back):
            ledger.update([one.key for one in news], over, now)
        else:
            ledger.update([], set(over) - set(back), now)

    def _send(self, recipient: Recipient, news: list[Concern], back: list[Key]) -> bool:
        if recipient.rounds_to_skip:
            recipient.rounds_to_skip -= 1
            return False
        destination = recipient.destination
        message = digest(news, back, self._lookout.page, destination.size)
        if destination.send(message, _urgency(news)):
            logger.info("Told %s: %s", destination.name, message.title)
            recipient.failures = 0
            return True
        recipient.rounds_to_skip = min(recipient.failures, MOST_SKIPPED_ROUNDS)
        recipient.failures += 1
        return False


def _urgency(news: list[Concern]) -> NotifyType:
    if any(one.key.kind in ("critical", "unreachable") for one in news):
        return NotifyType.FAILURE
    return NotifyType.WARNING if news else NotifyType.SUCCESS
