"""Real server processes on free loopback ports."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.forks import Fork
from tests.needs import program

RULSTREAM = [sys.executable, "-m", "rulstream"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.03)
    return value


def clean_environment(extra=None):
    inherited = {key: value for key, value in os.environ.items() if "RULSTREAM_" not in key}
    return inherited | {"NO_PROXY": "127.0.0.1,localhost"} | (extra or {})


def rulstream(*arguments, env=None, **options):
    """Run a command to its end."""
    return subprocess.run(
        [*RULSTREAM, *map(str, arguments)],
        env=clean_environment(env),
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )


@dataclass
class Server:
    url: str
    port: int
    process: subprocess.Popen | Fork
    log_path: Path

    def log(self):
        return self.log_path.read_text()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _start(command, folder, variables, log_path):
    environment = clean_environment({"TMPDIR": str(folder)} | variables)
    # Other variables may bear on imports, and a supervisor of workers must be a main process.
    is_plain = all(name.startswith("RULSTREAM_") for name in variables)
    with log_path.open("wb") as log:
        if command[: len(RULSTREAM)] == RULSTREAM and is_plain and "--workers" not in command:
            return Fork(command[len(RULSTREAM) :], folder, environment, log_path)
        return subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


@contextmanager
def running(command, folder, url, port, is_ready, env=None):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    log_path = folder / f"{port}.log"
    process = _start([str(word) for word in command], folder, env or {}, log_path)
    server = Server(url, port, process, log_path)
    try:
        wait_until(lambda: process.poll() is not None or is_ready(server))
        assert process.poll() is None, server.log()
        yield server
    finally:
        if process.returncode is None:
            server.kill()


def _listens(server):
    with suppress(OSError), socket.create_connection(("127.0.0.1", server.port), 1):
        return "Ready to accept" in server.log() or "Sentinel ID" in server.log()


def answers(server):
    with suppress(httpx.TransportError):
        return _HTTP.get(f"{server.url}/healthz").is_success


_HTTP = httpx.Client(trust_env=False, verify=False, headers={"connection": "close"})


def running_redis(folder, *arguments, port=None, name="redis-server"):
    port = port or free_port()
    options = ["--port", port, "--bind", "127.0.0.1", "--dir", folder, "--save", "", *arguments]
    # A configuration file, if there is one, must come first.
    if arguments and not str(arguments[0]).startswith("--"):
        options = [arguments[0], *options[: -len(arguments)], "--logfile", "", *arguments[1:]]
    url = f"redis://127.0.0.1:{port}"
    return running([program(name), *options], folder, url, port, _listens)


def running_service(folder, *arguments, env=None, port=None):
    port = port or free_port()
    command = [*RULSTREAM, "serve", "--port", port, "--data-dir", Path(folder) / "data", *arguments]
    return running(command, folder, f"http://127.0.0.1:{port}", port, answers, env)
