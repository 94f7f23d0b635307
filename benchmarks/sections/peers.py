"""Other servers under the load of single readings, and the check of what they stored."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import redis

from benchmarks.harness.checks import (
    WINDOWS_READ,
    check_counts,
    check_last_answers,
    check_service,
    check_window,
)
from benchmarks.harness.processes import LOOPBACK, ROOT, BenchmarkFailed, running, unused_port
from benchmarks.harness.rig import Rig, Server
from benchmarks.harness.traffic import Fleet
from benchmarks.harness.wrk import SINGLES, Load
from benchmarks.peers.scoring import ANSWER_SIZE, MODEL_NAME, PLAIN_WINDOW, head_key, window_key
from benchmarks.sections.rates import OURS
from benchmarks.sections.side_by_side import take_turns

ENVIRONMENTS = ROOT / "runs" / "peers"
REQUIREMENTS = ROOT / "benchmarks" / "peers" / "requirements"
TENSORS = Load("tensor")


@dataclass(frozen=True)
class Peer:
    row: str
    framework: str
    load: Load = TENSORS


TRITON = Peer("Triton, Python backend", "triton")
MLSERVER = Peer("MLServer", "mlserver")
PLAIN = Peer("plain FastAPI, 30-cycle window", "fastapi", Load(window=PLAIN_WINDOW))


def triton(rig: Rig) -> None:
    """Triton, with the model in its Python backend."""
    _measure(rig, TRITON)


def mlserver(rig: Rig) -> None:
    """MLServer."""
    _measure(rig, MLSERVER)


def fastapi(rig: Rig) -> None:
    """A plain FastAPI service."""
    _measure(rig, PLAIN)


def _measure(rig: Rig, peer: Peer) -> None:
    theirs, ours = Fleet(), Fleet()
    with _serving(rig, peer) as (server, store), rig.service() as service:
        sides = (server, theirs, peer.load, False), (service, ours, SINGLES, True)
        take_turns(rig, dict(zip((peer.row, beside(peer)), sides, strict=True)))
        _check_store(rig, store, theirs, peer.load.window)
        check_service(rig.traffic, service, ours)


def beside(peer: Peer) -> str:
    """The row of rulstream's turns with this peer."""
    return f"{OURS}, beside {peer.row.partition(',')[0]}"


def _interpreter(framework: str) -> Path:
    """The Python of the framework's own environment, made anew if its pins have changed."""
    folder, pins = ENVIRONMENTS / framework, REQUIREMENTS / f"{framework}.txt"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not (installed.exists() and installed.read_text() == pins.read_text()):
        print(f"Installing {pins.name} into {folder}", file=sys.stderr)
        for command in (
            [sys.executable, "-m", "venv", "--clear", str(folder)],
            [str(python), "-m", "pip", "install", "--quiet", "--requirement", str(pins)],
        ):
            if subprocess.run(command, stdout=sys.stderr).returncode:
                raise BenchmarkFailed(f"{framework} could not be installed; the cause is above")
        installed.write_text(pins.read_text())
    return python


@contextmanager
def _serving(rig: Rig, peer: Peer) -> Iterator[tuple[Server, redis.Redis]]:
    module = f"benchmarks.peers.on_{peer.framework}"
    command = [str(_interpreter(peer.framework)), "-m", module]
    ready = f"/v2/models/{MODEL_NAME}/ready" if peer.load.shape == "tensor" else "/readyz"
    with rig.scratch() as folder, rig.redis() as store:
        port = unused_port()
        variables = {
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "service")]),
            "NUMBA_CACHE_DIR": str(ENVIRONMENTS / peer.framework / "kernels"),
            "PEER_BUNDLE": str(rig.bundle),
            "PEER_PORT": str(port),
            "PEER_SPARE_PORT": str(unused_port()),
            "PEER_REDIS_PORT": str(store.port),
            "OTEL_SDK_DISABLED": "true",
        }
        with (
            running(peer.framework, command, rig.server_cores, folder, variables) as process,
            rig.reached(process, port, ready, store) as server,
            redis.Redis(LOOPBACK, store.port) as client,
        ):
            yield server, client


def _check_store(rig: Rig, store: redis.Redis, fleet: Fleet, window: int | None) -> None:
    pipeline = store.pipeline(transaction=False)
    for number in fleet.numbers.tolist():
        pipeline.lrange(window_key(number), 0, -1)
    stored = [[np.frombuffer(row, np.float32) for row in rows] for rows in pipeline.execute()]
    check_counts(fleet, list(map(len, stored)), window)
    for n in range(0, fleet.engines, fleet.engines // WINDOWS_READ):
        rows = np.stack(stored[n])
        check_window(rig.traffic, fleet.first + n, rows[:, 1], rows[:, 2:])
    if not window:  # the plain service keeps no answers; its replies have been checked
        heads: list[Any] = store.mget(map(head_key, fleet.numbers.tolist()))
        answers = [np.frombuffer(head, np.float32, ANSWER_SIZE).tolist() for head in heads if head]
        check_last_answers(rig.traffic, fleet, answers)
