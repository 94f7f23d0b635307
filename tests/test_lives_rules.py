"""The pure rules of lives/, on cases small enough to work out by hand."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rulstream.lives.events import Event, answers_for
from rulstream.lives.grid import step_numbers
from rulstream.lives.jumps import beyond_belief
from rulstream.lives.samples import joined, merge
from rulstream.lives.steps import StepRules
from rulstream.lives.timeline import Overhauls, fold_history, lives_of
from rulstream.model.bundle import Column
from rulstream.model.timing import RunningRule, Timing, Witness
from rulstream.model.watch import Answer

HOUR, DAY, NONE = 3600, 24 * 3600, np.nan
RULES = StepRules(
    Timing(step_seconds=DAY, running=RunningRule(column="flow", comparison=">", value=10)),
    ["mode", "flow", "heat"],
    texts=[0],
)


def folded(samples, overhauls=()):
    """Each sample is (hours since 1970, mode, flow, heat)."""
    table, at = np.array(samples, float), np.array(overhauls, float) * HOUR
    log = Overhauls(np.zeros(len(at), int), at, np.ones(len(at), bool))
    engines, values = np.zeros(len(table), int), table[:, 1:].astype(np.float32)
    return fold_history(RULES, engines, table[:, 0] * HOUR, values, log)


@pytest.mark.parametrize(("day", "hours"), [((2024, 3, 31), 23), ((2024, 10, 27), 25)])
def test_days_follow_the_clocks_and_hours_keep_their_length(day, hours):
    start = datetime(*day, tzinfo=ZoneInfo("Europe/Berlin")).timestamp()
    times = start + HOUR * np.arange(-1, hours + 1)
    days = step_numbers(Timing(step_seconds=DAY, timezone="Europe/Berlin"), times)
    assert (days - days[0]).tolist() == [0] + [1] * hours + [2]
    single = step_numbers(Timing(step_seconds=HOUR, timezone="Europe/Berlin"), times)
    assert set(np.diff(single)) == {1}


def test_weeks_start_on_mondays():
    monday = datetime(2024, 1, 1, tzinfo=ZoneInfo("UTC")).timestamp()
    weeks = step_numbers(Timing(step_seconds=7 * DAY), monday + np.array([-1, 0, 7 * DAY - 1]))
    assert (weeks - weeks[0]).tolist() == [0, 1, 1]


def test_only_samples_of_a_running_machine_in_its_usual_mode_are_folded():
    found, clashing = folded(
        [
            (1, 0, 100, 60),
            (1, 0, 100, 60),  # a retry
            (1, 0, 100, 99),  # another value for the same time
            (5, 0, 200, NONE),
            (5.01, NONE, NONE, 70),  # a tag that comes a moment later
            (9, 1, 900, 90),  # another mode
            (11, NONE, NONE, 40),  # between running and standing
            (12.99, NONE, NONE, 20),  # and one that comes a moment before the stop
            (13, 2, 0, 20),
            (15, NONE, NONE, 20),
        ]
    )
    assert (found.values.tolist(), clashing.tolist()) == ([[0, 150, 65]], [2])


def test_age_counts_running_steps_and_outages_from_the_overhaul():
    running, standing = [1, 2, 7, 9, 10], [3, 4, 8]
    samples = [(24 * day + 12, 0, 50 * (day in running), 60) for day in running + standing]
    found, _ = folded([*samples, (24 * 9 + 20, 0, 50, 30)], overhauls=[24 * 9 + 12])
    assert found.lives.tolist() == [1, 1, 1, 1, 2, 2]
    assert found.cycles.tolist() == [1, 2, 5, 6, 1, 2]
    assert found.failed.tolist() == [True] * 4 + [False] * 2


def test_a_last_step_is_filling_until_it_has_half_the_samples_of_the_one_before():
    day = [(hour, 0, 50, 60) for hour in range(0, 24, 6)]
    for later, filling in [([24], True), ([24, 30], False)]:
        found, _ = folded(day + [(hour, 0, 50, 60) for hour in later])
        assert found.filling.tolist() == [False, filling]


def test_each_engine_has_its_own_lives():
    log = Overhauls(
        np.array([1, 1, 1, 3]), np.array([20.0, 10, 10, 5]), np.array([0, 1, 1, 1], bool)
    )
    found = lives_of(np.array([0, 1, 1, 1, 2]), np.array([50, 10, 11, 21, 1]), log)
    assert found.numbers.tolist() == [1, 1, 2, 3, 1]
    assert found.closed.tolist() == [False, True, True, False, False]
    assert found.failed.tolist() == [False, True, False, False, False]


def test_only_a_lone_last_reading_far_out_of_step_is_beyond_belief():
    lives = [[1, 2, 600], [1, 2, 600, 601], [1, 2, 200], [9000]]
    lengths = np.array([len(one) for one in lives])
    assert np.flatnonzero(beyond_belief(np.concatenate(lives), lengths, 130)).tolist() == [2]


def test_the_mean_is_of_every_running_sample_when_tags_come_moments_apart():
    """It runs 20 minutes in 30, and the heat is read 0.4 s before the flow, every 5 s."""
    hours = np.arange(0, 24, 5 / HOUR)
    runs = np.arange(len(hours)) % 360 < 240
    heats = [(hour, NONE, NONE, 69 if on else 20) for hour, on in zip(hours, runs, strict=True)]
    flows = [(hour + 0.4 / HOUR, NONE, 50 * on, NONE) for hour, on in zip(hours, runs, strict=True)]
    found, _ = folded(heats + flows)
    assert found.values[:, 1:].tolist() == [[50, 69]]


def test_a_machine_that_runs_ten_minutes_a_day_ages_every_day():
    minutes = np.arange(20 * 1440)
    found, _ = folded([(n / 60, 0, 50 * (600 <= n % 1440 < 610), 60) for n in minutes])
    assert found.cycles.tolist() == list(range(1, 21))


def test_a_mode_or_a_stop_that_is_sent_once_holds_through_steps_and_overhauls():
    changes = [(1, 2, 50, NONE), (24 * 3, NONE, 0, NONE), (24 * 5, NONE, 50, NONE)]
    found, _ = folded(changes + [(24 * day + 12, NONE, NONE, 60) for day in range(7)], [40])
    assert (found.lives.tolist(), found.cycles.tolist()) == ([1, 1, 2, 2, 2], [1, 2, 1, 2, 3])
    assert found.values[:, 0].tolist() == [2] * 5


def test_a_fault_lasts_through_overhauls_until_a_new_normal():
    sensors, cycles = [Column(name="heat", aliases=["T1"])], np.arange(1, 5)
    events = [
        Event("new_normal", cycle=2, life=3, sensor="heat"),
        Event("sensor_fault", cycle=3, life=1, sensor="T1"),
    ]
    found = [answers_for(sensors, events, life, cycles, cycles * NONE) for life in (1, 2, 3, 4)]
    ignore, relearn = Answer.IGNORE, Answer.RELEARN
    assert np.hstack(found).T.tolist() == [
        [0, 0, ignore, ignore],
        [ignore] * 4,
        [ignore, relearn, 0, 0],
        [0] * 4,
    ]


def test_a_lost_sample_of_the_rule_s_tag_makes_no_stop_a_running_step():
    friday = [(hour, 0, 50, 60) for hour in (8, 16)]
    saturday = [(24, NONE, NONE, 20), (32, NONE, NONE, 20), (32.01, 0, 0, NONE)]
    for overhauls in ([], [20]):
        assert folded(friday + saturday, overhauls)[0].values.tolist() == [[0, 50, 60]]


def test_values_count_up_to_the_stop_of_a_tag_that_is_sent_only_when_it_changes():
    heats = [(hour, NONE, NONE, 60 + hour if 6 < hour < 10 else 20) for hour in range(12)]
    found, _ = folded([(0, 0, 0, NONE), (6.5, 0, 50, NONE), (9.5, 0, 0, NONE), *heats])
    assert found.values.tolist() == [[0, 50, 68]]


@pytest.mark.parametrize("on_change", [False, True])
def test_condensed_steps_fold_as_their_samples_did_and_so_do_those_after_them(on_change):
    rng, hours = np.random.default_rng(1), np.arange(24 * 12.0)
    states = [rng.integers(2, size=len(hours) // 9).repeat(9) for _ in range(2)]
    values = np.float32([states[0], 50 * states[1], rng.normal(60, 9, len(hours))]).T
    values[1:, :2][(np.diff(values[:, :2], axis=0) == 0) & on_change] = NONE
    samples, _ = RULES.samples(hours * HOUR, values)

    def readings(samples):
        ordered = samples[merge(samples).kept]
        steps = RULES.fold(RULES.begin(NONE)[None], np.array([len(ordered)]), ordered)
        return np.hstack([steps.facts[:, :4], steps.values])

    for days in range(1, 12):
        old = samples["at"] < days * DAY
        means = RULES.condensed(samples[old], samples[:0])
        np.testing.assert_array_equal(readings(joined(means, samples[~old])), readings(samples))


def test_a_value_half_way_to_a_stop_is_left_out():
    flows = [(n / 64, 0, 50 * (n < 4), NONE) for n in (0, 2, 4)]
    found, _ = folded([*flows, (1 / 64, NONE, NONE, 60), (3 / 64, NONE, NONE, 20)])
    assert found.values.tolist() == [[0, 50, 60]]


def test_witnesses_overrule_a_stop_of_most_of_a_step_or_when_only_some_are_heard():
    witnesses = tuple(Witness(column=name, low=40) for name in ("heat", "noise", "power"))
    timing = RULES.timing.model_copy(update={"witnesses": witnesses})
    rules, log = StepRules(timing, ["flow", "heat", "noise", "power"]), Overhauls.none()
    rows = [(50, 60, 60, 60), (0, 90, 90, 90), (0, 90, 90, 90)]
    rows += [(50, 60, 60, 60), (0, 20, 0, 0), (0, 20, 0, 0)] + [(0, NONE, 70, NONE)] * 3
    found, _ = fold_history(
        rules, np.zeros(9, int), np.arange(9) * 8.0 * HOUR, np.float32(rows), log
    )
    assert found.values[:, [0, 2]].tolist() == [[0, 90], [50, 60], [0, 70]]
