"""Limits as they are served: the forecast, the status and its reasons."""

import numpy as np
import pytest

from rulstream.errors import InvalidInput
from rulstream.model.bundle import LOWER, RUL, UPPER, Bundle
from rulstream.model.explanation import explain
from rulstream.model.limit import parse_limit
from rulstream.model.limit_bundle import manifest_of_limits
from rulstream.model.risk import failure_probability
from rulstream.model.runtime import Model
from rulstream.model.verdict import verdicts
from rulstream.model.watch import Answer
from tests.pumps import HEALTHY, NOISE, trained

DAYS = np.arange(1, 301)


def of_limits(*written, **options):
    return Model(Bundle(manifest_of_limits([*map(parse_limit, written)], **options)))


@pytest.fixture(scope="module")
def day_one():
    return of_limits("vibration>7.1")


@pytest.fixture(scope="module")
def with_history(tmp_path_factory):
    return Model.load(trained(tmp_path_factory, "limits"))


def sound(seed=0):
    return 2 + np.random.default_rng(seed).normal(0, 0.1, len(DAYS))


def wearing(seed=0):
    """It reaches 7.1 on the last day."""
    return sound(seed) + 5.1 * np.expm1(3 * DAYS / len(DAYS)) / np.expm1(3)


def pump(vibration, seed=0):
    values = np.random.default_rng(seed + 100).normal([*HEALTHY.values()], NOISE, (len(DAYS), 5))
    values[:, 0] = vibration
    return values


def scored(model, values, cycles=DAYS, answers=None):
    values = np.reshape(values, (len(cycles), -1)).astype(np.float32)
    return model.score_lives(cycles, values, np.array([len(cycles)]), answers)


def judged(model, values, answers=None):
    values = np.reshape(values, (len(DAYS), -1)).astype(np.float32)
    thresholds = model.manifest.warning_at, model.manifest.critical_at
    return verdicts(model, DAYS, values, scored(model, values, answers=answers), *thresholds)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("vibration>7.1", ("vibration", ">", 7.1)),
        (" oil pressure (bar) < .9 ", ("oil pressure (bar)", "<", 0.9)),
        ("gain<-5e-1", ("gain", "<", -0.5)),
    ],
)
def test_a_limit_is_read_as_people_write_it(written, meant):
    limit = parse_limit(written)
    assert (limit.sensor, limit.comparison, limit.value) == meant


@pytest.mark.parametrize(
    "written", ["v", ">7", "v>", "v>=7", "v>7,1", "v>7 mm/s", "v>1e99", "1<v<2"]
)
def test_anything_else_is_refused_with_an_example(written):
    with pytest.raises(InvalidInput, match=r"vibration>7\.1"):
        parse_limit(written)


def test_a_sensor_has_one_limit_a_side_with_room_between():
    band = of_limits("Pressure>9", "pressure<1", "Pressure>9").manifest
    assert band.column_names == ["Pressure"] and len(band.limits) == 2
    with pytest.raises(InvalidInput, match="keep one"):
        of_limits("pressure>9", "pressure>11")
    with pytest.raises(InvalidInput, match="no value lies inside"):
        of_limits("pressure>1", "pressure<9")


def test_wear_is_forecast_with_no_history(day_one):
    outputs = np.vstack([scored(day_one, wearing(seed))[230:290] for seed in range(10)])
    truth = np.tile(300 - DAYS[230:290], 10)
    assert np.median(np.abs(outputs[:, RUL] / truth - 1)) < 0.25
    assert np.mean((outputs[:, LOWER] <= truth) & (truth <= outputs[:, UPPER])) > 0.85
    assert (np.diff(outputs[:, day_one.manifest.quantiles]) >= 0).all()
    risk = failure_probability(day_one.manifest, outputs, 30)
    assert risk[truth < 15].mean() > 0.85 and risk[truth > 60].mean() < 0.15


@pytest.mark.parametrize("shape", [1, 2])
def test_a_signal_with_no_noise_is_inside_its_interval(day_one, shape):
    outputs = scored(day_one, 2 + 5.1 * (DAYS / 299.5) ** shape)[205:295]
    truth = 300 - DAYS[205:295]
    assert np.mean((outputs[:, LOWER] <= truth) & (truth <= outputs[:, UPPER])) > 0.9


def test_a_new_machine_that_wears_slowly_raises_no_alarm(day_one):
    values = 2 + 5.1 * np.expm1(DAYS / 400) / np.expm1(3) + (sound() - 2) / 50
    assert {one["status"] for one in judged(day_one, values)} <= {"healthy", "unknown"}


def test_the_status_rises_and_names_the_limit(day_one):
    found = judged(day_one, wearing())
    assert [found[day]["status"] for day in (30, 259, 289)] == ["healthy", "warning", "critical"]
    (reason,) = found[259]["reasons"]
    assert (reason["kind"], reason["sensor"], reason["expected"]) == ("limit", "vibration", 7.1)
    assert all(one["reasons"] for one in found if one["status"] != "healthy")


