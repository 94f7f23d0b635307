import json
import re
import signal
import subprocess

import httpx
import pytest

from tests.lives import life, rows
from tests.needs import program
from tests.servers import rulstream, running_service, wait_until


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", "0.0.0.0"], "--api-key"),
        (["--host", ""], "--api-key"),
        (["--api-key", ""], "not empty"),
        (["--warning-at", "5", "--critical-at", "9"], "--critical-at"),
        (["--wait-replicas", "1"], "needs --redis"),
        (["--model", "."], "manifest.json"),
    ],
)
def test_what_cannot_be_served_is_refused_without_a_traceback(tmp_path, arguments, cause):
    run = rulstream("serve", "--port", 0, "--data-dir", tmp_path, *arguments, cwd=tmp_path)
    assert run.returncode and cause in run.stderr and "Traceback" not in run.stderr


def test_a_port_in_use_is_named(service, tmp_path):
    run = rulstream("serve", "--port", service.port, "--data-dir", tmp_path)
    assert run.returncode == 1 and f"can't listen on 127.0.0.1:{service.port}" in run.stderr


def test_options_come_from_the_environment_and_logs_are_quiet_json(tmp_path, manifest):
    env = {"RULSTREAM_WARNING_AT": "129", "RULSTREAM_CRITICAL_AT": "128", "RULSTREAM_DEVICE": "cpu"}
    with running_service(tmp_path, env=env) as server:
        sent = {"readings": rows(manifest, "a", life(manifest, 1, 200)[:130])}
        reply = httpx.post(f"{server.url}/v1/readings", json=sent, trust_env=False, timeout=60)
        assert reply.json()["predictions"][0]["status"] == "critical"
        httpx.post(f"{server.url}/v1/readings", content="{", trust_env=False)
        started, refused = map(json.loads, server.log().splitlines())
    assert server.url in started["message"]
    assert refused["status"] == 422 and "invalid JSON" in refused["detail"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_the_demo_prints_commands_that_work_and_leaves_nothing_behind(tmp_path, stop):
    program("curl")
    with running_service(tmp_path, "--demo") as server:
        commands = re.findall(r"^ +curl (.*)", server.log(), re.MULTILINE)
        assert len(commands) == 2
        for command in commands:
            line = f"curl --noproxy '*' --silent --fail {command}"
            answer = wait_until(lambda line=line: subprocess.getoutput(line))
            assert json.loads(answer)["rul"] >= 0
        assert list(tmp_path.glob("rulstream-demo-*"))
        server.process.send_signal(stop)
        assert server.process.wait(60) == 0
    assert [path.suffix for path in tmp_path.iterdir()] == [".log"]
