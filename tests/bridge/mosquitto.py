"""A real Mosquitto, a gateway that publishes to it, and the bridge as a process."""

import getpass
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx
from paho.mqtt import client as mqtt
from prometheus_client.parser import text_string_to_metric_families

from tests.faults.rig import Restartable
from tests.needs import lacking, program
from tests.servers import RULSTREAM, running, wait_until

# As docs/mqtt.md advises.
DURABLE = ["persistence true", "autosave_interval 1", "set_tcp_nodelay true"]


def _listens(server):
    with suppress(OSError), socket.create_connection(("127.0.0.1", server.port), 1):
        return True


def start_broker(rig, *settings, anonymous=True):
    port = rig.port()
    folder = rig.folder / f"mosquitto-{port}"
    folder.mkdir()
    lines = [f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", *settings]
    lines += ["max_queued_messages 1000000", f"allow_anonymous {str(anonymous).lower()}"]
    (folder / "conf").write_text("\n".join([*lines, ""]))
    found = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto") or lacking("mosquitto")
    command, url = [found, "-c", "conf"], f"mqtt://127.0.0.1:{port}"
    return Restartable(lambda port: running(command, folder, url, port, _listens), port, rig)


def crash(broker):
    """kill -9, once it has saved what it holds, and a new start."""
    database, now = broker.server.log_path.with_name("mosquitto.db"), time.time()
    wait_until(lambda: database.exists() and database.stat().st_mtime > now + 0.1)
    broker.restart()


def start_bridge(rig, broker_url, service_url, *options, topic="plant/{engine}", env=None):
    """Once it has subscribed."""
    port = rig.port()
    command = [*RULSTREAM, "bridge", broker_url, "--topic", topic, "--url", service_url]
    command += ["--metrics", port, *options]

    def subscribed(server):
        return "Connected to the broker" in server.log()

    url = f"http://127.0.0.1:{port}"
    return Restartable(lambda n: running(command, rig.folder, url, n, subscribed, env), port, rig)


def counts(bridge):
    """Messages by outcome, and those `waiting`."""
    families = text_string_to_metric_families(httpx.get(bridge.url, trust_env=False).text)
    samples = [one for family in families for one in family.samples if "messages" in one.name]
    return {one.labels.get("outcome", "waiting"): one.value for one in samples}


def metrics(bridge):
    """Those with no label."""
    families = text_string_to_metric_families(httpx.get(bridge.url, trust_env=False).text)
    samples = [one for family in families for one in family.samples if not one.labels]
    return {one.name.removeprefix("rulstream_bridge_"): one.value for one in samples}


@contextmanager
def shortening_broker(seconds):
    """Mosquitto never shortens a session. This answers one client as RabbitMQ does."""

    def answer(listener):
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"\x20\x08\x00\x00\x05\x11" + seconds.to_bytes(4))  # CONNACK
            packet_id = connection.recv(4096)[2:4]
            connection.sendall(b"\x90\x04" + packet_id + b"\x00\x01")  # SUBACK
            connection.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=[listener], daemon=True).start()
        yield f"mqtt://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def listening(broker, topic):
    """Yields the list of the payloads that it has heard."""
    client, heard, granted = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), [], []
    client.on_message = lambda _, __, message: heard.append(message.payload)
    client.on_subscribe = lambda *_: granted.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe(topic, 1)
    client.loop_start()
    try:
        wait_until(lambda: granted)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def gateway(broker, sign_in=None, **tls):
    """Yields `publish(pairs of topic and payload)`, which returns once the broker has them."""
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    if sign_in:
        client.username_pw_set(*sign_in)
    if tls:
        client.tls_set(**tls)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    wait_until(client.is_connected)

    def publish(messages, qos=1, retain=False):
        sent = [
            client.publish(
                topic, body if isinstance(body, bytes) else json.dumps(body), qos, retain
            )
            for topic, body in messages
        ]
        wait_until(lambda: all(one.is_published() for one in sent))

    try:
        yield publish
    finally:
        client.disconnect()
        client.loop_stop()


def make_certificate(folder):
    """One that signs itself, for 127.0.0.1 alone, and its key."""
    certificate, key = folder / "cert.pem", folder / "key.pem"
    command = [program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=test", "-days", "1"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