def test_the_unit_the_direction_and_the_first_cycle_change_nothing(day_one):
    usual = scored(day_one, wearing())[:, :3]
    falling = scored(of_limits("pressure<-6100"), 1000 - 1000 * wearing(), DAYS + 10**9)
    assert falling[:, :3] == pytest.approx(usual, abs=0.1)


def test_rare_readings_are_forecast_in_cycles(day_one):
    weekly = scored(of_limits("vibration>7.1", cap=700), wearing(), DAYS * 7)
    assert weekly[1:, RUL] == pytest.approx(7 * scored(day_one, wearing())[1:, RUL], abs=0.1)


def test_past_a_limit_is_critical_at_once_and_until_a_value_is_inside(day_one):
    values = sound()
    values[[0, 100, 101, 102, 200]] = 8, 30, np.nan, 7.2, 7.1
    found = judged(day_one, values)
    for day in 0, 100, 101, 102:
        assert (found[day]["status"], found[day]["rul"], found[day]["upper"]) == ("critical", 0, 0)
    assert [found[day]["reasons"][0]["since"] for day in (100, 101, 102)] == [101] * 3
    assert found[200]["rul"] > 0 and found[-1]["status"] == "healthy"


@pytest.mark.parametrize("stray", [-3e38, -9999, 0, 30, 3e38])
def test_a_stray_reading_is_soon_forgotten(day_one, stray):
    values = wearing()
    usual = scored(day_one, values)[255:290, RUL]
    values[250] = stray
    outputs = scored(day_one, values)
    assert np.isfinite(outputs[:, :3]).all()
    assert np.median(np.abs(outputs[255:290, RUL] / usual - 1)) < 0.15


@pytest.mark.parametrize("level", [0, 2, 7])
def test_a_constant_value_is_healthy(day_one, level):
    assert {one["status"] for one in judged(day_one, np.full(len(DAYS), level))[10:]} == {"healthy"}


def test_the_forecast_runs_down_while_the_sensor_is_missing(day_one):
    values = wearing()
    values[:5] = values[250:] = np.nan
    found = judged(day_one, values)
    assert {one["status"] for one in found[:5]} == {"unknown"}
    assert found[259]["rul"] == pytest.approx(found[249]["rul"] - 10, abs=0.02)
    assert found[-1]["status"] == "critical" and "missing" in found[-1]["reasons"][0]["text"]


def test_a_person_can_set_a_broken_probe_aside(with_history):
    values, answers = pump(np.where(DAYS > 100, 30, sound())), np.zeros((len(DAYS), 5), np.int8)
    answers[150:, 0] = Answer.IGNORE
    found = judged(with_history, values, answers)
    assert [found[day]["status"] for day in (149, 150, -1)] == ["critical", "healthy", "healthy"]


def test_a_probe_that_dies_does_not_put_the_limit_further_off(with_history):
    values = pump(2 + (wearing() - 2) * 2.5 / 5.1)
    values[270:, 0] = 0
    found = judged(with_history, values)
    assert max(one["rul"] for one in found[270:]) < found[269]["rul"] < 60
    assert {one["status"] for one in found[270:]} <= {"abnormal", "critical"}


def test_moving_towards_a_limit_is_not_abnormal(with_history):
    found = judged(with_history, pump(sound() + 2.4 * (DAYS / 300) ** 2))
    assert "abnormal" not in {one["status"] for one in found}
    assert found[-1]["status"] == "critical" and not found[-1]["warnings"]


def test_step_by_step_is_the_whole_life(with_history):
    lives = np.stack([pump(2 + (wearing(n) - 2) / 2, n)[::3] for n in range(3)]).astype(np.float32)
    lives[np.random.default_rng(0).random(lives.shape) < 0.05] = np.nan
    cycles, ones = np.cumsum(np.random.default_rng(1).integers(1, 6, 100)), np.ones(3, np.int64)
    whole = with_history.score_lives(np.tile(cycles, 3), np.vstack(lives), ones * 100)
    states, steps = np.zeros((3, with_history.state_size), np.float32), []
    for n, (previous, cycle) in enumerate(zip([0, *cycles], cycles, strict=False)):
        outputs, states = with_history.advance(
            ones * cycle, lives[:, n], ones, ones * previous, states
        )
        steps.append(outputs)
    np.testing.assert_allclose(np.stack(steps, 1).reshape(whole.shape), whole, atol=0.005)


def test_the_explanation_has_each_limit_and_blames_the_soonest():
    model = of_limits("vibration>7.1", "pressure<0.9", "heat>90")
    values = np.column_stack([wearing(), sound(1), np.full(len(DAYS), np.nan)])[:270]
    found = explain(model, "pump", DAYS[:270], values.astype(np.float32))
    vibration, pressure, heat = found["limits"]
    assert vibration["level"] == pytest.approx(5.7, abs=0.2)
    assert vibration["lower"] < vibration["rul"] == found["rul"] < vibration["upper"]
    assert pressure["rul"] == found["healthy_rul"] == model.manifest.cap and heat["rul"] is None
    first = found["sensors"][0]
    assert (first["name"], first["healthy"]) == ("vibration", None)
    assert first["effect"] == pytest.approx(found["rul"] - model.manifest.cap, abs=0.02)
