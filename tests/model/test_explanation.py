from dataclasses import replace

import httpx
import numpy as np
import pytest

from rulstream.model import explanation
from rulstream.model.bundle import load_bundle
from rulstream.model.explanation import explain
from rulstream.model.runtime import Model
from tests.lives import expected, life, rows, steady_life


def explained(model, values, cycles=None):
    cycles = np.arange(1, len(values) + 1) if cycles is None else cycles
    return explain(model, "A-17", cycles, values[cycles - 1])


def unwatched():
    """No trained life wears as these do, so the watch would keep their sensors from the network."""
    bundle = load_bundle()
    return Model(replace(bundle, manifest=bundle.manifest.model_copy(update={"watch": None})))


def effects(model, found):
    by_name = {sensor["name"]: sensor["effect"] for sensor in found["sensors"]}
    return np.array([by_name[column.name] for column in model.manifest.sensors])


def with_drift(model, drift):
    """A life at simulated settings whose sensors drift exactly so."""
    values = life(model.manifest, 0, len(drift))
    healthy, spread = model.conditions.healthy_at(values)
    values[:, model.conditions.setting_count :] = healthy + drift * spread
    return values


def wearing_most(model, count):
    """The sensors that move furthest in the commonest way of failing, and how far each moves."""
    start, end = np.reshape(model.manifest.wear.modes[0].traits_of_shortest[:-1], (2, -1))
    return np.argsort(-abs(end - start))[:count], end - start


@pytest.mark.parametrize("seed", range(3))
def test_effects_add_up_from_the_healthy_twin_to_the_served_estimate(model, seed):
    values = life(model.manifest, seed, 180)
    cycles = np.arange(20, 165, 1 + seed)
    found = explained(model, values, cycles)
    assert found["cycle"] == cycles[-1]
    assert found["rul"] == pytest.approx(expected(model, values, cycles)[0], abs=0.011)
    assert found["healthy_rul"] > found["rul"] + 30
    total = found["healthy_rul"] + effects(model, found).sum()
    assert total == pytest.approx(found["rul"], abs=0.12)
    assert found["sensors"][0]["effect"] == effects(model, found).min()


@pytest.mark.parametrize("half", [0, 1])
def test_the_sensors_that_were_made_to_wear_get_the_blame(model, half):
    leading, rise = wearing_most(model, 10)
    causes = leading[half::2]
    noise = model.manifest.wear.noise
    drift = np.random.default_rng(half).normal(0, noise, (170, len(noise)))
    drift[:, causes] += np.outer(np.linspace(0, 1, 170) ** 3, rise[causes])
    found = explained(unwatched(), with_drift(model, drift))
    costs = -effects(model, found)
    assert costs.argmax() in causes
    assert costs[causes].sum() > 0.8 * abs(costs).sum() > 10
    by_name = {sensor["name"]: sensor["drift"] for sensor in found["sensors"]}
    drifts = [by_name[column.name] for column in model.manifest.sensors]
    assert drifts == pytest.approx(drift[-5:].mean(axis=0), abs=0.25)


def test_sensors_that_hide_each_other_share_the_blame(model):
    """Either sensor alone gives the whole loss, so putting right one at a time finds no cause."""
    (first, second, third), _ = wearing_most(model, 3)

    def advance(readings, lengths, states):
        drift = model.conditions.drift(readings[:, 2:])
        either = 1 - np.exp(-3 * (drift[:, first] + drift[:, second]))
        return np.tile(130 - 80 * either - 5 * drift[:, third], (13, 1)).T.copy(), states

    known = unwatched()
    known.network.advance = advance
    drift = np.zeros((20, len(model.manifest.sensors)))
    drift[:, [first, second, third]] = 1
    found = effects(model, explained(known, with_drift(model, drift)))
    assert found[[first, second]] == pytest.approx([-40, -40], rel=0.1)
    assert found[third] == pytest.approx(-5, abs=0.05)
    assert np.count_nonzero(found) == 3


def test_an_engine_that_reads_healthy_has_nothing_to_explain(model):
    found = explained(model, with_drift(model, np.zeros((1, len(model.manifest.sensors)))))
    assert found["rul"] == found["healthy_rul"]
    assert not effects(model, found).any()


@pytest.mark.parametrize("reads", [np.nan, 1e9])
def test_a_sensor_that_never_worked_is_ignored_and_blameless(model, reads):
    (dead,), _ = wearing_most(model, 1)
    values = life(model.manifest, 1, 150)
    values[:, model.conditions.setting_count + dead] = reads
    found = explained(model, values)
    (sensor,) = [
        one for one in found["sensors"] if one["name"] == model.manifest.sensors[dead].name
    ]
    assert sensor["ignored"]
    assert (sensor["drift"], sensor["change"], sensor["effect"]) == (None, None, 0)
    assert found["rul"] == pytest.approx(expected(model, values)[0], abs=0.011)


def test_a_stuck_sensor_is_ignored_and_the_effects_still_add_up(model):
    (stuck,), _ = wearing_most(model, 1)
    values, column = steady_life(model.manifest, 180)[:160], model.conditions.setting_count + stuck
    values[60:, column] = values[59, column]
    found = explained(model, values)
    ignored = [sensor["name"] for sensor in found["sensors"] if sensor["ignored"]]
    assert ignored == [model.manifest.sensors[stuck].name]
    assert found["rul"] == pytest.approx(expected(model, values)[0], abs=0.011)
    assert found["healthy_rul"] == pytest.approx(model.manifest.cap, abs=10)


def test_drift_is_not_averaged_across_a_gap(model):
    values = life(model.manifest, 0, 200)
    found = explained(model, values, np.append(np.arange(1, 100), 195))
    by_name = {sensor["name"]: sensor["drift"] for sensor in found["sensors"]}
    drifts = [by_name[column.name] for column in model.manifest.sensors]
    assert drifts == pytest.approx(model.conditions.drift(values)[194], abs=0.006)


def test_a_life_replayed_in_pieces_gives_the_same_effects(model, monkeypatch):
    values, cycles = life(model.manifest, 2, 150), np.arange(10, 140, 3)
    whole = effects(model, explained(model, values, cycles))
    monkeypatch.setattr(explanation, "VALUES_AT_ONCE", 20_000)
    assert effects(model, explained(model, values, cycles)) == pytest.approx(whole, abs=0.011)


def test_the_service_explains_the_estimate_that_it_serves(service, manifest):
    body = {"readings": rows(manifest, "explained", life(manifest, 5, 160)[:140])}
    with httpx.Client(base_url=f"{service.url}/v1", trust_env=False, timeout=60) as http:
        (prediction,) = http.post("readings", json=body).json()["predictions"]
        found = http.get("engines/explained/explanation").json()
        assert http.get("engines/never-explained/explanation").status_code == 404
    assert found["rul"] == pytest.approx(prediction["rul"], abs=0.011)
    assert len(found["sensors"]) == len(manifest.sensors)
