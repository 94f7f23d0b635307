"""The bridge between a real Mosquitto and a real service."""

import base64
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from rulstream import Client
from rulstream.bridge.inbox import MOST_BYTES, MOST_HELD_BYTES
from rulstream.bridge.tally import MOST_LOGGED
from rulstream.bridge.topics import DEAD_LETTERS
from rulstream.messages.sparkplug_schema import Payload
from rulstream.model.bundle import shipped_folder
from rulstream.model.runtime import Model
from tests.api.altered import after
from tests.api.calls import near
from tests.bridge.mosquitto import (
    DURABLE,
    counts,
    crash,
    gateway,
    listening,
    make_certificate,
    metrics,
    shortening_broker,
    start_bridge,
    start_broker,
)
from tests.bridge.sparkplug import metric, payload
from tests.fleet.fleets import TIMING, bundle_with, samples_of, timed_truth
from tests.lives import estimate, expected, life, reading
from tests.needs import program
from tests.servers import rulstream, wait_until


@pytest.fixture(scope="module")
def own(shared_rig, tmp_path_factory):
    """A service that a test may hang, with a timed fleet `jets`."""
    bundle = bundle_with(tmp_path_factory.mktemp("jets") / "bundle", timing=TIMING)
    service = shared_rig.service("--model", shipped_folder(), "--model", f"jets={bundle}")
    service.jets = bundle
    return service


def published(manifest, engines, cycles):
    lives = {name: life(manifest, n, 200) for n, name in enumerate(engines)}
    return [(f"plant/{one}", reading(manifest, lives[one], n)) for n in cycles for one in lives]


def stored(service, search=""):
    with Client(service.url) as client:
        return {one["engine_id"]: one for one in client.engines(search=search)}


def settle(bridge, **wanted):
    wait_until(lambda: counts(bridge).items() >= (wanted | {"waiting": 0}).items())


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_nothing_is_lost_when_any_of_the_three_is_killed(rig, model, manifest, protocol):
    broker, service = start_broker(rig, *DURABLE), rig.service()
    bridge = start_bridge(rig, broker.url, service.url, "--protocol", protocol)
    engines, sent = [f"E{n}" for n in range(5)], 0

    def publish_more():
        nonlocal sent
        with gateway(broker) as publish:
            publish(published(manifest, engines, range(sent + 1, sent + 11)))
        sent += 10

    def all_arrive():
        wait_until(lambda: [one["readings"] for one in stored(service).values()] == [sent] * 5)

    publish_more()
    service.kill()  # perhaps in the middle of a batch
    publish_more()
    wait_until(lambda: counts(bridge)["waiting"] >= 20)
    bridge.kill()  # it holds messages that the service never saw
    publish_more()
    crash(broker)  # which alone has them now
    bridge.start()
    service.start()
    all_arrive()

    with service.hung():
        publish_more()
        wait_until(lambda: counts(bridge)["waiting"] >= 20)
        crash(broker)  # the batch is stored, but its connection is gone
    publish_more()
    all_arrive()
    publish_more()
    bridge.restart()
    all_arrive()
    found = stored(service)
    for n, name in enumerate(engines):
        assert estimate(found[name]) == near(expected(model, life(manifest, n, 200)[:sent]))
    assert "bad message" not in bridge.log() and "forgotten" not in bridge.log()


def test_bad_messages_become_dead_letters_and_repeats_count_once(rig, service, manifest):
    broker = start_broker(rig)
    first, *good = published(manifest, ["mq-ä 1"], range(1, 5))
    bad = {
        "not JSON": b"\xff{",
        "no JSON object": 12.5,
        "over the limit of 4,194,304 bytes": b" " * (MOST_BYTES + 1),
        "sensors: Field required": {"cycle": 9},
        "not the engine that the topic": good[0][1] | {"engine_id": "other"},
        "other values": good[0][1] | {"cycle": 1},
        "recursion limit": b'{"sensors": %b}' % (b"[" * 230 + b"]" * 230),
    }
    with gateway(broker) as publish, listening(broker, DEAD_LETTERS) as heard:
        publish([first], retain=True)
        bridge = start_bridge(rig, broker.url, service.url, "--topic", "rulstream/#")
        settle(bridge, stored=1)
        with bridge.hung():
            spoilt = [(first[0], one) for one in bad.values()]
            publish([good[0], *spoilt, (first[0], b""), first, *good[1:]])
        settle(bridge, bad=len(bad), ignored=1 + len(bad))  # its own letters come back
        wait_until(lambda: len(heard) == len(bad))
    assert stored(service, "mq-ä")["mq-ä 1"]["readings"] == 4
    assert (counts(bridge)["stored"], counts(bridge)["duplicate"]) == (4, 1)
    for (cause, sent), letter in zip(bad.items(), map(json.loads, heard), strict=True):
        assert cause in letter["cause"] and letter["topic"] == first[0]
        kept = letter.get("payload", "").encode() or base64.b64decode(letter["payload_base64"])
        assert kept == (sent if isinstance(sent, bytes) else json.dumps(sent).encode())
        assert cause in bridge.log()

    bridge.server.process.send_signal(signal.SIGTERM)
    assert bridge.server.process.wait(30) == 0 and '"bad":7' in bridge.log()
    bridge.start()  # all were acknowledged, so none comes again
    with gateway(broker) as publish:
        publish([first])
    settle(bridge, stored=0, duplicate=1, bad=0)


