"""What the monitoring tests share: the shipped files, and a service's metrics as numbers."""

from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.lives import rows
from tests.needs import ROOT

PROMETHEUS = ROOT / "deploy" / "prometheus"
GRAFANA = ROOT / "deploy" / "grafana"


class Scrape:
    def __init__(self, client):
        self.text = client.get("/metrics").raise_for_status().text
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def find(self, name, **labels):
        return [
            sample
            for sample in self.samples
            if sample.name == f"rulstream_{name}" and labels.items() <= sample.labels.items()
        ]

    def value(self, name, **labels):
        (sample,) = self.find(name, **labels)
        return sample.value

    def by(self, label, name):
        return {sample.labels[label]: sample.value for sample in self.find(name)}


@contextmanager
def connected(starting, key=None):
    """A client of a server that runs for as long as the client is open."""
    headers = {"authorization": f"Bearer {key}"} if key else {}
    with (
        starting as server,
        httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=90) as client,
    ):
        yield client


def send(client, manifest, lives):
    """Post each engine's readings, and return the engines' predictions."""
    readings = [row for name, values in lives.items() for row in rows(manifest, name, values)]
    latest = {}
    for first in range(0, len(readings), 5000):
        reply = client.post("/v1/readings", json={"readings": readings[first : first + 5000]})
        assert reply.raise_for_status().json()["rejected"] == []
        latest |= {one["engine_id"]: one for one in reply.json()["predictions"]}
    return list(latest.values())


def overhaul(client, engine_id, failed):
    client.post(f"/v1/engines/{engine_id}/overhaul", json={"failed": failed}).raise_for_status()


def frozen(values, cycles=10):
    """As through a gateway that has repeated the same reading for so many cycles."""
    values[-cycles:] = values[-cycles - 1]
    return values


def shifted(model, values, sensor=3, cycles=8):
    """A copy, in which that sensor has read far too high for so many cycles."""
    values, spreads = values.copy(), model.conditions.healthy_at(values)[1][-cycles:, sensor]
    values[-cycles:, len(model.manifest.settings) + sensor] += 30 * spreads
    return values
