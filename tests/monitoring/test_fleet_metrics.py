"""The fleet's gauges, held against what was sent and what the API answers."""

from collections import Counter

import numpy as np
import pytest

from rulstream.model.bundle import STATUSES
from rulstream.monitoring.survey import SMALL_FLEET
from tests.lives import life, rows
from tests.monitoring.scrapes import Scrape, connected, frozen, overhaul, send
from tests.servers import running_service, wait_until

LOWEST = 3


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """On SQLite. The site that a real Prometheus scrapes is on Redis."""
    folder = tmp_path_factory.mktemp("metrics")
    with connected(running_service(folder, "--lowest-gauges", LOWEST)) as client:
        yield client


@pytest.fixture
def empty(client):
    """The client, of a service with no engine."""
    cursor = ""
    while cursor is not None:
        page = client.get("/v1/engine-ids", params={"cursor": cursor} if cursor else {}).json()
        for engine_id in page["engine_ids"]:
            client.delete(f"/v1/engines/{engine_id}").raise_for_status()
        cursor = page["next"]
    return client


def aged_fleet(manifest):
    return {f"E{n}": life(manifest, n, 200)[: 200 - 12 * n] for n in range(16)}


def flagged(scrape, status):
    found = scrape.find("flagged_engine_lower_cycles", status=status)
    return {sample.labels["engine_id"]: sample.value for sample in found}


def test_an_empty_fleet_has_zero_counts_and_no_means(empty):
    scrape = Scrape(empty)
    assert scrape.by("status", "engines") == dict.fromkeys(STATUSES, 0)
    assert scrape.value("store_up") == 1
    assert scrape.value("live_scored_lives") == 0
    for name in ("sensor_drift", "live_rmse_cycles", "live_coverage_ratio", "engine_rul_cycles"):
        assert not scrape.find(name)


def test_counts_distribution_and_forecast_agree_with_the_predictions(empty, manifest):
    lives = aged_fleet(manifest)
    predictions = send(empty, manifest, lives)
    send(empty, manifest, {"in the shop": life(manifest, 99, 150)})
    overhaul(empty, "in the shop", failed=False)

    scrape = Scrape(empty)
    assert Counter(scrape.by("status", "engines")) == Counter(one["status"] for one in predictions)
    ruls = np.array([one["rul"] for one in predictions])
    bounds = [*map(float, range(10, 131, 10)), np.inf]
    buckets = scrape.by("le", "fleet_rul_cycles_bucket")
    assert {float(le): n for le, n in buckets.items()} == {le: sum(ruls <= le) for le in bounds}
    assert scrape.value("fleet_rul_cycles_gsum") == pytest.approx(ruls.sum())
    for horizon in (10, 30, 60):
        replies = [empty.get(f"/v1/engines/{name}/rul?horizon={horizon}").json() for name in lives]
        expected = sum(reply["failure_probability"] for reply in replies)
        found = scrape.value("expected_failures", horizon=str(horizon))
        assert found == pytest.approx(expected, abs=0.01)
    assert scrape.value("engines_silent") == scrape.value("engines_stale") == 0


def test_only_the_lowest_engines_are_named_until_their_overhaul(empty, manifest):
    ranked = sorted(send(empty, manifest, aged_fleet(manifest)), key=lambda one: one["rul"])
    for _ in range(2):
        scrape, lowest = Scrape(empty), ranked[:LOWEST]
        for field, name in (("rul", "rul"), ("lower", "rul_lower"), ("upper", "rul_upper")):
            found = scrape.by("engine_id", f"engine_{name}_cycles")
            assert found == {one["engine_id"]: one[field] for one in lowest}
        critical = [one for one in ranked if one["status"] == "critical"]
        assert scrape.value("critical_engines_named") == len(critical) > 0
        assert flagged(scrape, "critical") == {one["engine_id"]: one["lower"] for one in critical}
        overhaul(empty, ranked.pop(0)["engine_id"], failed=False)


def test_every_unknown_engine_is_named_though_others_have_lower_ruls(empty, manifest):
    doubtful = {f"F{n}": frozen(life(manifest, n, 250)[:40]) for n in range(LOWEST + 2)}
    predictions = send(empty, manifest, aged_fleet(manifest) | doubtful)
    unknown = {one["engine_id"]: one["lower"] for one in predictions if one["status"] == "unknown"}
    scrape = Scrape(empty)
    assert flagged(scrape, "unknown") == unknown and set(doubtful) <= set(unknown)
    assert scrape.value("engines", status="unknown") == scrape.value("unknown_engines_named")
    assert not set(doubtful) & set(scrape.by("engine_id", "engine_rul_cycles"))