def test_a_full_inbox_is_bounded_and_keeps_its_connection(rig, own, manifest, tmp_path):
    broker = start_broker(rig)
    hasty = after("import rulstream.bridge.broker as b; b.KEEPALIVE_SECONDS = 2", tmp_path)
    bridge = start_bridge(rig, broker.url, own.url, env=hasty)
    messages = published(manifest, [f"full-{n}" for n in range(20)], range(1, 16))

    def peak_bytes():
        status = Path(f"/proc/{bridge.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    before = peak_bytes()
    with own.hung(), gateway(broker) as publish:
        publish([(topic, json.dumps(body).ljust(600_000).encode()) for topic, body in messages])
        wait_until(lambda: counts(bridge)["waiting"] > MOST_HELD_BYTES / 610_000)
        time.sleep(4.5)  # a ping goes out after one keep-alive, and is missed after two
    settle(bridge, stored=300, duplicate=0)
    assert "connection ended" not in bridge.log()
    assert peak_bytes() - before < 1.5 * MOST_HELD_BYTES < 0.6 * 300 * 600_000


def test_tls_and_passwords(rig, manifest, tmp_path):
    certificate, key = make_certificate(tmp_path)
    passwords, secret = tmp_path / "passwords", "s3c:r@t"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "plant", secret], check=True
    )
    settings = [f"certfile {certificate}", f"cafile {certificate}", f"keyfile {key}"]
    settings += ["require_certificate true", f"password_file {passwords}"]
    broker, service = start_broker(rig, *settings, anonymous=False), rig.service("--api-key", "k")
    url, own = f"mqtts://127.0.0.1:{broker.port}", ["--cert", certificate, "--key", key]
    options = [*own, "--user", "plant", "--ca", certificate]
    env = {"RULSTREAM_MQTT_PASSWORD": secret, "RULSTREAM_API_KEY": "k"}

    def refusal(url, *options):
        run = rulstream("bridge", url, "--topic", "a", "--url", service.url, *options, env=env)
        assert run.returncode == 1 and secret not in run.stderr and "Traceback" not in run.stderr
        return run.stderr

    assert "is not trusted" in refusal(url, *options[:-2])
    assert "mismatch" in refusal(url.replace("127.0.0.1", "localhost"), *options)
    assert "check --user and --password" in refusal(url, *options, "--password", "wrong")
    assert "valid key" in refusal(url, *options, "--api-key", "wrong")

    bridge = start_bridge(rig, url, service.url, *options, env=env)
    tls = {"ca_certs": certificate, "certfile": certificate, "keyfile": key}
    with gateway(broker, ("plant", secret), **tls) as publish:
        publish(published(manifest, [f"E{n}" for n in range(50)], range(1, 11)))
    settle(bridge, stored=500)
    assert secret not in bridge.log()


def test_what_a_broker_sent_before_it_died_is_stored_even_if_it_forgets(rig, own, manifest):
    broker, service = start_broker(rig, "set_tcp_nodelay true"), own
    bridge = start_bridge(rig, broker.url, service.url)
    wait_until(lambda: "Connected to the service" in bridge.log())
    with gateway(broker) as publish:
        with service.hung():
            publish(published(manifest, [f"E{n}" for n in range(100)], [1]))
            wait_until(lambda: counts(bridge)["waiting"] == 100)
            os.kill(bridge.pid, signal.SIGSTOP)
        wait_until(lambda: stored(service, "E0"))
        # These wait unread in the socket, which an acknowledgement to the dead broker would close.
        publish([("plant/E0", 0)] * 1500)
        publish([("elsewhere", 0)])
    restarted_at = time.time()
    broker.restart()
    os.kill(bridge.pid, signal.SIGCONT)
    wait_until(lambda: "forgotten the session" in bridge.log())
    settle(bridge, stored=100, bad=1500)
    assert metrics(bridge)["session_started_timestamp_seconds"] > restarted_at
    assert bridge.log().count("bad message") == MOST_LOGGED


