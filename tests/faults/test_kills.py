import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rulstream.model.bundle import load_bundle, shipped_folder
from rulstream.readings import timestamp
from tests.faults.audit import audit
from tests.faults.calls import NO_REPLY, call, get, post
from tests.faults.load import Load
from tests.fleet.fleets import DAILY, bundle_with
from tests.lives import life, reading
from tests.servers import wait_until

START = 1_700_000_400  # a step's start


@pytest.mark.parametrize(("store", "timing"), [("sqlite", None), ("redis", DAILY)])
def test_kill_9_loses_nothing_acknowledged(rig, store, timing):
    bundle = bundle_with(rig.folder / "bundle", timing=timing)
    redis = rig.redis() if store == "redis" else None
    service = rig.service("--workers", 2, "--model", bundle, store=redis and redis.url)
    with Load(load_bundle(bundle).manifest, service) as load:
        load.flows()
        service.kill_a_worker()
        load.flows()
        service.restart()
        for _ in range(2 if redis else 0):
            load.flows()
            redis.restart()
        load.flows()
    assert load.statuses[NO_REPLY]
    audit(load, service, bundle)


def test_the_audit_sees_a_lost_reading_and_a_changed_one(rig, manifest):
    service = rig.service()
    with Load(manifest, service) as load:
        load.flows(3)
    audit(load, service)

    engine = load.engines[0]
    engine.values = engine.values[[*range(len(engine.values)), -1]]
    engine.acknowledged += 1
    with pytest.raises(AssertionError):
        audit(load, service)

    engine.acknowledged -= 1
    changed = {**reading(manifest, engine.values, 2), "cycle": 1}
    post(service, f"/v1/engines/{engine.id}/readings?replace=true", changed)
    with pytest.raises(AssertionError, match="not equal"):
        audit(load, service)


def test_kill_9_loses_no_event_and_no_life_of_a_restarting_counter_or_a_quick_logger(rig, manifest):
    """One sender takes each kind of fleet through lives of several pages, and sends each request
    until it is answered."""
    quick = bundle_with(rig.folder / "quick", timing={"step_seconds": 600})
    redis, sensor = rig.redis(), manifest.sensors[3].name
    service = rig.service(
        "--model", f"counted={shipped_folder()}", "--model", f"timed={quick}", store=redis.url
    )
    stop, sent = threading.Event(), []

    def surely(path, body):
        while (reply := call(service, "POST", path, body)).status != 200:
            assert reply.status in (NO_REPLY, 503) and not stop.wait(0.05), reply
        assert not reply.body.get("rejected")
        sent.append(path)

    def send_a_life(number):
        values, start = life(manifest, number, 12), START + number * 12 * 600
        for cycle in range(1, 13):
            row = {"engine_id": "a", **reading(manifest, values, cycle)}
            surely("/fleets/counted/v1/readings", {"readings": [row]})
            del row["cycle"]
            seconds = range(start + cycle * 600 - 599, start + cycle * 600, 4)
            surely(
                "/fleets/timed/v1/readings",
                {"readings": [row | {"time": timestamp(at)} for at in seconds]},
            )
        for fleet in ("counted", "timed"):
            events = f"/fleets/{fleet}/v1/engines/a/events"
            surely(events, {"kind": "new_normal", "id": f"normal-{number}", "sensor": sensor})
            surely(events, {"kind": "overhaul", "id": f"end-{number}", "failed": True})
        return values

    with ThreadPoolExecutor(1) as thread:
        lives = thread.map(send_a_life, range(4))
        try:
            for turn, victim in enumerate([redis, service, redis, redis], 1):
                wait_until(lambda turn=turn: len(sent) >= 26 * turn, 90)
                victim.restart()
            lives = list(lives)
        finally:
            stop.set()
    for fleet in ("counted", "timed"):
        engine = f"/fleets/{fleet}/v1/engines/a"
        ids = [one["id"] for one in get(service, f"{engine}/events")["events"]]
        assert ids == [f"{name}-{n}" for n in range(4) for name in ("normal", "end")]
        for number, values in enumerate(lives, 1):
            stored = get(service, f"{engine}/history?life={number}")["readings"]
            assert [one["age"] for one in stored] == list(range(1, 13))
            assert (
                np.float32([one["settings"] + one["sensors"] for one in stored]).tolist()
                == values.tolist()
            )
            assert all(one["issued"] for one in stored)
