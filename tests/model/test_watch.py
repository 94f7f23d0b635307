"""Healthy means healthy: the watch and the verdict, as a planner sees them."""

from pathlib import Path

import numpy as np
import pytest

import rulstream
from rulstream import Client
from rulstream.model.bundle import STATUSES
from rulstream.model.runtime import Model
from rulstream.model.verdict import statuses, verdicts
from rulstream.model.watch import Answer
from rulstream.model.watch_rule import watch_lives
from tests.lives import estimate, expected, life, rows, steady_life
from tests.pumps import HEALTHY, pump_rows, save, sound_rows, trained

FORMATS = Path(__file__).parent.parent / "formats"
LENGTH = 200
SHAPES = {
    "drift": lambda along, rng: along,
    "runaway": lambda along, rng: along**4,
    "jump": lambda along, rng: np.ones_like(along),
    "erratic": lambda along, rng: rng.normal(size=len(along)),
}


@pytest.fixture
def values(manifest):
    return steady_life(manifest, LENGTH)


@pytest.fixture(scope="module", params=["shipped", "wear", "watch", "2"])
def any_model(request, model, tmp_path_factory):
    if request.param.isdigit():
        return Model.load(FORMATS / request.param / "pumps")
    return (
        model
        if request.param == "shipped"
        else Model.load(trained(tmp_path_factory, request.param))
    )


def told(model, values, cycles=None, answers=None):
    """The verdict at each of `cycles`, which are all of them unless given."""
    manifest = model.manifest
    cycles = np.arange(1, len(values) + 1) if cycles is None else np.asarray(cycles)
    values = values[cycles - 1]
    outputs = model.score_lives(cycles, values, np.array([len(cycles)]), answers)
    return verdicts(model, cycles, values, outputs, manifest.warning_at, manifest.critical_at)


def last(model, values, cycles=None, answers=None):
    return told(model, values, cycles, answers)[-1]


def ranks(model, values):
    manifest = model.manifest
    outputs = model.score_lives(np.arange(1, len(values) + 1), values, np.array([len(values)]))
    return statuses(manifest, outputs, manifest.warning_at, manifest.critical_at)


def column(manifest, name):
    return manifest.column_names.index(name)


