"""Overhauls that are late or early, readings that are mistyped or stray, and their withdrawal."""

import numpy as np
import pytest

from rulstream.errors import Conflict, InvalidInput, NotFound
from rulstream.fleet.predictions import describe
from rulstream.model.runtime import Model
from tests.fleet.fleets import DAY, FIRST_DAY, bundle_with, counted, near, prediction, scored
from tests.lives import estimate, life

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def old(manifest):
    return life(manifest, 1, 60)


@pytest.fixture(scope="module")
def new(manifest):
    return life(manifest, 2, 140)


async def send(fleet, values, ages, origin=0, singly=False):
    """Returns how many were accepted."""
    ages, accepted = np.array(ages), 0
    for some in np.split(ages, len(ages) if singly else 1):
        outcome = await fleet.ingest(counted("a", some + origin, values[some - 1]))
        assert not outcome.rejected
        accepted += outcome.accepted
    return accepted


async def cycles_of(fleet, number=None):
    return (await fleet.life("a", number)).rows.cycles.tolist()


async def is_at(fleet, values, age):
    served, truth = (
        await prediction(fleet, "a"),
        scored(fleet.model, range(1, age + 1), values[:age]),
    )
    assert (served["readings"], estimate(served)) == (age, near(truth[-1]))
    return served


async def test_a_mistyped_cycle_hides_nothing_and_can_be_withdrawn(fleet, model, new):
    await send(fleet, new, range(1, 60))
    await fleet.ingest(counted("a", [600], new[59:60]))
    served = await is_at(fleet, new, 59)
    assert "cycle 600" in served["warnings"][-1] and served["status"] == "unknown"
    await send(fleet, new, range(60, 138))
    await send(fleet, new, range(138, 141), singly=True)
    assert (await is_at(fleet, new, 140))["status"] == "critical"

    await fleet.withdraw_reading("a", 600)
    assert (await is_at(fleet, new, 140))["warnings"] == []
    with pytest.raises(NotFound):
        await fleet.withdraw_reading("a", 600)


@pytest.mark.parametrize(("named", "origin"), [(None, 0), (60, 0), (60, 60)])
@pytest.mark.parametrize("arrives_at_age", [0, 5])
async def test_the_old_life_s_last_reading_may_come_after_its_overhaul(
    fleet, old, new, named, arrives_at_age, origin
):
    await send(fleet, old, range(1, 60))
    await fleet.overhaul("a", True, named)
    for age in range(9):
        if age == arrives_at_age:
            await send(fleet, old, [60])
        await send(fleet, new, [age + 1], origin)
    assert (await is_at(fleet, new, 9))["cycle"] == origin + 9
    assert await cycles_of(fleet, 1) == list(range(1, 61))


@pytest.mark.parametrize("singly", [False, True])
async def test_resending_a_life_longer_than_the_window_changes_nothing(
    replicas_of, tmp_path, old, new, singly
):
    fleet, _ = await replicas_of(Model.load(bundle_with(tmp_path / "short", window=16)))
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", True)
    assert await send(fleet, old, range(1, 61), singly=singly) == 0
    await send(fleet, new, range(1, 4))
    assert await send(fleet, old, range(1, 61), singly=singly) == 0
    await is_at(fleet, new, 3)


async def test_a_late_overhaul_cuts_the_life_and_can_be_withdrawn(fleet, old, new):
    await send(fleet, old, range(1, 56))
    await send(fleet, old, range(56, 61), singly=True)
    await send(fleet, new, range(1, 11), origin=60)
    uncut = await prediction(fleet, "a")
    for _ in range(2):
        closed = await fleet.overhaul("a", True, 60)
        assert (closed["life"], closed["cycle"]) == (1, 60)
    await is_at(fleet, new, 10)
    assert await cycles_of(fleet, 1) == list(range(1, 61))
    scores = (await fleet.engines.load(["a"])).live_scores()
    assert (scores.scored_lives, scores.scored_cycles) == (1, 6)

    await fleet.withdraw_overhaul("a", 1)
    assert await prediction(fleet, "a") == uncut
    assert (await fleet.engines.load(["a"])).live_scores() == pytest.approx((0, 0, 0, 0), abs=1e-6)
    with pytest.raises(NotFound):
        await fleet.withdraw_overhaul("a", 1)


