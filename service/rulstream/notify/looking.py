"""One look at the service: everything that is a concern now."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from rulstream.client import Client
from rulstream.errors import NotFound, RulstreamError
from rulstream.notify import concerns
from rulstream.notify.concerns import Concern, FleetPage, Key


@dataclass
class Look:
    concerns: list[Concern] = field(default_factory=list)
    answered: set[str] = field(default_factory=set)
    """The sources that were read. Of any other, nobody knows whether its concerns are over."""


class Lookout:
    def __init__(self, client: Client, page_url: str | None, prometheus: str | None) -> None:
        """A client of a named fleet follows that fleet alone, and else every fleet."""
        self._service, self._only = client.of_fleet(""), client.fleet_name
        address = (page_url or self._service.url).rstrip("/")
        self.page = address.removesuffix(f"/fleets/{self._only}")
        self._prometheus = prometheus

    def look(self, told: Collection[Key]) -> Look:
        look = Look()
        self._add_service(look, told)
        if self._prometheus:
            try:
                look.concerns += _firing_alerts(self._prometheus)
                look.answered.add("prometheus")
            except (httpx.HTTPError, ValueError, KeyError) as error:
                cause = RulstreamError(type(error).__name__)  # its text may hold a password
                look.concerns.append(concerns.unreachable("prometheus", "Prometheus", "", cause))
        return look

    def _add_service(self, look: Look, told: Collection[Key]) -> None:
        try:
            names = [self._only] if self._only else self._service.fleets()
            look.answered.add("service")
        except RulstreamError as error:
            look.concerns.append(concerns.unreachable("service", "rulstream", self.page, error))
            return
        for name in names:
            address = f"{self.page}/fleets/{name}" if name else self.page
            page = FleetPage(f"fleet {name}", name, address)
            try:
                client = self._service.of_fleet(name)
                look.concerns += list(_of_fleet(client, page, told))
                client.check_ready()  # a full store can still be read
                look.answered.add(page.source)
            except RulstreamError as error:
                subject = page.named("rulstream")
                look.concerns.append(concerns.unreachable(page.source, subject, address, error))


def _of_fleet(client: Client, page: FleetPage, told: Collection[Key]) -> Iterator[Concern]:
    summary = client.fleet()
    for departure in summary["departures"]:
        yield concerns.of_departure(page, departure)
    engines = {
        one["engine_id"]: one
        for status in ("unknown", "abnormal", "critical")
        if summary["counts"][status]
        for one in client.engines(status=status)
    }
    unheard = client.engines(silent=True, waiting=True) if summary["silent"] else []
    silent = {one["engine_id"]: one for one in unheard}
    engines |= silent
    # An engine can slip between two pages, so one that seems to have recovered is asked itself.
    for source, kind, engine_id, _ in told:
        listed = kind in ("unknown", "abnormal", "critical")
        if source == page.source and listed and engine_id not in engines:
            with suppress(NotFound):
                engines[engine_id] = client.rul(engine_id)
    for engine_id, engine in engines.items():
        yield from concerns.of_engine(page, engine, engine_id in silent)


def _firing_alerts(prometheus: str) -> list[Concern]:
    """Without the alerts that repeat what the service itself has said."""
    reply = httpx.get(f"{prometheus.rstrip('/')}/api/v1/alerts", timeout=10, trust_env=False)
    found = []
    for alert in reply.raise_for_status().json()["data"]["alerts"]:
        labels, words = alert["labels"], alert["annotations"]
        if alert["state"] == "firing" and "told_by" not in labels:
            key = Key("prometheus", "alert", str(sorted(labels.items())))
            name = FleetPage("", labels.get("fleet", ""), "").named(labels["alertname"])
            text = f"fires: {words.get('summary', '')}. {words.get('action', '')}"
            found.append(Concern(key, name, text, words.get("link", "")))
    return found
