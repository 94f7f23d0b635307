"""What the workers count, held against what was sent."""

import re
import subprocess

import pytest

from tests.lives import life, reading, rows
from tests.monitoring.scrapes import Scrape, connected
from tests.needs import ROOT, program
from tests.servers import running_service

POST = "/v1/engines/{engine_id}/readings"


@pytest.fixture(scope="module")
def scrape(tmp_path_factory, manifest):
    values = life(manifest, 0)
    other = reading(manifest, life(manifest, 1), 1)
    foreign = reading(manifest, values, 20) | {"sensors": [-1e6] * len(manifest.sensors)}
    options = ("--workers", 2, "--device", "cpu")
    with connected(running_service(tmp_path_factory.mktemp("service"), *options)) as client:
        client.headers["connection"] = "close"  # so that requests reach both workers
        singles = [reading(manifest, values, cycle) for cycle in [*range(1, 11), 1]]
        for body in [*singles, other, foreign, {"cycle": "soon"}]:
            client.post("/v1/engines/A/readings", json=body)
        bad = [{"engine_id": "A", **body} for body in (other, foreign, {"cycle": "soon"})]
        client.post("/v1/readings", json={"readings": rows(manifest, "A", values[:15]) + bad})
        table = [["engine_id", "cycle", *manifest.column_names]]
        table += [["B", 1, *values[0]], ["B", 2, *values[1]], ["B", "soon", *values[2]]]
        text = "\n".join(",".join(map(str, row)) for row in table)
        client.post("/v1/readings", content=text, headers={"content-type": "text/csv"})
        client.post("/v1/engines/A/overhaul", json={"failed": True})
        for path in ("/v1/engines/B/rul", "/v1/engines/C/rul", "/nowhere", "/elsewhere"):
            client.get(path)
        return Scrape(client)


def test_every_reading_is_counted_once_by_outcome(scrape):
    assert scrape.by("outcome", "readings_total") == {
        "accepted": 10 + 5 + 2,
        "duplicate": 1 + 10,
        "conflict": 1 + 1,
        "invalid": 2 + 2 + 1,
    }


def test_requests_are_counted_and_timed_by_route_never_by_path(scrape):
    counted = {
        (sample.labels["route"], sample.labels["status"]): sample.value
        for sample in scrape.find("requests_total")
        if sample.labels["route"] != "/healthz"
    }
    assert counted == {
        (POST, "200"): 11,
        (POST, "409"): 1,
        (POST, "422"): 2,
        ("/v1/readings", "200"): 2,
        ("/v1/engines/{engine_id}/overhaul", "200"): 1,
        ("/v1/engines/{engine_id}/rul", "200"): 1,
        ("/v1/engines/{engine_id}/rul", "404"): 1,
        ("other", "404"): 2,
    }
    assert scrape.value("request_duration_seconds_count", route=POST) == 14


def test_batches_are_sized_and_their_steps_timed(scrape):
    assert scrape.value("batch_size_sum", queue="post") == 13  # all that parsed
    assert scrape.by("queue", "queue_depth") == {"post": 0, "replace": 0, "get": 0, "ready": 0}
    assert scrape.value("inference_duration_seconds_count") >= 12  # requests with a new reading
    # Each worker may lose one commit to the other, and then stops leaning on its recent heads.
    lost = scrape.value("commit_retries_total")
    assert scrape.value("store_duration_seconds_count", step="commit") - lost == 12 and lost <= 2
    assert scrape.value("store_duration_seconds_sum", step="load") > 0


def test_the_model_and_the_fleet_are_reported_once(scrape, manifest):
    (info,) = scrape.find("model_info")
    assert info.labels == {"model": manifest.id, "device": "cpu", "wanted_device": "cpu"}
    assert sum(scrape.by("status", "engines").values()) == 1


def test_promtool_accepts_the_exposition(scrape):
    command = [program("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=scrape.text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_the_manual_lists_every_metric(scrape):
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    types = [line.split() for line in scrape.text.splitlines() if line.startswith("# TYPE rul")]
    names = {words[2].removeprefix("rulstream_") for words in types}
    missing = {name for name in names if not re.search(rf"`{name}[`{{]", manual)}
    assert len(names) > 20
    assert missing <= {"fleet_rul_cycles_gcount", "fleet_rul_cycles_gsum"}