async def test_lives_of_a_restarted_counter_are_not_joined(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", False)
    await send(fleet, new, [1])
    with pytest.raises(Conflict, match="restarted"):
        await fleet.withdraw_overhaul("a", 1)
    await fleet.withdraw_reading("a", 1)
    with pytest.raises(NotFound):  # a retry must not take the old life's cycle 1
        await fleet.withdraw_reading("a", 1)
    await fleet.withdraw_overhaul("a", 1)
    await is_at(fleet, old, 60)


async def test_an_overhaul_may_overtake_its_reading_at_the_cycle_of_the_last(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", False, 60)
    await send(fleet, new, range(1, 30))
    assert (await fleet.overhaul("a", False, 60))["life"] == 1
    await send(fleet, new, range(30, 60))
    assert (await fleet.overhaul("a", False, 60))["life"] == 2
    await send(fleet, new, [60])
    assert (await cycles_of(fleet, 2), await cycles_of(fleet)) == (list(range(1, 61)), [])


async def test_fixed_intervals_end_one_life_after_another_at_the_same_cycle(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", False, 60)
    await send(fleet, new, range(1, 51))
    assert (await fleet.overhaul("a", False, 60))["life"] == 2
    await send(fleet, new[60:], range(1, 4))
    for _ in range(2):  # an id says that it is no retry, and then that it is one
        assert (await fleet.overhaul("a", False, 60, id="third"))["life"] == 3


async def test_a_reading_that_equals_the_closed_life_s_is_a_retry_unless_it_names_its_life(
    fleet, old
):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", False)
    assert await send(fleet, old, [1]) == 0
    assert (await fleet.ingest(counted("a", [1], old[:1], life=2))).accepted == 1
    await is_at(fleet, old, 1)


async def test_a_closed_life_is_not_overwritten_on_a_guess(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", True)
    await send(fleet, new, range(70, 101))
    outcome = await fleet.ingest(counted("a", range(1, 70), new[:69]), replace=True)
    assert len(outcome.rejected) == 60 and "give `life`" in str(outcome.rejected[0])
    assert (await fleet.life("a", 1)).rows.values.tolist() == old.tolist()
    assert (await fleet.ingest(counted("a", range(1, 61), new[:60], life=2))).accepted == 60
    await is_at(fleet, new, 100)


@pytest.mark.parametrize("report", [{}, {"cycle": 60}, {"time": FIRST_DAY + 59.5 * DAY}])
async def test_a_dated_counter_that_restarts_begins_a_life(fleet, old, new, report):
    days = FIRST_DAY + DAY * np.arange(65)
    await fleet.ingest(counted("a", [*range(1, 61), 1, 2], [*old, *new[:2]], days[:62]))
    await fleet.ingest(counted("a", [3], new[2:3], days[62:63]))
    assert "no overhaul was reported" in (await is_at(fleet, new, 3))["warnings"][-1]
    (shown,) = await fleet.events("a")
    assert (shown["cycle"], shown["failed"]) == (60, None)

    closed = await fleet.overhaul("a", True, **report)
    assert (closed["life"], closed["id"]) == (1, shown["id"])
    assert (await is_at(fleet, new, 3))["warnings"] == []
    assert (await fleet.life("a", 1)).failed


async def test_a_date_tells_a_new_reading_from_a_retry(fleet, old):
    days = FIRST_DAY + DAY * np.arange(70)
    await fleet.ingest(counted("a", range(1, 61), old, days[:60]))
    assert (await fleet.overhaul("a", True))["cycle"] == 60
    assert (await fleet.ingest(counted("a", [1], old[:1], days[:1]))).duplicates == 1
    assert (await fleet.ingest(counted("a", [1, 2, 3], old[:3], days[61:67:2]))).accepted == 3
    assert (await is_at(fleet, old, 3))["time"] == "2024-05-09T23:00:00Z"
    heads = await fleet.engines.load(["a"])
    assert (heads.pace[0], heads.silent(days[66])[0]) == (2 * DAY, True)


async def test_an_overhaul_by_time_needs_dated_readings(fleet, old):
    await send(fleet, old, range(1, 6))
    with pytest.raises(InvalidInput, match="give `cycle`"):
        await fleet.overhaul("a", True, time=FIRST_DAY)


async def test_an_engine_in_the_shop_is_counted_and_one_with_nothing_left_is_not(fleet, old):
    await send(fleet, old, [1])
    await fleet.overhaul("a", True)
    (shown,) = describe(fleet.engines, await fleet.current_heads(["a"]))
    assert (shown["readings"], shown["status"], shown["lower"]) == (0, "unknown", 0)
    assert sum(await fleet.store.counts()) == 1
    await fleet.withdraw_overhaul("a", 1)
    await fleet.withdraw_reading("a", 1)
    assert sum(await fleet.store.counts()) == 0


@pytest.mark.parametrize(
    "arrival",
    [
        [*range(1, 59), 62, 59, 61, 60, 63],  # a little out of order, just where the old life ended
        [*range(3, 90, 7)],  # sparse, and never at one of the old life's cycles
    ],
)
async def test_a_restarted_counter_passes_the_old_life_s_end(fleet, model, old, new, arrival):
    await send(fleet, old, [cycle for cycle in range(1, 61) if cycle % 7 != 3])
    await fleet.overhaul("a", False, 60)
    await send(fleet, new, arrival, singly=True)
    ages = np.sort(arrival)
    assert (await fleet.life("a", None)).ages.tolist() == ages.tolist()
    assert estimate(await prediction(fleet, "a")) == near(scored(model, ages, new[ages - 1])[-1])


async def test_a_dated_new_life_may_be_first_heard_of_late(fleet, old, new):
    await fleet.ingest(counted("a", range(1, 61), old, FIRST_DAY + DAY * np.arange(60)))
    outcome = await fleet.ingest(counted("a", [45], new[44:45], [FIRST_DAY + 110 * DAY]))
    assert (outcome.predictions["a"]["life"], outcome.predictions["a"]["readings"]) == (2, 1)
    outcome = await fleet.ingest(counted("a", [46], new[45:46], [FIRST_DAY + 111 * DAY]))
    assert outcome.predictions["a"]["status"] == "unknown"
    await fleet.overhaul("a", False, time=FIRST_DAY + 62 * DAY)
    assert (await prediction(fleet, "a"))["status"] == "healthy"


@pytest.mark.parametrize("named", [None, 11])
async def test_withdrawing_the_reading_that_began_a_life_undoes_that_life(fleet, new, named):
    days = FIRST_DAY + DAY * np.arange(63)
    await fleet.ingest(counted("a", range(1, 61), new[:60], days[:60]))
    await fleet.ingest(counted("a", [6], new[60:61], days[60:61], life=named))
    await fleet.ingest(counted("a", [61, 62], new[60:62], days[61:]))
    await fleet.withdraw_reading("a", 6)
    assert (await is_at(fleet, new, 62))["life"] == 1 and await fleet.events("a") == []


async def test_an_overhaul_that_may_be_a_retry_or_the_next_is_refused(fleet, old):
    await send(fleet, old, range(18, 23))
    await fleet.overhaul("a", True, 32)
    await send(fleet, old, [*range(6, 12), 23], singly=True)
    with pytest.raises(Conflict, match="may be a retry"):
        await fleet.overhaul("a", True, 32)
    await send(fleet, old, range(1, 41))
    assert (await cycles_of(fleet, 1), await cycles_of(fleet, 2)) == (
        list(range(1, 33)),
        list(range(33, 41)),
    )


async def test_a_life_that_only_a_reading_names_is_unknown_until_it_is_reported(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.ingest(counted("a", [1], new[:1], life=2))
    assert (await prediction(fleet, "a"))["status"] == "unknown"
    await send(fleet, new, range(2, 6), singly=True)
    assert (await prediction(fleet, "a"))["status"] == "unknown"
    await fleet.overhaul("a", True, 60)
    assert (await is_at(fleet, new, 5))["status"] == "healthy"


async def test_a_cycle_just_past_the_overhaul_is_refused_if_the_new_life_has_gaps(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", True, 60)
    await send(fleet, new, [1, 2, 9, 10])
    outcome = await fleet.ingest(counted("a", [61], new[60:61]))
    assert "give `life` or `time`" in str(outcome.rejected[0])
    assert (await fleet.ingest(counted("a", [61], new[60:61], life=2))).accepted == 1
    assert await cycles_of(fleet, 1) == list(range(1, 61))


@pytest.mark.parametrize("cycles", [range(70, 101), [45]])
async def test_a_counter_that_has_restarted_before_fills_no_gap_on_a_guess(fleet, old, new, cycles):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", False)
    await send(fleet, new[40:], range(1, 31))
    await fleet.overhaul("a", False, 100)
    await send(fleet, new[40:], [32, 31], singly=True)
    outcome = await fleet.ingest(counted("a", cycles, new[np.array(cycles) - 1]))
    assert outcome.accepted == 0 and "of life 2 or 3: give `life`" in str(outcome.rejected[0])
    assert await cycles_of(fleet, 2) == list(range(1, 33))


async def test_a_gap_that_is_filled_on_a_guess_is_named_and_can_be_put_right(fleet, old, new):
    await send(fleet, old, range(1, 61))
    await fleet.overhaul("a", False, 100)
    answer = (await fleet.ingest(counted("a", [70, 71], new[69:71]))).predictions["a"]
    assert answer["status"] == "unknown"
    assert "cycle 70 may be of life 1 or 2, and was stored in the first" in answer["warnings"][-1]

    await fleet.ingest(counted("a", range(1, 72), new[:71], life=2))
    for cycle in (70, 71):
        await fleet.withdraw_reading("a", cycle, life=1)
    assert await cycles_of(fleet, 1) == list(range(1, 61))
    await is_at(fleet, new, 71)