def sound(model, seed):
    """Readings far from any failure, a sensor that moves, and its spread at each reading."""
    manifest, rng = model.manifest, np.random.default_rng(seed)
    if manifest.wear:
        length = round(max(manifest.wear.life_lengths))
        values = life(manifest, seed, length)[: length // 3]
        sensor = rng.choice(np.flatnonzero(np.array(manifest.wear.noise) > 0.47))
    else:
        table = sound_rows(1, seed + 1, 80)
        values = np.array([[row[name] for name in manifest.column_names] for row in table], "f4")
        sensor = rng.integers(len(manifest.sensors))
    spreads = np.array([one.spread[sensor] for one in model.watch.patterns])
    return values, sensor + len(manifest.settings), spreads[model.conditions.nearest(values)]


def departed(values, place, by):
    values = values.copy()
    values[-len(by) :, place] += by
    return values


@pytest.mark.parametrize("kind", SHAPES)
def test_a_departure_of_either_sign_is_never_healthy_and_names_its_sensor(any_model, kind):
    found = {5: [], 10: []}
    for seed in range(20):
        values, place, spread = sound(any_model, seed)
        rng, span = np.random.default_rng(seed), len(values) * 3 // 4
        shape = SHAPES[kind](np.arange(1, span + 1) / span, rng) * (-1) ** seed * spread[-span:]
        for size, named in found.items():
            verdict = last(any_model, departed(values, place, size * shape))
            sensors = [reason["sensor"] for reason in verdict["reasons"]]
            named.append(any_model.manifest.column_names[place] in sensors)
    assert np.mean(found[5]) >= 0.9 and all(found[10])


@pytest.mark.parametrize("number", ["1", "2"])
@pytest.mark.parametrize("vibration", [0, 8, 30, 1e6 + 1])
def test_an_older_bundle_calls_no_engine_healthy_with_a_sensor_out_of_line(number, vibration):
    model = Model.load(FORMATS / number / "pumps")
    values = life(model.manifest, 0, 60)[:6]
    assert "abnormal" not in {one["status"] for one in told(model, values)}
    values[3:, 0] = vibration
    verdict = last(model, values)
    assert (verdict["status"], verdict["reasons"][0]["sensor"]) == ("abnormal", "vibration")


@pytest.mark.parametrize("seed", range(6))
def test_a_larger_or_longer_departure_never_gives_a_better_status(any_model, seed):
    values, place, spread = sound(any_model, seed)
    span, unit = len(values) // 2, (-1) ** seed * spread[-(len(values) // 2) :]
    sizes = [0, 2, 4, 8, 30, 1e3, 1e7, 1e20]
    found = np.array([ranks(any_model, departed(values, place, size * unit)) for size in sizes])
    assert (np.diff(found[:, -1]) >= 0).all()
    assert (np.diff(found[3:, -span:], axis=1) >= 0).all()
    assert (found[4:, -span:] >= STATUSES.index("abnormal")).all()


@pytest.mark.parametrize("seed", range(4))
def test_every_status_but_healthy_has_a_reason(any_model, seed):
    values, place, spread = sound(any_model, seed)
    if any_model.manifest.wear:
        values = life(any_model.manifest, seed)
    rng = np.random.default_rng(seed)
    values[rng.random(values.shape) < 0.02] = np.nan
    values[rng.random(len(values)) < 0.1, place] += 12 * spread[0]
    values[10:13] = values[9]
    found = told(any_model, values)
    assert {"healthy", "abnormal"} <= {one["status"] for one in found}
    assert all(bool(one["reasons"]) == (one["status"] != "healthy") for one in found)


@pytest.mark.parametrize("stray", ["worn", "one sensor", "zeros"])
@pytest.mark.parametrize("seed", range(5))
def test_after_one_stray_reading_an_engine_is_soon_back(model, manifest, stray, seed):
    clean = steady_life(manifest, 220, seed)
    values = clean.copy()
    if stray == "one sensor":
        values[39, column(manifest, "sensor_11")] *= 3
    else:
        values[39, 3:] = clean[-1, 3:] if stray == "worn" else 0
    wanted, found = (told(model, one)[50:] for one in (clean, values))
    assert max(abs(a["rul"] - b["rul"]) for a, b in zip(wanted, found, strict=True)) < 6
    assert sum(a["status"] != b["status"] for a, b in zip(wanted, found, strict=True)) <= 2
    assert "abnormal" not in {one["status"] for one in found}


def test_a_reason_tells_the_value_what_was_expected_and_since_when(model, manifest, values):
    place = column(manifest, "sensor_4")
    usual = values[79, place]
    values[59:, place] += 200
    verdict = last(model, values[:80])
    (reason,) = verdict["reasons"]
    assert (verdict["status"], verdict["lower"]) == ("abnormal", 0) and verdict["anomaly"] > 1
    assert (reason["kind"], reason["sensor"], reason["since"]) == ("departure", "sensor_4", 60)
    assert reason["value"] == pytest.approx(usual + 200)
    assert reason["expected"] == pytest.approx(usual, abs=15)


@pytest.mark.parametrize("then", ["missing", "frozen", "repeated", "all missing"])
def test_an_abnormal_sensor_stays_so_until_it_is_seen_to_be_mended(model, manifest, values, then):
    place, clean = column(manifest, "sensor_4"), values.copy()
    values[40:80, place] += 100
    where = np.s_[50:80, place] if then in ("missing", "frozen") else np.s_[50:80, 3:]
    values[where] = np.nan if "missing" in then else values[49][where[1]]
    found = [one["status"] for one in told(model, values[:100])]
    assert set(found[40:80]) == {"abnormal"}
    assert found[-1] == last(model, clean[:100])["status"] == "healthy"


def test_a_broken_sensor_hides_no_wear(model, manifest, values):
    values[100:, column(manifest, "sensor_4")] -= 40
    verdict = last(model, values[:190])
    assert verdict["status"] == "critical" and verdict["rul"] == pytest.approx(10, abs=6)
    assert [reason["kind"] for reason in verdict["reasons"]] == ["wear", "departure"]


@pytest.mark.parametrize("answer", list(Answer))
def test_a_person_settles_a_departure(model, manifest, answer):
    mixed = manifest.wear.model_copy(update={"steady_share": 0})
    values = life(manifest.model_copy(update={"wear": mixed}), 0, LENGTH)
    place, clean = column(manifest, "sensor_4"), last(model, values[:170])
    values[40:, place] += 100
    answers = np.zeros((170, len(manifest.sensors)), np.int8)
    answers[slice(50, None) if answer == Answer.IGNORE else 50, place - 3] = answer
    found = told(model, values[:170], answers=answers)
    assert (found[49]["status"], found[50]["status"]) == ("abnormal", "healthy")
    assert "abnormal" not in {one["status"] for one in found[50:]}
    assert found[-1]["rul"] == pytest.approx(clean["rul"], abs=5)
    values[100:, place] += 100
    again = last(model, values[:110], answers=answers[:110])["status"]
    assert again == ("healthy" if answer == Answer.IGNORE else "abnormal")


@pytest.mark.parametrize("flicker", [0, 0.01])
def test_a_frozen_sensor_is_missing_until_it_moves_again(model, manifest, values, flicker):
    stuck = column(manifest, "sensor_11")
    values[59:150, stuck] = values[59, stuck].round(2) + flicker * (np.arange(91) % 2)
    found = told(model, values[:170])
    assert found[99]["status"] == "healthy"
    assert found[149]["warnings"] == ["sensor_11 has not changed since cycle 60, and is ignored"]
    assert found[169]["warnings"] == []


def relearned(model, values, at, sensors):
    answers = np.zeros((len(values), len(model.manifest.sensors)), np.int8)
    answers[at, sensors] = Answer.RELEARN
    return told(model, values, answers=answers)


def test_a_new_normal_is_not_learned_from_the_broken_probe(model, manifest, values):
    place, clean = column(manifest, "sensor_4"), last(model, values[:190])
    values[40:50, place] = 0
    found = relearned(model, values[:190], 49, place - 3)
    assert "abnormal" not in {one["status"] for one in found[49:]}
    assert found[-1]["rul"] == pytest.approx(clean["rul"], abs=2)


def test_a_departure_shows_while_a_new_normal_is_learned(model, manifest, values):
    values[53:, column(manifest, "sensor_4")] += 200
    assert relearned(model, values[:54], 49, 3)[-1]["status"] == "abnormal"


def test_a_new_normal_of_every_sensor_hides_no_wear(tmp_path_factory):
    model = Model.load(trained(tmp_path_factory))
    values = life(model.manifest, 0, 50)[:46]
    clean = last(model, values)
    values[40:] *= 1.5
    verdict = relearned(model, values, 42, slice(None))[-1]
    assert clean["status"] != "healthy" and verdict["status"] in ("warning", "critical")
    assert verdict["rul"] < clean["rul"] + 6


def test_a_sentinel_is_missing(model, manifest, values):
    with_null = values[:50].copy()
    values[45:, column(manifest, "sensor_4")] = -9999
    with_null[45:, column(manifest, "sensor_4")] = np.nan
    verdict = last(model, values[:50])
    assert estimate(verdict) == estimate(last(model, with_null))
    assert verdict["status"] == "healthy" and "stands for no value" in verdict["warnings"][0]


@pytest.mark.parametrize("loop", [1, 7])
def test_a_gateway_that_repeats_readings_ages_the_last_estimate(model, values, loop):
    before = last(model, values[:150])
    values[150:] = values[150 - loop + np.arange(50) % loop]
    verdict = last(model, values[:180])
    assert verdict["warnings"] == [
        "the reading repeats earlier values: the estimate is that of cycle 150, aged"
    ]
    assert verdict["rul"] == pytest.approx(before["rul"] - 30, abs=1)
    assert verdict["lower"] < before["lower"] - 30 and verdict["upper"] > before["upper"] - 30


@pytest.mark.parametrize(("seen", "status"), [(30, "unknown"), (190, "critical")])
@pytest.mark.parametrize("lost", [3, 100, 1000])
def test_an_engine_with_no_usable_reading_is_never_better_off(model, values, seen, status, lost):
    blind = np.vstack([values[:seen], np.tile(values[seen], (lost, 1))])
    blind[seen:, 3:] = np.nan
    verdict = last(model, blind)
    rul, lower, upper = estimate(verdict)
    assert verdict["status"] == status and 0 <= lower <= rul <= upper and lower < upper


def test_no_kind_of_array_makes_a_request_wait_for_the_compiler(model, values):
    told(model, values[:3])
    compiled = len(watch_lives.signatures)
    given = np.array([1]), values[:1], np.array([1]), np.array([0])
    for array in given:
        array.flags.writeable = False
    model.advance(*given, np.zeros((1, model.state_size), np.float32))
    assert len(watch_lives.signatures) == compiled == 1


@pytest.mark.parametrize(("readings", "status"), [(1, "unknown"), (100, "healthy")])
def test_a_jump_towards_a_limit_is_no_trend(tmp_path_factory, readings, status):
    model = Model.load(trained(tmp_path_factory, "limits"))
    table = sound_rows(1, 1, 1000)[:500]
    values = np.array([[row[name] for name in model.manifest.column_names] for row in table], "f4")
    values[30:, 0] += (np.arange(1, 471) / readings).clip(max=1) * 1.2
    found = told(model, values)
    assert "abnormal" not in {one["status"] for one in found} and found[-1]["status"] == status
    assert [one["sensor"] for one in found[-1]["reasons"]] == ["vibration"] * (status == "unknown")


def test_an_outage_is_named(model, values):
    cycles = np.delete(np.arange(1, 142), np.s_[100:140])
    assert last(model, values, cycles)["warnings"] == ["cycles 101 to 140 had no usable reading"]


def test_a_wide_interval_alone_is_unknown(model, values):
    verdict = last(model, values, [140])
    assert verdict["lower"] < 50 < verdict["rul"] and verdict["capped"]
    assert (verdict["status"], verdict["reasons"][0]["kind"]) == ("unknown", "uncertain")


@pytest.mark.parametrize("explained", [False, True], ids=["seen in training", "by a setting"])
def test_the_season_is_normal(tmp_path, explained):
    def seasonal(table, swing):
        for row in table:
            ambient = swing * np.sin(row["day"] / 10 + int(row["pump"]))
            row["bearing temp"] = round(row["bearing temp"] + ambient, 3)
            row |= {"ambient": round(15 + ambient, 2)} if explained else {}
        return table

    options = {"settings": ["ambient"]} if explained else {}
    history = save(tmp_path / "history.csv", seasonal(sound_rows(), 8))
    model = rulstream.train(history, healthy=True, **options)
    later = seasonal(pump_rows(6, seed=1, length=120, first=20, wear=0), 10 if explained else 8)
    found = model.predict(save(tmp_path / "later.csv", later), all_cycles=True)["status"]
    assert np.mean(np.array(found.to_pylist()) == "healthy") > 0.99
    later[-1]["bearing temp"] += 8 if explained else 60
    assert model.predict(save(tmp_path / "hot.csv", later))["status"].to_pylist()[-1] == "abnormal"


def test_a_small_step_shows_in_a_fleet_whose_engines_have_levels_of_their_own(tmp_path):
    def with_own_levels(table):
        for row in table:
            row["vibration"] += np.random.default_rng(int(row["pump"])).normal(0, 1)
        return table

    history = save(tmp_path / "history.csv", with_own_levels(sound_rows(24)))
    later = with_own_levels(pump_rows(8, seed=1, length=120, first=50, wear=0))
    for row in later:
        if row["pump"] == "050":
            row["vibration"] += np.clip(row["day"] - 30, 0, 30) / 30
    found = rulstream.train(history, healthy=True).predict(save(tmp_path / "later.csv", later))
    assert found["status"].to_pylist() == ["abnormal"] + ["healthy"] * 7


def test_a_gateway_that_froze_in_the_history_is_still_noticed(tmp_path):
    def frozen(table, rows):
        for row in table[rows]:
            row |= {name: table[rows.start][name] for name in HEALTHY}
        return table

    history = save(tmp_path / "history.csv", frozen(sound_rows(20), slice(5, 60)))
    later = save(tmp_path / "later.csv", frozen(sound_rows(1, seed=1), slice(-5, None)))
    assert rulstream.train(history, healthy=True).predict(later)["status"].to_pylist() == [
        "unknown"
    ]


def test_an_unseen_operating_condition_is_stored_and_ages_the_estimate(service, model, values):
    before = last(model, values[:150])
    values[150:, :2] = 15, 0.45
    with Client(service.url) as client:
        reply = client.send_many(rows(model.manifest, "unseen", values[:170]))
        (served,) = reply["predictions"]
        client.delete("unseen")
    assert reply["accepted"] == 170 and served["rul"] == pytest.approx(before["rul"] - 20, abs=1)
    assert "setting_1 is outside every trained operating condition" in served["warnings"][0]


@pytest.mark.parametrize("status", ["unknown", "abnormal"])
def test_such_engines_are_counted_and_listed_and_served_as_predicted(either, model, values, status):
    if status == "unknown":
        values[40:] = values[39]
    else:
        values[40:, 6] += 200
    readings = rows(model.manifest, "troubled", values[:50])
    before = either.get("/v1/fleet").json()["counts"][status]
    for some in readings[46:], readings[:40], readings[40:46]:
        either.post("/v1/readings", json={"readings": some}).raise_for_status()
    listed = either.get("/v1/engines", params={"status": status, "search": "troubled"}).json()
    (served,) = listed["engines"]
    assert estimate(served) == pytest.approx(expected(model, values[:50]), abs=0.011)
    assert either.get("/v1/fleet").json()["counts"][status] == before + 1
    either.delete("/v1/engines/troubled").raise_for_status()
