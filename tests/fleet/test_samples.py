"""A timed bundle's engines: stops, outages, steps that are still filling, and limits."""

import time

import numpy as np
import pytest

from rulstream.errors import InvalidInput, NotFound
from rulstream.lives.events import Event
from rulstream.model.runtime import Model
from rulstream.readings import Readings, timestamp
from tests.fleet.fleets import (
    DAY,
    FIRST_DAY,
    TIMING,
    bundle_with,
    near,
    prediction,
    sampled,
    samples_of,
    tag_by_tag,
    timed_truth,
)
from tests.lives import estimate

pytestmark = pytest.mark.anyio


async def test_a_stop_is_no_wear_and_an_outage_is(timed, manifest):
    times, values = samples_of(manifest, 1, 20)
    later, stop = times + 91 * DAY * (times > times[39]), np.arange(91) * DAY + times[39] + DAY / 2
    standing = np.zeros((91, values.shape[1]), np.float32)
    for name in ("steady", "stopped", "unheard"):
        await timed.overhaul(name, False, time=FIRST_DAY - 1)
    await timed.ingest(sampled("steady", times, values))
    await timed.ingest(sampled("unheard", later, values))
    await timed.ingest(sampled("stopped", later[:40], values[:40]))
    before = await prediction(timed, "stopped")
    during = (await timed.ingest(sampled("stopped", stop, standing))).predictions["stopped"]
    moving = dict.fromkeys(["time", "updated_at", "standing_since"])
    assert during | moving == before | moving
    assert during["time"] > before["time"]

    await timed.ingest(sampled("stopped", later[40:], values[40:]))
    steady, stopped, unheard = await timed.predictions(["steady", "stopped", "unheard"])
    assert (steady["cycle"], stopped["cycle"], unheard["cycle"]) == (20, 20, 111)
    assert (estimate(stopped), stopped["warnings"]) == (estimate(steady), [])
    assert (await timed.engines.load(["stopped"])).pace[0] == pytest.approx(110 / 19 * DAY)


async def test_a_machine_first_seen_standing_or_with_no_overhaul_says_so(timed, manifest):
    times, values = samples_of(manifest, 1, 3, stops=[0])
    first = (await timed.ingest(sampled("a", times[:4], values[:4]))).predictions["a"]
    assert (first["readings"], first["warnings"]) == (0, ["the machine has not been seen running"])
    running = (await timed.ingest(sampled("a", times[4:], values[4:]))).predictions["a"]
    assert running["cycle"] == 2 and "no overhaul is known" in running["warnings"][0]
    with pytest.raises(InvalidInput, match="give `time`"):
        await timed.overhaul("a", True, cycle=2)


async def test_a_step_that_is_being_filled_raises_no_alarm(timed, manifest):
    times, values = samples_of(manifest, 1, 8)
    await timed.overhaul("a", False, time=FIRST_DAY - 1)
    await timed.ingest(sampled("a", times[:24], values[:24]))
    times, values = tag_by_tag(times[24:], values[24:])
    for n in range(len(times)):
        served = (await timed.ingest(sampled("a", times[[n]], values[[n]]))).predictions["a"]
        assert (served["status"], served["warnings"]) == ("healthy", [])
    assert served["cycle"] == 8


async def test_a_sample_counts_once_and_is_corrected_only_when_asked(timed, timed_model):
    times, values = samples_of(timed_model.manifest, 1, 6)
    await timed.ingest(sampled("a", times, values))
    for row in (3, 23):  # in the window, and in the open step
        assert (await timed.ingest(sampled("a", times[[row]], values[[row]]))).duplicates == 1
        values[row, 6] += 5
        other = sampled("a", times[[row]], values[[row]])
        assert "replace=true" in str((await timed.ingest(other)).rejected[0])
        assert (await timed.ingest(other, replace=True)).accepted == 1
    _, truth = timed_truth(timed_model, times, values)[1]
    assert (await timed.life("a", None)).rows.estimates == near(truth)


async def test_a_mistyped_year_hides_nothing(timed, timed_model):
    times, values = samples_of(timed_model.manifest, 1, 12, hours=[12])
    await timed.ingest(sampled("a", [*times[:5], times[5] + 365 * DAY], values[:6]))
    served = (await timed.ingest(sampled("a", times[5:], values[5:]))).predictions["a"]
    assert estimate(served) == near(timed_truth(timed_model, times, values)[1][1][-1])
    assert served["time"].startswith("2024-03-17") and "2025-03-11" in served["warnings"][-1]


async def test_a_wrong_clock_is_refused_by_name(timed, manifest):
    times, values = samples_of(manifest, 1, 1)
    outcome = await timed.ingest(sampled("a", [times[0], time.time() + 2 * DAY, 60], values[:3]))
    assert outcome.accepted == 1 and outcome.predictions["a"]["cycle"] == 1
    assert "ahead of the service's clock, which says 20" in str(outcome.rejected[1])
    assert "never set" in str(outcome.rejected[2])
    with pytest.raises(InvalidInput, match="ahead of the service's clock"):
        await timed.overhaul("a", True, time=time.time() + 365 * DAY)


