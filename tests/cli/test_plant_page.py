"""The commands of docs/plant.md run as written, but for the addresses and a short training."""

import gzip
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rulstream import Client
from rulstream.model.bundle import load_bundle
from tests.commands import succeeds, table
from tests.needs import program
from tests.notify.receivers import webhook
from tests.servers import RULSTREAM, clean_environment, running, running_service, wait_until
from tests.test_manual import blocks

SHORT = ["--epochs", 3]


def command(line, *more):
    first, *arguments = shlex.split(line)
    assert first == "rulstream"
    return succeeds(*arguments, *more)


def curl(line, url):
    shell = ["sh", "-ec", line.replace("http://127.0.0.1:8000", url)]
    return subprocess.check_output(shell, env=clean_environment(), text=True)


def as_of_eight_months():
    """Cuts the plant's files short, and returns what undoes that."""
    historian, log = Path("historian.csv.gz"), Path("log.csv")
    whole = {file: file.read_bytes() for file in (historian, log)}
    header, *samples = gzip.decompress(whole[historian]).decode().splitlines(keepends=True)
    end = samples[len(samples) * 4 // 7][:10]
    historian.write_text("".join([header, *(one for one in samples if one[:10] < end)]))
    header, *entries = log.read_text().splitlines(keepends=True)
    log.write_text("".join([header, *(one for one in entries if one.split(",")[1] < end)]))
    return lambda: [file.write_bytes(content) for file, content in whole.items()]


def test_the_worked_path(tmp_path, monkeypatch):
    program("curl")
    monkeypatch.chdir(tmp_path)
    steps = blocks("sh", "docs/plant.md")
    make, train, serve, replay, shaking, notify, fault, repair, plan, retrain, seals = steps
    monkeypatch.delitem(sys.modules, make.split()[-1], raising=False)
    runpy.run_module(make.split()[-1], run_name="__main__")
    let_months_pass = as_of_eight_months()
    command(train, *SHORT)
    let_months_pass()

    with running_service(tmp_path, *shlex.split(serve)[2:]) as server, Client(server.url) as client:
        assert " 0 refused" in command(replay, "--url", server.url).stdout
        offline = ["predict", "historian.csv.gz", "--events", "log.csv", "--model", "pumps"]
        predicted = table(succeeds(*offline).stdout)
        assert len(predicted) == 12
        for row in predicted:
            served = client.rul(row["engine_id"])
            assert (served["cycle"], served["status"]) == (int(row["cycle"]), row["status"])
            assert served["rul"] == pytest.approx(float(row["rul"]), abs=0.011)
            assert "; ".join(reason["text"] for reason in served["reasons"]) == row["reasons"]

        curl(shaking, server.url)
        assert client.rul("P-13")["status"] == "abnormal"
        with webhook() as phone:
            _, name, option, to = shlex.split(notify)
            assert (option, to.partition(":")[0]) == ("--to", "ntfys")
            local = [
                f"ntfy://{phone.address}/pumps?mode=private",
                "--url",
                server.url,
                "--state",
                "told",
            ]
            notifier = [*RULSTREAM, name, option, *local]
            with running(notifier, tmp_path, "", 0, lambda _: True):
                (notice,) = wait_until(lambda: phone.received)
        assert notice["topic"] == "pumps" and re.search("P-13.*vibration", notice["message"])

        curl(fault, server.url)
        assert client.rul("P-13")["status"] != "abnormal"
        curl(repair, server.url)
        assert any(visit["due_at"] for visit in table(curl(plan, server.url)))
        export, again = retrain.splitlines()
        command(export, "--url", server.url)
        served = {one["engine_id"]: one["status"] for one in client.engines()}

    from_export = table(succeeds("predict", "export.csv", "--model", "pumps").stdout)
    assert {row["engine_id"]: row["status"] for row in from_export}["P-13"] == served["P-13"]
    said = command(again, *SHORT).stdout
    assert re.search(r"On \d\d lives that the old model never saw.*\n.*\n.*erv", said)
    old, new = (load_bundle(tmp_path / name).manifest for name in ("pumps", "pumps-2"))
    assert new.timing == old.timing and new.training["period"][1] > old.training["period"][1]
    failures = Path("log.csv").read_text().count("failure")
    assert new.training["failed"] == failures > old.training["failed"]

    command(seals, "--epochs", 1)
    assert load_bundle(tmp_path / "seals").manifest.column_names == ["mode", "flow", "leak"]
