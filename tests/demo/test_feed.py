import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from rulstream.demo import feed
from rulstream.demo.feed import ABNORMAL, DEAD_SENSOR, ENGINE_IDS, Demo, run_demo
from rulstream.model.runtime import Model
from rulstream.monitoring.survey import Surveyor
from rulstream.stores import open_store
from tests.fleet.fleets import TIMING, bundle_with, fleet_of
from tests.pumps import trained
from tests.servers import running_service, wait_until


@asynccontextmanager
async def empty_fleet(model, folder):
    store = await open_store(None, folder, 0)
    try:
        yield await fleet_of(model, store)
    finally:
        await store.close()


EXAMPLE = ENGINE_IDS[feed.EXAMPLE]


async def statuses(fleet):
    found = await fleet.predictions(ENGINE_IDS)
    return [one["status"] if isinstance(one, dict) else None for one in found]


@pytest.mark.anyio
@pytest.mark.parametrize("timing", [None, TIMING])
async def test_the_fleet_is_lifelike_at_once_and_stays_so(tmp_path, timing, monkeypatch):
    monkeypatch.setattr(feed, "SAMPLE_SECONDS", 0)
    model = Model.load(bundle_with(tmp_path / "bundle", timing=timing))
    async with empty_fleet(model, tmp_path) as fleet:
        demo = Demo(fleet)
        await demo.fill()
        totals = (await Surveyor(fleet.engines, 60).look())[1].totals
        assert (totals["silent"], totals["scored_lives"]) == (1, 6)
        (before,) = await fleet.predictions([ENGINE_IDS[DEAD_SENSOR]])
        await demo.tick()
        (after,) = await fleet.predictions([ENGINE_IDS[DEAD_SENSOR]])
        found = await statuses(fleet)
    assert "is missing" in after["warnings"][0] and after["readings"] >= before["readings"]
    assert (after["time"], after["cycle"]) != (before["time"], before["cycle"])
    assert found[ABNORMAL] == "abnormal" and found.count("abnormal") <= 2
    assert min(found.count(status) for status in ("healthy", "warning", "critical")) >= 2


@pytest.mark.anyio
@pytest.mark.parametrize("kind", ["watch", "limits"])
async def test_a_bundle_with_no_wear_model_has_a_demo_too(tmp_path, tmp_path_factory, kind):
    async with empty_fleet(Model.load(trained(tmp_path_factory, kind)), tmp_path) as fleet:
        await Demo(fleet).fill()
        found = await statuses(fleet)
    assert found[ABNORMAL] == "abnormal" and found.count("healthy") > 5
    assert ("critical" in found) == (kind == "limits")


@pytest.mark.anyio
async def test_engines_fail_and_are_overhauled_whatever_a_visitor_does(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(feed, "TICKS_IN_A_LIFE", 20)
    async with empty_fleet(model, tmp_path) as fleet:
        demo, surveyor = Demo(fleet), Surveyor(fleet.engines, 60)
        await demo.fill()
        await fleet.delete("SIM-002")
        await fleet.overhaul("SIM-003", failed=False)
        for _ in range(12):
            await demo.tick()
        assert (await surveyor.look())[1].totals["scored_lives"] > 16
        found = await statuses(fleet)
        assert None not in found and found[feed.EXAMPLE] == "critical"


def test_only_one_worker_plays_the_fleet(model, tmp_path):
    async def scenario():
        async with empty_fleet(model, tmp_path) as fleet:
            await fleet.store.swap_note("demo", b"", b"another worker")
            await asyncio.wait_for(run_demo(fleet), 30)
            return await fleet.store.counts()

    assert not any(asyncio.run(scenario()))


def test_serve_demo_says_that_it_is_simulated_and_keeps_wearing(tmp_path):
    with (
        running_service(tmp_path, "--demo") as server,
        httpx.Client(base_url=f"{server.url}/v1", trust_env=False, timeout=60) as http,
    ):
        first = wait_until(lambda: http.get(f"engines/{EXAMPLE}/rul").json().get("cycle"))
        wait_until(lambda: http.get(f"engines/{EXAMPLE}/rul").json()["cycle"] > first)
        assert http.get("fleet").json()["simulated"]
        pumps = f"{server.url}/fleets/pumps/v1"
        wait_until(lambda: http.get(f"{pumps}/engines?in_hand=true").json()["engines"])
        found = http.get(f"{pumps}/engines?order=urgency").json()["engines"]
        assert found[0]["reasons"][0]["kind"] == "limit"
        assert [one["engine_id"] for one in found if one["status"] == "abnormal"] == ["P-04"]
    assert not (tmp_path / "data").exists()