async def test_one_wrong_year_in_a_first_life_adds_no_years_to_its_age(timed, manifest):
    times, values = samples_of(manifest, 1, 5, hours=[12])
    times[0] -= 24 * 365 * DAY
    assert (await timed.ingest(sampled("a", times, values))).predictions["a"]["cycle"] == 5


async def test_removing_a_sample_leaves_the_rest_of_its_step(timed, timed_model):
    times, values = samples_of(timed_model.manifest, 1, 3)
    await timed.ingest(sampled("a", times, values))
    assert [at for at, _ in await timed.samples("a", times[5])] == times[4:8].tolist()
    await timed.withdraw_reading("a", time=times[5])
    with pytest.raises(NotFound):
        await timed.withdraw_reading("a", time=times[5])
    _, truth = timed_truth(timed_model, np.delete(times, 5), np.delete(values, 5, 0))[1]
    assert (await timed.life("a", None)).rows.estimates == near(truth)
    assert len(await timed.samples("a", times[5])) == 3


async def test_identical_machines_in_one_request_get_one_answer_and_no_sentinel(timed, manifest):
    times, values = samples_of(manifest, 1, 6)
    spoiled = values.copy()
    spoiled[21, 6], values[21, 6] = -9999, np.nan
    parts = [sampled(name, *tag_by_tag(times, spoiled)) for name in "abcdef"]
    outcome = await timed.ingest(Readings.join([*parts, sampled("clean", times, values)]))
    assert len({tuple(estimate(one)) for one in outcome.predictions.values()}) == 1


async def test_a_machine_stands_only_if_its_other_sensors_agree(replicas_of, tmp_path, manifest):
    rule = {"column": manifest.sensors[8].name, "comparison": ">", "value": 10}
    model = Model.load(bundle_with(tmp_path / "b", timing=TIMING | {"running": rule}))
    fleet, _ = await replicas_of(model)
    times, values = (part[:30] for part in samples_of(manifest, 1, 250, hours=[12]))
    dead, stopped = values[:, :-1].copy(), values[:, :-1].copy()
    dead[25:, 3 + 8] = stopped[25:] = 0
    sent = Readings.join([sampled("dead", times, dead), sampled("stopped", times, stopped)])
    dead, stopped = (await fleet.ingest(sent)).predictions.values()
    assert (dead["status"], dead["cycle"], dead["standing_since"]) == ("abnormal", 30, None)
    assert dead["reasons"][0]["sensor"] == rule["column"]
    assert (stopped["status"], stopped["cycle"]) == ("healthy", 25)
    assert stopped["standing_since"] == timestamp(times[25])


async def test_a_running_rule_that_the_model_does_not_read_is_named_too(timed, manifest):
    times, values = (part[:9] for part in samples_of(manifest, 1, 250, hours=[12]))
    values[8, -1] = 0
    served = (await timed.ingest(sampled("a", times, values))).predictions["a"]
    assert (served["status"], served["lower"], served["cycle"]) == ("abnormal", 0, 9)
    assert [one["sensor"] for one in served["reasons"]] == ["speed"]


async def test_a_long_stop_takes_nothing_from_a_life(replicas_of, tmp_path, manifest):
    timing = TIMING | {"step_seconds": 60}
    fleet, _ = await replicas_of(Model.load(bundle_with(tmp_path / "b", timing=timing, window=8)))
    _, values = samples_of(manifest, 1, 20, hours=[0])
    times = FIRST_DAY + 60 * np.arange(10_020.0)
    before = (await fleet.ingest(sampled("a", times[:20], values))).predictions["a"]
    await fleet.ingest(sampled("a", times[20:], np.zeros((10_000, values.shape[1]), np.float32)))
    assert estimate(await prediction(fleet, "a")) == estimate(before)
    assert [len(life.rows) for life in (await fleet.lives(["a"]))[0]] == [20]


async def test_a_jump_in_a_step_that_is_not_yet_shown_is_not_healthy(timed, manifest):
    times, values = (part[:41] for part in samples_of(manifest, 1, 250))
    values[40, 6] += 300
    served = (await timed.ingest(sampled("a", times, values))).predictions["a"]
    assert (served["cycle"], served["status"]) == (10, "unknown")
    assert served["reasons"][-1]["sensor"] == manifest.column_names[6]
    event = await timed.add_event("a", Event("sensor_fault", cycle=9, sensor="sensor_4"))
    assert event["time"] == timestamp(times[35])
    assert (await prediction(timed, "a"))["status"] == "healthy"


async def test_a_machine_stands_from_its_real_stop_though_its_rule_failed_before(timed, manifest):
    times, values = (part[:9] for part in samples_of(manifest, 1, 250, hours=[12]))
    values[4:, -1] = values[7:] = 0
    served = (await timed.ingest(sampled("a", times, values))).predictions["a"]
    assert (served["cycle"], served["standing_since"]) == (7, timestamp(times[7]))