def test_an_engine_id_stays_text_in_a_label(empty, manifest):
    name = 'Kühler "2"\\n} 7'
    send(empty, manifest, {name: life(manifest, 0)[:1]})
    assert list(Scrape(empty).by("engine_id", "engine_rul_cycles")) == [name]


def test_a_sensor_is_ignored_where_its_latest_value_is_not_believed(empty, manifest):
    lives = {f"E{n}": life(manifest, n)[:40] for n in range(5)}
    column, sensor = len(manifest.settings) + 1, manifest.sensors[1].name
    lives["E0"][-1, column] = np.nan
    lives["E1"][-1, column] = 1e6
    lives["E2"][-2, column] = np.nan  # it has recovered
    send(empty, manifest, lives)

    scrape = Scrape(empty)
    ignored = scrape.by("sensor", "sensor_ignored_engines")
    assert ignored == {one.name: 0 for one in manifest.sensors} | {sensor: 2}
    assert scrape.value("sensor_drift_engines", sensor=sensor) == 3


def test_a_shifted_sensor_is_drift_and_wear_is_not(empty, manifest, model):
    lives = {f"E{n}": life(manifest, n)[:-75] for n in range(60)}
    send(empty, manifest, lives)
    assert max(map(abs, Scrape(empty).by("sensor", "sensor_drift").values())) < 1

    for name, values in lives.items():
        values[:, 6] += 2 * model.conditions.healthy_at(values)[1][:, 3]
        empty.delete(f"/v1/engines/{name}")
    send(empty, manifest, lives)
    drifts = Scrape(empty).by("sensor", "sensor_drift")
    assert {name for name, drift in drifts.items() if abs(drift) > 1} == {"sensor_4"}


def test_live_scores_are_those_of_the_answers_issued_in_failed_lives(empty, manifest):
    errors, covered = [], []
    for engine_id, seed, length in (("A", 1, 160), ("A", 2, 140), ("B", 3, 250)):
        sent = rows(manifest, engine_id, life(manifest, seed, length))
        for first in range(0, length, 10):
            reply = empty.post("/v1/readings", json={"readings": sent[first : first + 10]})
            (issued,) = reply.json()["predictions"]
            truth = min(length - issued["cycle"], manifest.cap)
            errors.append(issued["rul"] - truth)
            covered.append(issued["lower"] <= truth <= issued["upper"])
        overhaul(empty, engine_id, failed=True)
        overhaul(empty, engine_id, failed=True)  # a retry is not a second failure
    send(empty, manifest, {"A": life(manifest, 4)[:50], "C": life(manifest, 5)[:50]})
    overhaul(empty, "C", failed=False)  # its end is unknown, so it can't be scored

    scrape = Scrape(empty)
    assert scrape.value("live_scored_lives") == 3
    assert scrape.value("live_scored_cycles") == 55
    rmse = np.sqrt(np.mean(np.square(errors)))
    assert scrape.value("live_rmse_cycles") == pytest.approx(rmse, abs=0.01)
    assert scrape.value("live_coverage_ratio") == pytest.approx(np.mean(covered), abs=0.005)


def test_a_large_fleet_adds_no_series_and_its_survey_follows_it(empty, manifest):
    values = life(manifest, 0, 200)
    send(empty, manifest, {f"E{n}": values[:1] for n in range(LOWEST)})
    size = SMALL_FLEET + 100

    def fleet_series():
        return [one for one in Scrape(empty).samples if one.name.startswith("rulstream_engine")]

    few = len(fleet_series())
    send(empty, manifest, {f"E{n}": values[:1] for n in range(size)})
    wait_until(lambda: Scrape(empty).by("le", "fleet_rul_cycles_bucket").get("+Inf") == size)
    assert len(fleet_series()) == few

    send(empty, manifest, {"E0": values})
    assert Scrape(empty).value("engines", status="critical") == 1
    overhaul(empty, "E0", failed=True)
    wait_until(lambda: Scrape(empty).value("live_scored_lives") == 1)


def test_an_engine_is_silent_until_it_is_overhauled(tmp_path, manifest):
    options = ("--silent-after", 1, "--lowest-gauges", 0)
    with connected(running_service(tmp_path, *options)) as client:
        send(client, manifest, {name: life(manifest, 0)[:2] for name in "AB"})
        wait_until(lambda: Scrape(client).value("engines_silent") == 2)
        overhaul(client, "A", failed=False)
        scrape = Scrape(client)
        assert scrape.value("engines_silent") == 1
        assert "engine_id=" not in scrape.text
