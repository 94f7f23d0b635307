"""Times in readings and overhauls, and withdrawals, through HTTP, the client and the commands."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from rulstream import Client
from rulstream.errors import InvalidInput, NotFound
from tests.api.altered import service_with
from tests.api.calls import CSV, get, near, overhaul, post, post_many, problem
from tests.commands import succeeds, table
from tests.lives import estimate, life, reading, rows
from tests.pumps import save

START = datetime(2026, 3, 1, 12, tzinfo=UTC)


def day(number):
    return f"{START + timedelta(number - 1):%Y-%m-%dT%H:%M:%SZ}"


def daily(manifest):
    running = {"column": "speed", "comparison": ">", "value": 10}
    manifest["timing"] = {"step_seconds": 86_400, "timezone": "UTC", "running": running}


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    with service_with(daily, tmp_path_factory.mktemp("timed")) as server:
        yield server


@pytest.fixture
def client(timed):
    with Client(timed.url) as client:
        yield client


@pytest.fixture
def plant(timed):
    with httpx.Client(base_url=timed.url, trust_env=False, timeout=60) as http:
        yield http


def samples(manifest, engine, values):
    sent = rows(manifest, engine, values)
    return [row | {"time": day(row.pop("cycle"))} for row in sent]


def test_a_time_dates_a_counted_reading(http, manifest, engine, values):
    body = reading(manifest, values, 1) | {"time": "2026-03-01t13:00:00.25+01:00"}
    assert post(http, engine, body).json()["time"] == "2026-03-01T12:00:00.250000Z"
    assert post(http, engine, reading(manifest, values, 2) | {"time": None}).json()["time"] is None
    assert http.delete(f"/v1/engines/{engine}/readings/{body['time']}").status_code == 204
    assert [one["cycle"] for one in get(http, engine, "history")["readings"]] == [2]


@pytest.mark.parametrize(
    ("time", "said"),
    [
        ("2026-03-01T12:00:00", "offset"),
        ("2026-03-01", "offset"),
        ("01/03/2026", "RFC 3339"),
        ("0001-01-01T00:00:00+05:00", "1900"),
        (1_772_366_400_000, "string"),
    ],
)
def test_a_doubtful_time_is_refused_everywhere(http, manifest, engine, values, time, said):
    body = reading(manifest, values, 1) | {"time": time}
    assert said in problem(post(http, engine, body), 422)
    assert said in problem(overhaul(http, engine, failed=True, time=time), 422)
    when = str(time).replace("/", ".")
    assert "not a cycle" in problem(http.delete(f"/v1/engines/{engine}/readings/{when}"), 422)


def test_a_late_overhaul_and_a_wrong_reading_can_be_withdrawn(service, manifest, engine, values):
    with Client(service.url) as client:
        (before,) = client.send_many(rows(manifest, engine, values[:60]))["predictions"]
        client.send_many([rows(manifest, engine, values)[-1] | {"cycle": 61}])
        client.withdraw_reading(engine, 61)
        assert client.overhaul(engine, failed=True, cycle=40)["life"] == 1
        assert client.rul(engine)["readings"] == 20
        client.withdraw_overhaul(engine, 1)
        assert estimate(client.rul(engine)) == near(estimate(before))
        for withdraw in (client.withdraw_overhaul, client.withdraw_reading):
            with pytest.raises(NotFound):
                withdraw(engine, 61)


def test_single_tags_add_up_to_whole_samples(client, manifest, engine, values):
    sent = samples(manifest, engine, values[:3])
    (whole,) = client.send_many(sent)["predictions"]
    for row in sent:
        for group in ("sensors", "settings"):
            for column, value in zip(getattr(manifest, group), row[group], strict=True):
                time = datetime.fromisoformat(row["time"])
                last = client.send(f"{engine}-b", time=time, **{group: {column.name: value}})
    assert (last["time"], last["readings"], estimate(last)) == (day(3), 3, near(estimate(whole)))
    client.send(engine, time=day(4), sensors={"speed": 0})
    assert client.rul(engine)["readings"] == 3  # the machine stood still


def test_a_mistyped_sample_is_found_by_its_values_and_removed_alone(
    client, manifest, engine, values
):
    (before,) = client.send_many(samples(manifest, engine, values[:3]))["predictions"]
    client.send(engine, time=START + timedelta(days=1, hours=5), sensors={"s2": 6420})
    whole, mistyped = client.samples(engine, day(2))
    assert (whole["time"], mistyped["values"]) == (day(2), {"sensor_2": 6420})
    client.withdraw_reading(engine, mistyped["time"])
    assert client.samples(engine, day(2)) == [whole]
    assert estimate(client.rul(engine)) == near(estimate(before))
    assert [one["time"] for one in client.samples(engine)] == [day(3)]


def test_a_tag_that_the_model_lacks_costs_only_itself(client, engine):
    reply = client.send(engine, time=day(1), sensors={"s2": 642, "nonsense": 1})
    assert "nonsense" in reply["warnings"][-1]
    assert client.samples(engine)[0]["values"] == {"sensor_2": 642}


def test_an_overhaul_says_when_it_creates_an_engine(client, engine):
    (notice,) = client.overhaul(engine, failed=False, time=day(1))["notices"]
    assert engine in notice


def test_a_timed_model_names_what_it_lacks(client, engine):
    for fields, said in [
        ({"cycle": 1, "sensors": {"s2": 640}}, "only `time`"),
        ({"time": day(1)}, "sensors, settings or both"),
        ({"time": day(1), "sensors": {"nonsense": 1}}, "nonsense"),
        ({"time": datetime(2026, 3, 1), "sensors": {"s2": 640}}, "offset"),
    ]:
        with pytest.raises(InvalidInput, match=said):
            client.send(engine, **fields)


def test_a_timed_model_s_examples_work(plant):
    operation = plant.get("/openapi.json").json()["paths"]["/v1/readings"]["post"]
    bodies = operation["requestBody"]["content"]
    assert post_many(plant, bodies["application/json"]["example"]["readings"])["accepted"] == 2
    reply = plant.post("/v1/readings", content=bodies["text/csv"]["example"], headers=CSV)
    assert reply.json()["duplicates"] == 2


def historian(manifest, engine):
    """Two lives, of 30 and 20 days."""
    values = [*life(manifest, 1, 150)[-30:], *life(manifest, 2, 150)[:20]]
    named = [dict(zip(manifest.column_names, row, strict=True)) for row in values]
    return [{"engine_id": engine, "time": day(n), **row} for n, row in enumerate(named, 1)]


def test_a_log_is_replayed_and_exported(timed, client, manifest, engine, tmp_path):
    log = [{"engine_id": engine, "time": "2026-03-30T18:00:00Z", "event": "failure"}]
    files = [save(tmp_path / "tags.csv", historian(manifest, engine))]
    files += ["--events", save(tmp_path / "log.csv", log), "--url", timed.url]
    assert (
        "50 readings stored, 0 already there, 0 refused. 1 over"
        in succeeds("replay", *files).stdout
    )
    assert "0 readings stored, 50 already there, 0 refused" in succeeds("replay", *files).stdout
    assert client.rul(engine)["readings"] == 20
    assert client.overhaul(engine, failed=False)["time"] == day(50)
    exported = table(succeeds("export", "--url", timed.url).stdout)
    fields = ("life", "cycle", "time", "failed", "overhauled_at")
    own = [[row[name] for name in fields] for row in exported if row["engine_id"] == engine]
    assert own[29:31] == [["1", "30", day(30), "1", log[0]["time"]], ["2", "1", day(31), "0", ""]]
    assert len(own) == 50


def test_a_flag_in_a_table_cuts_its_lives(client, manifest, engine, tmp_path):
    flagged = [row | {"failed": int(row["time"] == day(30))} for row in historian(manifest, engine)]
    reply = client.send_csv(save(tmp_path / "tags.csv", flagged).read_bytes())
    assert reply["accepted"] == 50 and reply["predictions"] == [client.rul(engine)]
    assert client.rul(engine)["readings"] == 20 and client.history(engine, life=1)["failed"]