def test_single_values_reach_a_named_fleet_and_count_once(rig, own, manifest):
    broker, service, bundle = start_broker(rig, *DURABLE), own, own.jets
    url = f"{service.url}/fleets/jets"
    bridge = start_bridge(rig, broker.url, url, topic="plant/{engine}/{sensor}")
    times, values = samples_of(manifest, 0, 12, hours=[9])
    tags = [*manifest.column_names, "speed"]
    dated = [
        (f"plant/by-tag/{tag}", {"value": value, "ts": time * 1000})
        for time, row in zip(times.tolist(), values.tolist(), strict=True)
        for tag, value in zip(tags, row, strict=True)
    ]
    with gateway(broker) as publish:
        publish([*dated, *dated[:30], ("plant/by-tag/colour", 1)])
    settle(bridge, stored=len(dated), duplicate=30, bad=1)
    with Client(url) as client:
        _, truth = timed_truth(Model.load(bundle), times, values)[1]
        assert estimate(client.rul("by-tag")) == near(truth[-1].tolist())

    with service.hung():
        with gateway(broker) as publish:
            publish([("plant/undated/speed", 50 + n) for n in range(20)])
        wait_until(lambda: counts(bridge)["waiting"] == 20)
        crash(broker)
        wait_until(lambda: counts(bridge)["waiting"] == 40)
    settle(bridge, stored=len(dated) + 20, duplicate=50, bad=1)


def test_sparkplug_data_with_no_birth_is_kept_and_asks_for_one(rig, own):
    broker, url = start_broker(rig), f"{own.url}/fleets/jets"
    bridge = start_bridge(rig, broker.url, url, topic="spBv1.0/g/DDATA/+/{engine}")
    data = ("spBv1.0/g/DDATA/edge/spark", payload(metric(alias=7, double=642.5)))
    with gateway(broker) as publish, listening(broker, "spBv1.0/g/NCMD/edge") as heard:
        publish([data, data])
        settle(bridge, bad=2)
        (asked,) = Payload.FromString(wait_until(lambda: heard)[0]).metrics
        assert (asked.name, asked.boolean_value, len(heard)) == ("Node Control/Rebirth", True, 1)
        birth = payload(metric("s2", 10, alias=7, null=True), metric("speed", 3, int=50))
        publish([("spBv1.0/g/DBIRTH/edge/spark", birth), data])
    settle(bridge, stored=2, bad=2)
    with Client(url) as client:
        assert client.history("spark")["readings"][0]["sensors"][1] == 642.5


def test_a_dead_letter_that_the_broker_forbids_is_whole_in_the_log(rig, service, tmp_path):
    (tmp_path / "rules").write_text("topic readwrite plant/#\n")
    broker = start_broker(rig, f"acl_file {tmp_path / 'rules'}")
    bridge, sent = start_bridge(rig, broker.url, service.url), "x" * 5000
    with gateway(broker) as publish:
        publish([("plant/a", sent.encode())])
    settle(bridge, bad=1)
    assert sent in bridge.log() and metrics(bridge)["dead_letters_refused_total"] == 1


def test_a_group_of_bridges_stores_everything_when_one_is_killed(rig, service, manifest):
    broker, topic = start_broker(rig), "$share/g/plant/{engine}"
    first, second = (start_bridge(rig, broker.url, service.url, topic=topic) for _ in range(2))
    with gateway(broker) as publish:
        publish(published(manifest, ["shared"], range(1, 11)))
        wait_until(lambda: counts(first)["stored"] + counts(second)["stored"] == 10)
        first.kill()
        publish(published(manifest, ["shared"], range(11, 21)))
        wait_until(lambda: stored(service, "shared")["shared"]["readings"] == 20)
        assert "connection ended" not in second.log()
        second.kill()
        publish(published(manifest, ["shared"], range(21, 31)))
    first.start()
    wait_until(lambda: stored(service, "shared")["shared"]["readings"] == 30)
    assert first.log().count("had no session") == 1


def test_a_new_and_shortened_session_is_reported(rig, service):
    with shortening_broker(3600) as url:
        bridge = start_bridge(rig, url, service.url)
        assert "had no session" in bridge.log() and "expires 3600 seconds" in bridge.log()
        found = metrics(bridge)
    assert found["session_expiry_seconds"] == 3600
    assert found["session_started_timestamp_seconds"] == pytest.approx(time.time(), abs=120)
