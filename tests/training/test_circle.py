"""A fleet's own history makes its next model: train, serve, fail, score, export, train."""

import re

import numpy as np
import pandas as pd
import pytest

from rulstream import Client
from rulstream.model.runtime import Model
from rulstream.tables.lives import read_lives
from tests.commands import succeeds
from tests.monitoring.scrapes import Scrape, connected
from tests.pumps import HEALTHY, pump_rows, save
from tests.servers import running_service


def in_hours(rows):
    for row in rows[::17]:
        row["flow"] = ""
    return [{"hours": row.pop("day") / 2, **row} for row in rows]


def live(client, file, failed):
    """Sends a cycle at a time, as only what was answered at the time is scored."""
    for _, readings in pd.read_csv(file, dtype={"pump": str}).groupby("hours"):
        client.send_many(readings)
    for engine_id in client.engine_ids():
        client.overhaul(engine_id, failed=failed(engine_id))


def test_the_whole_circle(tmp_path):
    first, second, exported = tmp_path / "first", tmp_path / "second", tmp_path / "lives.csv"
    sent = [save(tmp_path / f"{n}.csv", in_hours(pump_rows(12, n, length=24))) for n in range(3)]
    said = succeeds("train", sent[0], "--out", first, "--epochs", 15).stdout
    assert "On 12 held-out engines" in said and "Warning" not in said

    with connected(running_service(tmp_path, "--model", first)) as http:
        url = str(http.base_url)
        with Client(url) as client:
            live(client, sent[0], lambda _: True)  # it has learned these, so they are not scored
            live(client, sent[1], lambda engine_id: engine_id != "012")
        succeeds("replay", sent[2], "--url", url)
        scrape = Scrape(http)
        said = succeeds("export", "--url", url, "--out", exported).stderr
        assert "23 failed, 1 overhauled" in said
    held_out = Model.load(first).manifest.measured["held_out"]
    assert scrape.value("live_scored_lives") == 11
    assert scrape.value("live_rmse_cycles") == pytest.approx(held_out["rmse"], rel=0.5)
    assert scrape.value("live_coverage_ratio") > 0.8

    back, given = read_lives([exported]), np.vstack([read_lives([one]).values for one in sent])
    assert back.columns == list(HEALTHY) and back.time_step == 0.5
    np.testing.assert_array_equal(np.sort(back.values, axis=0), np.sort(given, axis=0))
    said = succeeds("train", exported, "--like", first, "--out", second, "--epochs", 4).output
    assert "36 lives (23 failed)" in said and "no better" not in said
    # Among those are lives that ran on, as far as their capped RUL is known.
    assert 11 <= int(re.search(r"On (\d+) lives that the old model never saw", said)[1]) <= 24

    with running_service(tmp_path, "--model", second) as server, Client(server.url) as client:
        assert {one["model"] for one in client.engines()} == {Model.load(second).manifest.id}
