"""From a reading to a person, through a real service."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import numpy as np
import pytest

from rulstream import Client
from rulstream.notify import ledger
from rulstream.notify.destinations import LARGEST_BODY, Destination
from rulstream.notify.looking import Lookout
from rulstream.notify.rounds import Notifier, recipients
from tests.commands import refusal, succeeds
from tests.lives import life, rows
from tests.monitoring.scrapes import frozen, shifted
from tests.notify.receivers import mail_server, webhook
from tests.servers import RULSTREAM, clean_environment, free_port, running_service, wait_until

ODD_ID = "<!channel> Kühler & 'Co' #2"
PAGE = "https://plant.example/rul"


@pytest.fixture(scope="module")
def two_fleets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notices")
    with running_service(folder, "--model", "", "--model", "jets=") as server:
        yield server


@pytest.fixture
def client(two_fleets):
    with Client(two_fleets.url) as client:
        yield client
        for fleet in map(client.of_fleet, client.fleets()):
            for engine_id in fleet.engine_ids():
                fleet.delete(engine_id)


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


@pytest.fixture
def start(hook, tmp_path):
    """Starts a notifier, again and again on the same state. Calling that runs rounds."""

    def start(client, *more):
        urls = [f"json://{one.address}" for one in (hook, *more)]
        told = recipients([Destination(url, 1) for url in urls], client.url, tmp_path)
        notifier = Notifier(Lookout(client, PAGE, None), told, every=60)

        def messages(rounds=1):
            hook.received.clear()
            for _ in range(rounds):
                notifier.round()
            return [f"{one['title']}\n{one['message']}" for one in hook.received]

        return messages

    return start


@pytest.fixture(scope="module")
def worn(manifest):
    return life(manifest, 0, 130)


@pytest.fixture(scope="module")
def sound(manifest):
    return life(manifest, 1, 300)[:40]


def send(client, manifest, lives):
    readings = [row for name, values in lives.items() for row in rows(manifest, name, values)]
    reply = client.send_many(readings)
    assert not reply["rejected"]
    return reply["predictions"]


def test_an_engine_is_told_once_with_its_reason_and_link(client, start, manifest, worn, sound):
    messages = start(client)
    send(client, manifest, {"sound": sound})
    assert messages() == []
    (engine,) = send(client.of_fleet("jets"), manifest, {ODD_ID: worn})
    (message,) = messages(rounds=3)
    title, text, link = message.splitlines()
    assert title == "rulstream: 1 critical"
    assert text.startswith(f"{ODD_ID} (jets) is critical: {engine['reasons'][0]['text']}")
    page, query = link.split("/#/?")
    assert (page, parse_qs(query)) == (f"{PAGE}/fleets/jets", {"engine": [ODD_ID]})
    assert start(client)() == []


def test_the_next_life_is_news_though_no_round_saw_the_overhaul(client, start, manifest, worn):
    messages = start(client)
    for values in (worn, life(manifest, 2, 130)):
        send(client, manifest, {"P-7": values})
        assert messages()[0].startswith("P-7 is critical\n")
        client.overhaul("P-7", failed=False)


def test_what_nobody_takes_up_is_told_again_a_day_later(client, start, manifest, worn, monkeypatch):
    messages = start(client)
    send(client, manifest, {"P-7": worn})
    first = messages()
    monkeypatch.setattr(ledger, "REMIND_SECONDS", 0)
    assert messages() == first != []


def test_a_burst_is_one_bounded_message_that_counts_every_engine(client, start, manifest, worn):
    names = [f"{'pump of the cooling circuit ' * 3}{n}" for n in range(41)]
    send(client, manifest, dict.fromkeys(names, worn))
    (message,) = start(client)(rounds=2)
    title, body = message.split("\n", 1)
    assert title == "rulstream: 41 critical" and len(body.encode()) <= LARGEST_BODY
    assert f"And {41 - body.count('circuit pump of the cooling circuit pump')} more." in body


def test_a_departure_of_the_fleet_is_said_once(client, start, model, manifest, sound):
    lives = {f"P{n}": shifted(model, sound) for n in range(6)}
    send(client, manifest, lives | {"other": shifted(model, sound, 6), "sound": sound})
    (message,) = start(client)()
    assert message.count(manifest.sensors[3].name) == 1 and "other is abnormal" in message
    assert all(name in message for name in lives) and "sound" not in message


def test_unknown_is_told_only_if_it_stays(client, start, manifest, sound):
    send(client, manifest, {"P-7": frozen(sound.copy())})
    messages = start(client)
    assert messages(rounds=15) == []
    assert messages()[0].startswith("P-7 stays unknown\n")
    assert start(client)(rounds=17) == []


def test_an_acknowledgement_covers_only_the_silence_that_it_saw(client, start, manifest, sound):
    first, second = rows(manifest, "P-7", sound, [1, 2])
    client.send_many([first | {"time": "2020-01-01T00:00:00Z"}])
    messages = start(client)
    assert "P-7 is silent: no reading since 2020-01-01T00:00:00Z" in messages()[0]
    client.add_event("P-7", "acknowledged")
    assert messages() == [] == client.engines(waiting=True)
    client.send_many([second | {"time": "2020-01-02T00:00:00Z"}])
    assert "since 2020-01-02" in messages()[0]


@pytest.mark.parametrize("kind", ["acknowledged", "work_order"])
def test_an_engine_in_hand_is_quiet_until_it_gets_worse(client, start, model, manifest, worn, kind):
    faulty = np.concatenate([shifted(model, worn[:40]), worn[40:]])
    messages = start(client)
    assert send(client, manifest, {"P-7": faulty[:40]})[0]["status"] == "abnormal"
    client.add_event("P-7", kind, by="day shift")
    assert messages(rounds=2) == []
    send(client, manifest, {"P-7": faulty})
    assert messages()[0].startswith("P-7 is critical\n")


def test_an_engine_in_hand_is_told_again_when_its_time_is_up(client, start, manifest, worn):
    send(client, manifest, {"P-7": worn})
    messages = start(client)
    first = messages()
    client.add_event("P-7", "acknowledged", until=datetime.now(UTC) + timedelta(days=1))
    assert messages() == []
    client.add_event("P-7", "acknowledged", until=datetime.now(UTC) + timedelta(seconds=1))
    assert wait_until(messages) == first


def test_a_failed_delivery_is_tried_again_and_repeats_no_other(client, start, hook, manifest, worn):
    send(client, manifest, {"P-7": worn})
    with webhook() as other:
        hook.status = 503
        assert start(client, other)(rounds=3) == []
        hook.status = 200
        assert len(start(client, other)(rounds=3)) == len(other.received) == 1


@contextmanager
def notifying(*arguments, env):
    command = [*RULSTREAM, "notify", "--every", "0.05", *map(str, arguments)]
    with subprocess.Popen(command, env=clean_environment(env), stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_tells_of_an_outage_and_its_end_and_repeats_nothing(
    hook, tmp_path, manifest, worn
):
    port, keys = free_port(), {"RULSTREAM_API_KEY": "write-key", "RULSTREAM_READ_KEY": "read-key"}
    options = "--url", f"http://127.0.0.1:{port}", "--api-key", "read-key", "--state", tmp_path
    with mail_server() as mail:
        to = f"http://{hook.address}/hunter2 smtp://{mail.address}/shop@example.com"
        with notifying(*options, env={"ALERTS_TO": to}) as process:
            wait_until(lambda: mail.received)
            with running_service(tmp_path, env=keys, port=port) as service:
                wait_until(lambda: len(mail.received) == 2)
                with Client(service.url, "write-key") as client:
                    send(client, manifest, {"P-7": worn})
                wait_until(lambda: len(mail.received) == 3)
            wait_until(lambda: len(mail.received) == 4)
            time.sleep(0.2)
            process.send_signal(signal.SIGTERM)
            log = process.communicate()[1].decode()
    down = "rulstream can't be reached"
    titles = [down, "rulstream answers again", "P-7 is critical", down]
    assert [one["subject"] for one in mail.received] == titles
    assert [one["title"] for one in hook.received] == titles
    assert f"{service.url}/#/?engine=P-7" in mail.received[2].get_body(["plain"]).get_content()
    assert process.returncode == 0 and "hunter2" not in log
    assert all(json.loads(line) for line in log.splitlines())


def test_a_trial_tells_whether_a_destination_works(hook, monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda _: None)
    monkeypatch.delenv("ALERTS_TO", raising=False)
    succeeds("notify", "--to", f"json://{hook.address}", "--test")
    assert hook.received[0]["title"] == "rulstream: a trial"
    hook.status = 403
    assert "did not reach destination 1" in refusal(
        "notify", "--to", f"json://{hook.address}", "--test"
    )
    assert "--to" in refusal("notify")
