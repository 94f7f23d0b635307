"""A prediction depends only on an engine's readings and events, however they arrive.

Each seed makes a history, mixes in retries and mistakes that are withdrawn, and delivers it all in
another order to two replicas at once.
"""

import asyncio
import itertools
import os
import random

import numpy as np
import pytest

from rulstream.fleet import retention
from rulstream.lives.events import Event, answers_for
from rulstream.model.runtime import Model
from tests.fleet.fleets import (
    DAY,
    FIRST_DAY,
    NOISY_COLUMN,
    TIMING,
    bundle_with,
    counted,
    near,
    prediction,
    sampled,
    samples_of,
    scored,
    tag_by_tag,
    timed_truth,
)
from tests.lives import estimate, life

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.usefixtures("small_pages"),
    pytest.mark.parametrize("replicas_of", ["sqlite", "redis"], indirect=True),
]
SEEDS = range(int(os.environ.get("PROMISE_SEEDS", 4)))


def deliveries(rng, readings, most, life_if_asked=None):
    """Calls that send every reading, a tenth of them twice, with each call's first row."""
    cuts = sorted({0, len(readings), *rng.sample(range(len(readings)), min(most, len(readings)))})
    parts = [np.arange(a, b) for a, b in itertools.pairwise(cuts)]

    def call(rows):
        async def send(fleet):
            rejected = (await fleet.ingest(sent := readings.take(rows))).rejected
            if life_if_asked and rejected:
                assert all("give `life`" in str(error) for error in rejected.values())
                sent.lives = np.full(len(sent), life_if_asked)
                rejected = (await fleet.ingest(sent)).rejected
            assert not rejected

        return rows[0], send

    return [call(rows) for rows in parts + rng.sample(parts, len(parts) // 10)]


async def deliver(rng, replicas, calls):
    """In order, a little out of order, or in any order; one at a time or three at once."""
    disorder = rng.choice([0, 0.05, 10]) * max(place for place, _ in calls)
    calls = sorted(calls, key=lambda call: call[0] + disorder * rng.random())
    waiting = iter(calls)

    async def sender():
        for _, call in waiting:
            await call(rng.choice(replicas))

    await asyncio.gather(*(sender() for _ in range(rng.choice([1, 3]))))


def sensor_events(rng, manifest, positions, key):
    """Faults and new normals of two sensors, at some of these cycles or times."""
    kinds, names = ["sensor_fault", "new_normal"], [manifest.sensors[n].name for n in (3, 10)]
    return [
        Event(rng.choice(kinds), f"e{n}", sensor=rng.choice(names), **{key: at})
        for n, at in enumerate(rng.sample(list(positions), 4))
    ]


def recordings(rng, name, events, last):
    """Calls that record each event twice, anywhere among `last` readings."""
    return [(rng.uniform(0, last), lambda f, e=event: f.add_event(name, e)) for event in events * 2]


async def holds(fleet, engine_id, truth):
    """`truth` has each life's ages and estimates, the open life last."""
    for number, (ages, estimates) in truth.items():
        found = await fleet.life(engine_id, number)
        assert found.ages.tolist() == ages.tolist()[-fleet.model.manifest.window :], (
            engine_id,
            number,
        )
        assert found.rows.estimates == near(estimates[-fleet.model.manifest.window :]), (
            engine_id,
            number,
        )
    served = await prediction(fleet, engine_id)
    assert (served["readings"], estimate(served)) == (len(ages), near(estimates[-1]))
    assert found.failed is None


async def test_timed_samples_events_and_withdrawals(replicas_of, timed_model):
    replicas, manifest = await replicas_of(timed_model), timed_model.manifest
    for seed in SEEDS:
        rng, name = random.Random(seed), f"timed-{seed}"
        lengths = [rng.randint(4, 14) for _ in range(rng.randint(1, 3))]
        starts, stops = np.cumsum([0, *lengths]), rng.sample(range(1, 40), 6)
        stops = [day for day in stops if day not in starts]
        parts = [
            samples_of(manifest, seed + n, days, starts[n] + 15, stops=[15 + day for day in stops])
            for n, days in enumerate(lengths)
        ]
        times, values = (np.concatenate(field) for field in zip(*parts, strict=True))
        kept = np.array([rng.random() > 0.15 for _ in times]) | (np.diff(times, prepend=0) > DAY)
        times, values = times[kept][: -rng.randint(1, 4)], values[kept]
        values = values[: len(times)]
        if seed % 2:
            times, values = tag_by_tag(times, values)
            times += seed % 4 // 3 * 0.4 * np.nanargmax(values, axis=1)
        # Some overhauls cut a step in two.
        ends = [FIRST_DAY + (15 + day - rng.choice([0, 0.4])) * DAY for day in starts[1:-1]]
        calls = deliveries(rng, sampled(name, times, values), 30)
        for end in ends * 2:
            calls.append(
                (times.searchsorted(end), lambda f, end=end, n=name: f.overhaul(n, True, time=end))
            )
        typo, mistake = times[-1] + 400 * DAY, rng.uniform(times[0], times[-1])
        calls += deliveries(rng, sampled(name, [typo], values[:1]), 1)
        calls.append((0, lambda f, at=mistake, n=name: f.overhaul(n, False, time=at)))
        # Events lie at the very time of a sample, as when both come in whole seconds.
        events = sensor_events(rng, manifest, set(times.tolist()), "time")
        await deliver(rng, replicas, calls + recordings(rng, name, events, len(times)))

        await replicas[0].withdraw_overhaul(name, 1 + sum(end < mistake for end in ends))
        await replicas[0].withdraw_event(name, events.pop().id)
        await replicas[1].withdraw_reading(name, time=typo)
        await holds(replicas[0], name, timed_truth(timed_model, times, values, ends, events))
        assert len(await replicas[1].events(name)) == len(ends) + len(events)


async def test_a_sample_every_second_in_any_order(replicas_of, tmp_path):
    model = Model.load(bundle_with(tmp_path / "quick", timing=TIMING | {"step_seconds": 150}))
    replicas, rng = await replicas_of(model), random.Random(1)
    _, daily = samples_of(model.manifest, 1, 6, hours=[0])
    times, values = FIRST_DAY + np.arange(900.0), daily.repeat(150, axis=0)
    values[times % 90 >= 60] = 0
    end = float(times[450])  # on a sample, and at a step's very start
    calls = deliveries(rng, sampled("a", times, values), 12)
    calls.append((300, lambda fleet: fleet.overhaul("a", True, time=end)))
    rng.shuffle(calls)
    for _, call in calls:
        await call(rng.choice(replicas))
    await holds(replicas[0], "a", timed_truth(model, times, values, [end]))
    assert (await replicas[0].life("a", 1)).rows.values[:3] == pytest.approx(daily[:3, :-1])


async def test_timed_samples_in_order_need_no_window(replicas_of, timed_model):
    """This takes the path that works from the head alone, and checks each answer on the way."""
    (fleet, _), manifest = await replicas_of(timed_model), timed_model.manifest
    times, values = samples_of(manifest, 1, 9, stops=[0, 3, 4])
    times, values = np.delete(times, range(24, 28)), np.delete(values, range(24, 28), 0)
    await fleet.overhaul("a", False, time=FIRST_DAY - 2 * DAY)
    for sent in range(1, len(times) + 1):
        outcome = await fleet.ingest(sampled("a", times[sent - 1 : sent], values[sent - 1 : sent]))
        truth = timed_truth(timed_model, times[:sent], values[:sent], [FIRST_DAY - 2 * DAY])
        assert outcome.accepted == 1
        assert outcome.predictions["a"]["readings"] == (len(truth[2][0]) if truth else 0)
        if truth:
            await holds(fleet, "a", truth)
    assert truth[2][0].tolist() == [2, 3, 4, 6, 7]


@pytest.mark.parametrize("counter", ["runs on", "dated", "named", "undated"])
async def test_counted_readings_events_and_withdrawals(replicas_of, model, counter):
    """All but the first kind of counter restart."""
    replicas, manifest = await replicas_of(model), model.manifest
    for seed in SEEDS:
        rng, name = random.Random(seed), f"counted-{seed}"
        lives = [life(manifest, seed + n, rng.randint(32, 45)) for n in range(rng.randint(1, 3))]
        ages = np.concatenate([np.arange(len(values)) + 1 for values in lives])
        days, ends = np.arange(len(ages)) + 1, np.cumsum([len(values) for values in lives])[:-1]
        values = np.concatenate(lives)
        if counter == "runs on":
            calls = deliveries(rng, counted(name, days, values), 25)
            calls += deliveries(rng, counted(name, [9000], values[:1]), 1)
            for end in ends.tolist() * 2:
                calls.append(
                    (end, lambda f, end=end, n=name: f.overhaul(n, True, end, id=f"at-{end}"))
                )
            await deliver(rng, replicas, calls)
            await replicas[0].withdraw_reading(name, 9000)
        elif counter == "dated":
            for end in rng.sample(ends.tolist(), len(ends)):
                await replicas[0].overhaul(name, True, time=FIRST_DAY + end * DAY)
            readings = counted(name, ages, values, FIRST_DAY + days * DAY)
            await deliver(rng, replicas, deliveries(rng, readings, 25))
        elif counter == "named":
            readings = counted(name, ages, values)
            readings.lives = ends.searchsorted(days) + 1
            await deliver(rng, replicas, deliveries(rng, readings, 25))
        else:  # Only the order tells the lives apart, and a life's last readings may be overtaken.
            late = []
            for number, one in enumerate(lives, 1):
                readings = counted(name, np.arange(len(one)) + 1, one)
                calls = deliveries(rng, readings.take(np.arange(len(one) - 2)), 9, number)
                await deliver(rng, replicas, [calls[0], *late])
                await deliver(rng, replicas, calls)
                late = deliveries(rng, readings.take(np.arange(len(one) - 2, len(one))), 1, number)
                if one is not lives[-1]:
                    await replicas[1].overhaul(name, True, len(one))
                    await late[0][1](replicas[0])
            await deliver(rng, replicas, late)

        first = ends[-1] * (counter == "runs on") if len(ends) else 0
        events = sensor_events(rng, manifest, range(first + 1, first + 30), "cycle")
        await deliver(rng, replicas, recordings(rng, name, events, 1))
        truth = {}
        for number, one in enumerate(lives, 1):
            ages, said = np.arange(len(one)) + 1, events * (number == len(lives))
            answers = answers_for(manifest.sensors, said, number, ages + first, ages * np.nan)
            truth[number] = ages, scored(model, ages, one, answers=answers)
        await holds(replicas[1], name, truth)


@pytest.mark.parametrize("timing", [None, TIMING])
async def test_a_life_far_longer_than_the_window(replicas_of, tmp_path, timing, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_READINGS", 0)
    model = Model.load(bundle_with(tmp_path / "short", window=12, timing=timing))
    (fleet, other), rng = await replicas_of(model), random.Random(0)
    if timing:
        times, values = samples_of(model.manifest, 3, 90, hours=[12], stops=range(30, 50))
        readings, truth = sampled("a", times, values), timed_truth(model, times, values)
    else:
        ages, values = np.arange(90) + 1, life(model.manifest, 3, 90)
        readings, truth = counted("a", ages, values), {1: (ages, scored(model, ages, values))}
    late = [25, 60, 83]
    await fleet.ingest(readings.take(np.arange(20)))
    for row in range(20, 90):
        for sent in [row] * (row not in late) + [row - 5] * (row - 5 in late):
            assert (
                await rng.choice([fleet, other]).ingest(readings.take(np.array([sent])))
            ).accepted
    await holds(fleet, "a", truth)
    assert (await fleet.explanation("a"))["rul"] == (await prediction(fleet, "a"))["rul"]
    assert "older than" in str((await fleet.ingest(readings.take(np.arange(1)))).rejected[0])
    ((kept,),) = await fleet.lives(["a"])
    assert 12 <= len(kept.rows) <= 3 * 12


async def test_old_samples_give_way_to_their_means(replicas_of, timed_model, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_SAMPLE_BYTES", 8000)
    (fleet, _), end = await replicas_of(timed_model), FIRST_DAY + 3 * DAY
    times, values = samples_of(timed_model.manifest, 3, 40, stops=[5, 6, 20])
    for rows in np.arange(160).reshape(-1, 5):
        await fleet.ingest(sampled("a", times[rows], values[rows]))
    assert "can't be changed" in str(
        (await fleet.ingest(sampled("a", times[:1], values[:1]))).rejected
    )
    assert [len(sent) for _, sent in await fleet.samples("a", times[0])] == [25, 0]
    assert len(await fleet.samples("a")) == 4
    await fleet.overhaul("a", True, time=end)
    await holds(fleet, "a", timed_truth(timed_model, times, values, [end]))


@pytest.mark.parametrize("timing", [None, TIMING])
async def test_a_gateway_that_is_often_late_costs_few_steps_and_changes_nothing(
    replicas_of, tmp_path, timing, monkeypatch
):
    model = Model.load(bundle_with(tmp_path / "bundle", timing=timing))
    fleet, _ = await replicas_of(model)
    if timing:
        times, values = samples_of(model.manifest, 3, 200, hours=[12], stops=range(30, 50))
        readings, truth = sampled("a", times, values), timed_truth(model, times, values)
    else:
        ages, values = np.arange(200) + 1, life(model.manifest, 3, 200)
        readings, truth = counted("a", ages, values), {1: (ages, scored(model, ages, values))}
    mistaken = readings.take(np.arange(160))
    mistaken.values[100, NOISY_COLUMN] += 15
    await fleet.ingest(mistaken)

    steps, advance = [], model.advance
    monkeypatch.setattr(model, "advance", lambda *a: steps.append(len(a[0])) or advance(*a))
    for row in np.arange(160, 200).reshape(-1, 2)[:, ::-1].ravel():
        assert (await fleet.ingest(readings.take(np.array([row])))).accepted
    assert sum(steps) < 20 * 25

    assert (await fleet.ingest(readings.take(np.array([100])), replace=True)).accepted
    await holds(fleet, "a", truth)
