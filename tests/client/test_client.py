import io
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rulstream import AsyncClient, Client
from rulstream.errors import Conflict, InvalidInput, NotFound, Unavailable
from tests.api.calls import as_csv, near
from tests.commands import refusal, succeeds
from tests.lives import estimate, expected, life, rows
from tests.pumps import save
from tests.servers import free_port


@pytest.fixture
def engine():
    return f"Kühler #{uuid.uuid4().hex[:8]}?"


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture
def proxy(service):
    """Forwards each request, but loses every other reply and refuses large bodies."""
    turns = iter(range(10**6))

    class Forward(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply, kind = httpx.Response(413), self.headers.get("content-type", "")
            if len(body) < 30_000:
                headers = {"content-type": kind}
                reply = http.request(self.command, self.path, content=body, headers=headers)
            if next(turns) % 2:
                self.send_response_only(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

        do_GET = do_POST

    with (
        httpx.Client(base_url=service.url, trust_env=False) as http,
        HTTPServer(("127.0.0.1", 0), Forward) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_engine_s_life_through_the_client(client, model, engine):
    values = life(model.manifest, 1, 150)
    values[0, 9] = np.nan
    first = client.send(engine, 1, settings=values[0, :3], sensors=values[0, 3:])
    assert "sensor_7 is missing" in first["warnings"][0]
    sent = rows(model.manifest, engine, values)
    reply = client.send_many(iter([*sent, {**sent[0], "cycle": 0}]), batch_size=40)
    assert (reply["accepted"], reply["duplicates"], reply["rejected"][0]["index"]) == (149, 1, 150)
    assert estimate(client.rul(engine)) == near(expected(model, values))
    assert client.rul(engine, horizon=30)["failure_probability"] > 0.9
    assert client.engines(search=engine, status="critical") == reply["predictions"]
    assert client.explanation(engine)["rul"] == near(reply["predictions"][0]["rul"])
    assert client.overhaul(engine, failed=True) == client.overhaul(engine, failed=True)
    assert len(client.history(engine, life=1)["readings"]) == 150
    client.delete(engine)
    assert engine not in client.engine_ids()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_goes_in_and_its_predictions_come_out(client, model, engine, kind):
    values = life(model.manifest, 1, 150)[:40]
    columns = dict(zip(model.manifest.column_names, values.T, strict=True))
    frame = kind({"serial": [engine] * 40, "n": [*range(1, 40), -1], **columns})
    with pytest.raises(InvalidInput, match="cycle="):
        client.send_many(frame, id="serial")
    reply = client.send_many(frame, id="serial", cycle="n")
    assert (reply["accepted"], [one["index"] for one in reply["rejected"]]) == (39, [39])
    assert reply["predictions"] == [client.rul(engine)]
    assert client.send_many(frame, id="serial", cycle="n")["duplicates"] == 39

    client.overhaul(engine, failed=False, cycle=30)
    table = client.predictions([engine, "nobody"]).to_pylist()
    assert [(row["life"], row["cycle"]) for row in table[29:31]] == [(1, 30), (2, 31)]
    assert estimate(table[19]) == near(expected(model, values[:20]))
    assert table[-1]["status"] == client.rul(engine)["status"] and len(table) == 39


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_table_of_json_readings_is_sent_as_those(client, model, engine, kind):
    values = life(model.manifest, 1, 150)[:5]
    (served,) = client.send_many(kind(rows(model.manifest, engine, values)))["predictions"]
    assert estimate(served) == near(expected(model, values))


@pytest.mark.anyio
async def test_the_async_client_raises_the_server_s_explanation(service, manifest, engine):
    one, other = life(manifest, 1, 2)
    async with AsyncClient(service.url) as client:
        with pytest.raises(NotFound, match="is unknown"):
            await client.rul(engine)
        assert (await client.send(engine, 1, settings=one[:3], sensors=one[3:]))["readings"] == 1
        with pytest.raises(Conflict, match="replace=true"):
            await client.send(engine, 1, settings=other[:3], sensors=other[3:])
        with pytest.raises(InvalidInput, match="sensors"):
            await client.send(engine, 2, settings=one[:3], sensors=[1])


def test_lost_replies_and_a_proxy_s_limit_cost_nothing(proxy, client, model, engine):
    values = life(model.manifest, 2, 150)
    with Client(proxy) as unlucky:
        reply = unlucky.send_many(rows(model.manifest, engine, values))
        assert reply["accepted"] + reply["duplicates"] == 150
        assert estimate(unlucky.rul(engine)) == near(expected(model, values))
        assert unlucky.overhaul(engine, failed=False)["life"] == 1
    assert client.history(engine)["life"] == 2


def test_a_batch_with_no_good_row_does_not_stop_the_later_ones(client, manifest, engine):
    sent = rows(manifest, engine, life(manifest, 2, 60)[:6])
    sent[:4] = [row | {"cycle": 0} for row in sent[:4]]
    reply = client.send_many(sent, batch_size=2)
    assert (reply["accepted"], [one["index"] for one in reply["rejected"]]) == (2, [0, 1, 2, 3])
    reply = client.send_csv(as_csv(manifest, [sent[4] | {"cycle": 6}]).encode())
    assert reply.keys() == {"accepted", "duplicates", "rejected", "predictions", "notices"}
    assert [one["status"] for one in reply["rejected"]] == [409]


def test_replay_gets_through_a_proxy_s_limit(proxy, client, model, engine, tmp_path):
    values, file = life(model.manifest, 2, 250), tmp_path / "life.csv"
    file.write_text(as_csv(model.manifest, rows(model.manifest, engine, values)))
    assert "0 refused" in succeeds("replay", file, "--url", proxy).stdout
    assert client.rul(engine)["readings"] == 250


def test_no_service_is_said_plainly():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url, retries=1) as client, pytest.raises(Unavailable, match="rulstream serve"):
        client.fleet()


def test_importing_the_client_loads_no_runtime():
    code = "import sys; from rulstream import Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded and not loaded & {"onnxruntime", "torch", "fastapi", "pyarrow"}


@pytest.mark.parametrize("restarts", [True, False], ids=["restarting", "running on"])
def test_an_earlier_life_s_events_stay_there_in_a_replayed_export(
    http, client, manifest, engine, restarts
):
    first, second = (rows(manifest, engine, life(manifest, seed, 150)[:90]) for seed in (1, 2))
    client.send_many(first)
    client.add_event(engine, "sensor_fault", sensor="sensor_4", cycle=10)
    client.add_event(engine, "new_normal", sensor="sensor_4", cycle=80)
    client.add_event(engine, "sensor_fault", sensor="sensor_11", cycle=85)
    client.overhaul(engine, failed=True)
    client.send_many(row | {"cycle": row["cycle"] + (0 if restarts else 90)} for row in second)
    exported = http.get("/v1/export", params={"engine_id": engine}).json()["table"]
    frame = pd.read_csv(io.StringIO(exported)).assign(engine_id=f"{engine}-b")
    for _ in range(2):
        assert client.send_many(frame)["rejected"] == []
    served, copied = (client.history(name)["readings"] for name in (engine, f"{engine}-b"))
    assert [one["doubted"] for one in copied] == [one["doubted"] for one in served]
    assert estimate(copied[-1]) == near(estimate(served[-1]))


def test_replay_is_simply_run_again(service, client, model, engine, tmp_path):
    length = model.manifest.window + 60
    values, names = life(model.manifest, 3, length), model.manifest.column_names
    table = [
        {"id": engine, "cycle": cycle, **dict(zip(names, row, strict=True))}
        for cycle, row in enumerate(values, 1)
    ]
    succeeds("replay", save(tmp_path / "part.csv", table[:-20]), "--url", service.url)
    said = succeeds("replay", save(tmp_path / "all.csv", table), "--url", service.url).stdout
    assert f"20 readings stored, {length - 20:,} already there, 0 refused" in said
    assert estimate(client.rul(engine)) == near(expected(model, values))

    table[-1] = table[0] | {"cycle": length}
    said = refusal("replay", save(tmp_path / "other.csv", table[-9:]), "--url", service.url)
    assert f"cycle {length} is already stored with other values" in said
