"""What people are told of, and in which words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from rulstream.schemas import Departure, Prediction, Reason

Kind = Literal["unreachable", "departure", "critical", "abnormal", "silent", "unknown", "alert"]
"""In the order in which a digest lists them."""

UNKNOWN_MINUTES = 15
UNREACHABLE_MINUTES = 2  # longer than a restart
MOST_REASONS = 3


class Key(NamedTuple):
    source: str
    """The address that the concern was read from: the service's, a fleet's or Prometheus's."""
    kind: Kind
    subject: str = ""
    life: int = 0


@dataclass(frozen=True)
class Concern:
    key: Key
    name: str
    text: str
    link: str
    minutes: float = 0
    """How long it must last before people are told."""
    part_of: Key | None = None
    """The fleet's departure that accounts for it."""


@dataclass(frozen=True)
class FleetPage:
    source: str
    name: str
    address: str

    def link(self, **place: str) -> str:
        return f"{self.address}/#/?{urlencode(place)}" if place else f"{self.address}/"

    def named(self, subject: str) -> str:
        return f"{subject} ({self.name})" if self.name else subject


def of_engine(page: FleetPage, engine: Prediction, silent: bool) -> Iterator[Concern]:
    """The status of an engine in hand is no concern, so it is news again once that lapses."""
    engine_id, status, reasons = engine["engine_id"], engine["status"], engine["reasons"]
    name, link = page.named(engine_id), page.link(engine=engine_id)

    def key(kind: Kind) -> Key:
        return Key(page.source, kind, engine_id, engine["life"])

    if silent:
        last = engine["time"] or engine["updated_at"]
        text = f"is silent: no reading since {last}, when it was {status}"
        yield Concern(key("silent"), name, text, link)
    if engine["in_hand"]:
        return
    why = "; ".join(one["text"] for one in reasons[:MOST_REASONS])
    if status == "critical":
        yield Concern(key(status), name, f"is critical: {why}", link)
    elif status == "abnormal":
        cause = _shared_cause(page, reasons)
        yield Concern(key(status), name, f"is abnormal: {why}", link, part_of=cause)
    elif status == "unknown":
        yield Concern(key(status), name, f"stays unknown: {why}", link, UNKNOWN_MINUTES)
    elif status == "warning":
        # Never told, but it keeps an engine that hovers at the threshold from being news each time.
        yield Concern(key("critical"), name, "", link, math.inf)


def _shared_cause(page: FleetPage, reasons: list[Reason]) -> Key | None:
    """Only an engine with a single departure is accounted for by the fleet's."""
    departures = [one for one in reasons if one["kind"] == "departure"]
    if len(departures) != 1:
        return None
    (departure,) = departures
    sensor, value, expected = departure["sensor"], departure["value"], departure["expected"]
    if value is None or expected is None:
        return None
    return Key(page.source, "departure", f"{sensor} {'high' if value > expected else 'low'}")


def of_departure(page: FleetPage, departure: Departure) -> Concern:
    key = Key(page.source, "departure", f"{departure['sensor']} {departure['direction']}")
    text = f"has a common departure: {departure['text']}"
    return Concern(key, page.named("The fleet"), text, page.link(status="abnormal"))


def unreachable(source: str, name: str, link: str, error: Exception) -> Concern:
    text = f"can't be reached, or is not ready: {error}"
    return Concern(Key(source, "unreachable", name), name, text, link, UNREACHABLE_MINUTES)
