"""`python -m benchmarks.bridge`: the bridge's rate, beside a subscriber that only counts.

Each empties the same backlog of turbofan readings from a Mosquitto on loopback, at QoS 1, so that
no publisher takes part of the cores. The counter is paho's own loop. The bridge's time ends once
a service on SQLite has stored every reading. They take turns, and each figure is its best round.
"""

import getpass
import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
import numpy as np
import orjson
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.harness.processes import (
    LOOPBACK,
    BenchmarkFailed,
    Command,
    Process,
    running,
    unused_port,
)
from rulstream.bridge.inbox import WINDOW
from rulstream.bridge.session import NEVER_EXPIRES
from rulstream.bridge.subscription import session_wishes
from rulstream.model.bundle import load_bundle
from rulstream.model.simulator import simulate_life

RULSTREAM = [sys.executable, "-m", "rulstream"]
CYCLES, LIVES = 20, 50
POLL_SECONDS = 0.1


@contextmanager
def _listening(name: str, command: Command, port: int, folder: Path) -> Iterator[Process]:
    def listens() -> bool:
        with suppress(OSError), socket.create_connection((LOOPBACK, port), 1):
            return True
        return False

    with running(name, command, sorted(os.sched_getaffinity(0)), folder) as process:
        process.wait_for(listens)
        yield process


def _subscriber(name: str, port: int, protocol: str) -> mqtt.Client:
    if protocol == "5":
        client = mqtt.Client(CallbackAPIVersion.VERSION2, name, protocol=mqtt.MQTTv5)
        client.connect(LOOPBACK, port, clean_start=False, properties=session_wishes(NEVER_EXPIRES))
    else:
        client = mqtt.Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.connect(LOOPBACK, port)
    return client


def _queue_up(port: int, protocol: str, engines: int) -> None:
    for name in ("counter", "bridge"):
        client = _subscriber(name, port, protocol)
        client.on_subscribe = lambda client, *_: client.disconnect()
        client.subscribe("plant/+", 1)
        client.loop_forever()
    manifest, random = load_bundle().manifest, np.random.default_rng(0)
    lives, settings = (
        [simulate_life(manifest, random) for _ in range(LIVES)],
        len(manifest.settings),
    )
    gateway = mqtt.Client(CallbackAPIVersion.VERSION2)
    gateway.max_inflight_messages = 0  # no limit
    gateway.connect(LOOPBACK, port)
    for cycle in range(1, CYCLES + 1):
        for engine in range(engines):
            values = lives[engine % LIVES][cycle - 1]
            body = {"cycle": cycle, "settings": values[:settings], "sensors": values[settings:]}
            payload = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
            sent = gateway.publish(f"plant/E{engine}", payload, 1)
            while engine % 1000 == 0 and not sent.is_published():
                gateway.loop()
    while not sent.is_published():
        gateway.loop()
    gateway.disconnect()


def _count(port: int, protocol: str, total: int) -> tuple[float, float]:
    """Messages a second, and the CPU microseconds for each."""
    received = 0

    def count(client: mqtt.Client, *_: object) -> None:
        nonlocal received
        received += 1
        if received == total:
            client.disconnect()

    client = _subscriber("counter", port, protocol)
    started, idle = time.perf_counter(), time.process_time()
    client.on_message = count
    client.loop_forever()
    return total / (time.perf_counter() - started), (time.process_time() - idle) * 1e6 / total


def _bridge(port: int, protocol: str, total: int, folder: Path) -> tuple[float, float, float]:
    """Messages a second, and the CPU microseconds for each in the bridge and in the service."""
    http_port, metrics_port = unused_port(), unused_port()
    serve: Command = [*RULSTREAM, "serve", "--port", http_port, "--data-dir", folder / "data"]
    command: Command = [
        *(*RULSTREAM, "bridge", f"mqtt://{LOOPBACK}:{port}", "--topic", "plant/{engine}"),
        *("--url", f"{LOOPBACK}:{http_port}", "--metrics", metrics_port),
        *("--client-id", "bridge", "--protocol", protocol),
    ]
    with (
        httpx.Client(trust_env=False) as http,
        _listening("service", serve, http_port, folder) as service,
    ):
        service.wait_for(lambda: http.get(f"http://{LOOPBACK}:{http_port}/readyz").is_success)
        with _listening("bridge", command, metrics_port, folder) as bridge:
            started, idle = time.perf_counter(), (bridge.cpu_seconds(), service.cpu_seconds())

            def has_stored_all() -> bool:
                time.sleep(POLL_SECONDS)
                text = http.get(f"http://{LOOPBACK}:{metrics_port}").text
                found = {k: float(n) for k, n in re.findall(r'outcome="(\w+)"} (\S+)', text)}
                if found["bad"] or found["duplicate"]:
                    raise BenchmarkFailed(f"every message should be new and good, but {found}")
                return found["stored"] == total

            bridge.wait_for(has_stored_all)
            rate = total / (time.perf_counter() - started)
            spent = np.subtract((bridge.cpu_seconds(), service.cpu_seconds()), idle) * 1e6 / total
            return rate, spent[0], spent[1]


@contextmanager
def _broker(folder: Path, total: int) -> Iterator[int]:
    port = unused_port()
    settings = [f"user {getpass.getuser()}", f"listener {port} {LOOPBACK}", "allow_anonymous true"]
    settings += [f"max_queued_messages {total}", f"max_inflight_messages {WINDOW}"]
    (folder / "conf").write_text("\n".join([*settings, ""]))
    command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", "conf"]
    with _listening("broker", command, port, folder):
        yield port


@click.command()
@click.option("--engines", default=4000, help=f"Each sends {CYCLES} readings.")
@click.option("--rounds", default=2)
def main(engines: int, rounds: int) -> None:
    total = engines * CYCLES
    click.echo("| MQTT | counted/s | stored/s | ratio | CPU µs each: counter, bridge, service |")
    click.echo("| --- " * 5 + "|")
    for protocol in ("5", "3.1.1"):
        counted, bridged = [], []
        for _ in range(rounds):
            with TemporaryDirectory() as folder, _broker(Path(folder), total) as port:
                _queue_up(port, protocol, engines)
                counted.append(_count(port, protocol, total))
                bridged.append(_bridge(port, protocol, total, Path(folder)))
        (theirs, in_counter), (ours, *in_ours) = max(counted), max(bridged)
        cpu = ", ".join(f"{one:.0f}" for one in (in_counter, *in_ours))
        click.echo(f"| {protocol} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} | {cpu} |")


if __name__ == "__main__":
    main()
