"""The README's examples run as written, but for the port and a short training."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rulstream import Client
from tests.commands import succeeds, table
from tests.needs import ROOT, program
from tests.pumps import HEALTHY, pump_rows, save, sound_rows
from tests.servers import clean_environment, running_service, wait_until

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]


def blocks(language, page="README.md"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def example(words):
    (found,) = [block for block in blocks("sh") if words in block]
    return found


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with running_service(folder, "--demo") as demo, Client(demo.url) as client:
        wait_until(lambda: client.fleet()["silent"])
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = clean_environment({"RULSTREAM_URL": demo.url, "PATH": path})

        def run(interpreter, code):
            command = [*interpreter, "-c", code.replace("http://127.0.0.1:8000", demo.url)]
            return subprocess.check_output(command, cwd=folder, env=environment, text=True)

        run.folder = folder
        yield run


def test_curl(run):
    program("curl")
    posted, asked = map(json.loads, re.findall(r"\{.*?\}", run(["sh", "-e"], example("A-17/rul"))))
    assert (posted["status"], posted["warnings"]) == ("healthy", [])
    assert asked == posted | {"failure_probability": 0}


@pytest.mark.parametrize("page", ["README.md", "docs/client.md", "docs/planning.md"])
def test_python(run, page):
    (code,) = blocks("python", page)
    assert run([sys.executable], code).startswith("SIM-")


def test_files(run):
    *predicted, replayed = run(["sh", "-e"], example("rulstream export")).splitlines()
    assert len(table("\n".join(predicted))) >= 48 and replayed.endswith(" 0 refused.")


@pytest.mark.parametrize("start", ["limits", "watch", "pumps"])
def test_the_three_starts(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "normal.csv", sound_rows(3))
    save(tmp_path / "pumps.csv", pump_rows(5, length=30))
    train, serve = map(shlex.split, example(f"--out {start}\n").splitlines())
    succeeds(*train[1:], *(["--epochs", 1] if start == "pumps" else []))
    with running_service(tmp_path, *serve[2:]) as server, Client(server.url) as client:
        if start == "limits":
            command = example("P-01/readings").replace("http://127.0.0.1:8000", server.url)
            told = json.loads(
                subprocess.check_output(["sh", "-ec", command], env=clean_environment())
            )
        else:
            told = client.send("P-1", 1, sensors=HEALTHY | {"vibration": 30})
    assert told["status"] == ("critical" if start == "limits" else "abnormal")
    assert told["reasons"][0]["sensor"] == "vibration"
    assert (told["rul"] is None) == (start == "watch")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [title.replace(" ", "-") for title in titles]
