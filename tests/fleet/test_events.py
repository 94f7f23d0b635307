"""Events, and plants that change: renamed machines, and models with other sensors."""

import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from rulstream.errors import Conflict, InvalidInput, NotFound
from rulstream.lives.events import Event
from rulstream.model.bundle import Bundle
from rulstream.model.runtime import Model
from rulstream.readings import Readings
from rulstream.stores.sqlite import FILE_NAME
from tests.fleet.fleets import (
    DAY,
    FIRST_DAY,
    counted,
    near,
    prediction,
    sampled,
    samples_of,
    scored,
    timed_truth,
)
from tests.lives import estimate, life

pytestmark = pytest.mark.anyio
SENSOR = 3


@pytest.fixture
def broken(manifest):
    """A young life whose sensor reads far too high from cycle 31 on."""
    values = life(manifest, 1, 250)[:60]
    values[30:, len(manifest.settings) + SENSOR] += 300
    return values


async def send(fleet, values, cycles, name="a"):
    cycles = np.array(cycles)
    return (await fleet.ingest(counted(name, cycles, values[cycles - 1]))).predictions[name]


@pytest.mark.parametrize("kind", ["sensor_fault", "new_normal"])
async def test_an_answer_changes_the_status_at_once_and_can_be_withdrawn(
    fleet, manifest, broken, kind
):
    before = await send(fleet, broken, range(1, 41))
    assert before["status"] == "abnormal"
    event = await fleet.add_event("a", Event(kind, sensor=manifest.sensors[SENSOR].name))
    assert (event["cycle"], event["life"], event["notices"]) == (40, 1, [])
    assert (await prediction(fleet, "a"))["status"] != "abnormal"
    assert (await fleet.life("a", None)).issued[-1]["status"] == "abnormal"
    assert (await send(fleet, broken, [41]))["status"] != "abnormal"
    await fleet.withdraw_event("a", event["id"])
    assert (await prediction(fleet, "a"))["status"] == "abnormal"


async def test_a_fault_outlasts_an_overhaul(fleet, manifest, broken):
    await send(fleet, broken, range(1, 41))
    await fleet.add_event("a", Event("sensor_fault", sensor=manifest.sensors[SENSOR].name))
    await fleet.overhaul("a", False)
    for cycle in range(1, 9):
        assert (await send(fleet, broken[40:], [cycle]))["status"] != "abnormal"


async def test_events_keep_their_ids_and_a_repeated_id_is_a_retry(fleet, broken):
    with pytest.raises(NotFound):
        await fleet.add_event("a", Event("note"))
    await send(fleet, broken, range(1, 21))
    note = Event("note", "n1", note="leaks", by="the night shift")
    first = await fleet.add_event("a", note)
    await send(fleet, broken, [21])
    assert await fleet.add_event("a", note) == first
    await fleet.add_event("a", Event("note", "n0", cycle=5))
    assert [one["id"] for one in await fleet.events("a")] == ["n0", "n1"]
    with pytest.raises(Conflict, match="already the id of a note"):
        await fleet.add_event("a", replace(note, kind="work_order"))
    with pytest.raises(InvalidInput, match="name one of the model's sensors"):
        await fleet.add_event("a", Event("sensor_fault", sensor="nothing"))


async def test_withdrawing_an_overhaul_twice_takes_no_other(timed):
    ends = [await timed.overhaul("a", False, time=FIRST_DAY + n * DAY) for n in (1, 3, 2)]
    assert (
        "now exists" in ends[0]["notices"][0]
        and "splits the closed life 2" in ends[2]["notices"][0]
    )
    assert (await timed.withdraw_overhaul("a", 2))["id"] == ends[2]["id"]
    with pytest.raises(Conflict, match=ends[1]["id"]):
        await timed.withdraw_overhaul("a", 2)
    with pytest.raises(NotFound):
        await timed.withdraw_event("a", ends[2]["id"])
    assert [one["id"] for one in await timed.events("a")] == [ends[0]["id"], ends[1]["id"]]


async def test_whether_an_overhaul_was_a_failure_can_be_corrected(fleet, broken):
    await send(fleet, broken, range(1, 21))
    closed = await fleet.overhaul("a", False, 20)
    with pytest.raises(Conflict, match=closed["id"]):
        await fleet.overhaul("a", True, 20)
    for failed in (True, False):
        assert (await fleet.correct_overhaul("a", closed["id"], failed))["failed"] is failed
        assert (await fleet.engines.load(["a"])).live_scores().scored_lives == failed


