"""A bundle with the watch alone, in a zone of its own: nothing pretends to an RUL."""

import csv
import io
import json
import shutil

import pytest

from rulstream import Client
from tests.api.calls import get, overhaul
from tests.monitoring.scrapes import Scrape, connected
from tests.pumps import HEALTHY, dated, sound_rows, trained
from tests.servers import running_service

SHAKING = {"001": 5, "002": 30, "003": 12}


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watch")
    bundle = shutil.copytree(trained(tmp_path_factory, "timed watch"), folder / "bundle")
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["timing"]["timezone"] = "Asia/Kolkata"
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    readings = []
    for row in dated([row for row in sound_rows(6, seed=1) if row["day"] <= 30]):
        sensors = {name: row[name] for name in HEALTHY}
        if row["date"] > "2025-01-22":
            sensors["vibration"] += SHAKING.get(row["pump"], 0)
        time = f"{row['date']}T12:00:00Z"
        readings.append({"engine_id": row["pump"], "time": time, "sensors": sensors})
    options = "--model", bundle, "--silent-after", 10**9
    with connected(running_service(folder, *options)) as http:
        http.post("/v1/readings", json={"readings": readings}).raise_for_status()
        overhaul(http, "006", failed=False).raise_for_status()
        yield http


def test_the_list_is_ranked_by_anomaly(http):
    with Client(str(http.base_url)) as client:
        listed = client.engines(in_shop=None)
        assert [one["engine_id"] for one in listed[:3]] == ["002", "003", "001"]
        assert client.engines(status="abnormal") == listed[:3] == client.engines(waiting=True)
        assert {one[name] for one in listed for name in ("rul", "lower", "upper")} == {None}
        assert not any(one["capped"] for one in listed)
        table = client.predictions()
        assert table["rul"].null_count == table["issued_rul"].null_count == len(table) == 180
        assert str(table["time"][0].as_py()) == "2025-01-01 12:00:00+00:00"


def test_no_reply_has_a_figure(http):
    assert get(http, "004", horizon=1)["failure_probability"] is None
    assert get(http, "002", "explanation")["rul"] is None
    last = get(http, "002", "history")["readings"][-1]
    assert last["rul"] is last["issued"]["rul"] is None and last["issued"]["status"] == "abnormal"
    assert http.get("/v1/fleet").json()["forecast"] == []
    assert http.get("/v1/model").json()["has_rul"] is False


def test_no_metric_has_a_figure_and_the_departure_is_said_once(http):
    scrape = Scrape(http)
    assert not [one for one in scrape.samples if "_cycles" in one.name or "failures" in one.name]
    assert scrape.by("engine_id", "flagged_engine_anomaly").keys() == SHAKING.keys()
    assert scrape.value("fleet_departure_engines", sensor="vibration", direction="high") == 3
    (departure,) = http.get("/v1/fleet").json()["departures"]
    assert departure["text"].startswith("vibration reads high on 3 of 5 machines")


def test_the_download_has_empty_cells_and_the_fleet_s_own_times(http):
    text = http.get("/v1/fleet.csv").content.decode("utf-8-sig")
    first, *_ = csv.DictReader(io.StringIO(text))
    assert (first["rul"], first["status"]) == ("", "abnormal") and float(first["anomaly"]) > 1
    assert first["time"] == "2025-01-30T17:30:00+05:30" and first["updated_at"].endswith("+05:30")
    assert "vibration" in first["reasons"]