async def test_an_engine_is_in_hand_until_it_gets_worse_runs_out_or_is_overhauled(fleet, broken):
    async def taker():
        return ((await prediction(fleet, "a"))["in_hand"] or {}).get("id")

    await send(fleet, broken, range(1, 30))
    await fleet.add_event("a", Event("acknowledged", "seen", by="the night shift"))
    assert (await send(fleet, broken, [30]))["in_hand"]["by"] == "the night shift"
    assert (await send(fleet, broken, range(31, 36)))["in_hand"] is None
    await fleet.add_event("a", Event("acknowledged", "over", until=time.time() - 1))
    assert await taker() is None
    await fleet.add_event("a", Event("work_order", "WO-1", until=time.time() + DAY))
    await send(fleet, broken, [36])
    assert await taker() == "WO-1"
    await fleet.overhaul("a", False)
    assert (await send(fleet, broken[1:], [1]))["in_hand"] is None


@pytest.mark.usefixtures("small_pages")
async def test_a_renamed_machine_keeps_its_history_and_what_came_under_its_new_name(timed):
    times, values = samples_of(timed.model.manifest, 1, 12)
    await timed.overhaul("old", True, time=times[7])
    await timed.ingest(sampled("old", times[:36], values[:36]))
    await timed.ingest(sampled("new", times[36:44], values[36:44]))
    await timed.rename("old", "new")
    await timed.ingest(sampled("old", times[44:], values[44:]))  # one gateway was forgotten
    await timed.rename("old", "new")

    for number, (ages, estimates) in timed_truth(timed.model, times, values, [times[7]]).items():
        found = await timed.life("new", number)
        assert (found.ages.tolist(), found.rows.estimates) == (ages.tolist(), near(estimates))
    assert sum(map(bool, found.issued)) == 3
    assert (await timed.store.scan(None))[0] == ["new"]
    with pytest.raises(NotFound):
        await timed.rename("old", "new")


async def test_a_renamed_counter_goes_on_in_its_life(fleet, model, broken):
    await send(fleet, broken[30:], range(1, 21), "old")
    await fleet.overhaul("old", True)
    await send(fleet, broken, range(1, 11), "old")
    await send(fleet, broken, range(11, 15), "a")
    await fleet.rename("old", "a")
    served = await prediction(fleet, "a")
    assert (served["life"], estimate(served)) == (
        2,
        near(scored(model, range(1, 15), broken[:14])[-1]),
    )


def watch_of(manifest, kept, **renamed):
    """A model with no wear model, of some of the sensors. `renamed` has new names by old."""
    count, sensors = len(manifest.settings), [manifest.sensors[n] for n in kept]
    sensors = [
        one.model_copy(update={"name": renamed[one.name], "aliases": [one.name]})
        if one.name in renamed
        else one
        for one in sensors
    ]
    columns = [*range(count), *(count + n for n in kept)]
    picks = {"low": columns, "high": columns, "healthy": kept, "spread": kept}
    conditions = [
        one.model_copy(
            update={key: [getattr(one, key)[n] for n in own] for key, own in picks.items()}
        )
        for one in manifest.conditions
    ]
    changes = {"sensors": sensors, "conditions": conditions, "id": f"watch-{len(kept)}"}
    nothing = {"checksums": {}, "wear": None, "watch": None, "state_size": 0, "format": 3}
    return Model(Bundle(manifest.model_copy(update=changes | nothing))), columns


@pytest.mark.parametrize("is_timed", [False, True])
async def test_models_with_other_sensors_serve_one_store(replicas_of, model, timed_model, is_timed):
    manifest = (timed_model if is_timed else model).manifest
    times, values = samples_of(manifest, 1, 9, hours=[12])
    renamed = {manifest.sensors[2].name: "outlet"}
    models = [watch_of(manifest, [1, 2, 3, 6]), watch_of(manifest, [7, 6, 2, 1], **renamed)]
    fleets = [(await replicas_of(one))[0] for one, _ in models]
    for day in range(9):
        columns = models[day // 3 % 2][1] + [-1] * is_timed
        sent = Readings(
            ["a"], np.array([0 if is_timed else day + 1]), values[[day]][:, columns], times[[day]]
        )
        served = (await fleets[day // 3 % 2].ingest(sent)).predictions["a"]
        assert (served["readings"], served["rul"]) == (day + 1, None)

    values[3:6, 3 + 3] = values[:3, 3 + 7] = values[6:, 3 + 7] = np.nan
    for fleet, (_, columns) in zip(fleets, models, strict=True):
        np.testing.assert_array_equal((await fleet.life("a", None)).rows.values, values[:, columns])


@pytest.mark.usefixtures("small_pages")
async def test_a_damaged_page_costs_only_its_own_readings(replicas_of, model, tmp_path, broken):
    fleet, _ = await replicas_of(model)
    await send(fleet, broken, range(1, 29))
    (path,) = tmp_path.rglob(FILE_NAME)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE lives SET record = x'00' WHERE life = 2")
    kept = (await fleet.life("a", None)).rows.cycles.tolist()
    assert kept == [*range(1, 9), *range(17, 29)]
    assert (await fleet.ingest(counted("a", range(1, 29), broken[:28]))).accepted == 8
    assert estimate(await prediction(fleet, "a")) == near(
        scored(model, range(1, 29), broken[:28])[-1]
    )
