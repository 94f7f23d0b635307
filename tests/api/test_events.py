"""Events and corrections, through HTTP and the client, on both stores."""

import json

import httpx
import numpy as np
import pytest

from rulstream import Client
from rulstream.errors import NotFound
from tests.api.calls import get, near, overhaul, post, post_many, problem
from tests.commands import succeeds, table
from tests.lives import estimate, life, reading, rows, steady_life
from tests.monitoring.scrapes import shifted
from tests.pumps import save
from tests.servers import running_service


def add(http, engine, kind, **fields):
    return http.post(f"/v1/engines/{engine}/events", json={"kind": kind, **fields})


def events(http, engine):
    return get(http, engine, "events")["events"]


def test_events_keep_their_ids_and_a_repeated_id_is_a_retry(either, manifest, engine, values):
    post_many(either, rows(manifest, engine, values[:60]))
    note = {"id": "job #1?", "cycle": 10, "note": "=1+1 <b>\nleaks", "by": "Zoë"}
    assert add(either, engine, "note", **note).json() == add(either, engine, "note", **note).json()
    first = overhaul(either, engine, failed=False, cycle=20, note="seals", by="Zoë").json()
    second = add(either, engine, "overhaul", failed=True, cycle=40).json()
    listed = events(either, engine)
    assert [one["id"] for one in listed] == [note["id"], first["id"], second["id"]]
    assert note.items() <= listed[0].items() and listed[1]["note"] == "seals"

    path = f"/v1/engines/{engine}/events/{first['id']}"
    assert [either.delete(path).status_code for _ in range(2)] == [204, 404]
    assert events(either, engine) == [listed[0], listed[2] | {"life": 1}]
    with Client(str(either.base_url)) as client:
        client.withdraw_event(engine, note["id"])
        corrected = client.correct_overhaul(engine, second["id"], failed=False)
        assert client.events(engine) == [corrected] and corrected["id"] == second["id"]
        assert client.history(engine, life=1)["failed"] is False


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"kind": "repair"}, "kind"),
        ({"kind": "sensor_fault"}, "sensor"),
        ({"kind": "new_normal", "sensor": "nonsense"}, "sensor_21"),
        ({"kind": "note", "id": "a/b"}, "id"),
        ({"kind": "note", "note": "x" * 2001}, "note"),
        ({"kind": "note", "who": "me"}, "who"),
        ({"kind": "note", "time": "2190-01-01T00:00:00Z"}, "2190"),
        ({"kind": "acknowledged", "until": "tomorrow"}, "until"),
    ],
)
def test_a_wrong_event_is_named_and_not_stored(http, manifest, engine, values, fields, said):
    post_many(http, rows(manifest, engine, values[:2]))
    assert said in problem(add(http, engine, **fields), 422)
    assert events(http, engine) == []


def test_an_overhaul_says_when_it_splits_a_closed_life(http, manifest, engine, values):
    post_many(http, rows(manifest, engine, values[:60]))
    assert overhaul(http, engine, failed=False, cycle=40).json()["notices"] == []
    (notice,) = overhaul(http, engine, failed=False, cycle=20).json()["notices"]
    assert "life 1" in notice


def test_each_removal_is_logged_with_who_asked(service, manifest, engine, values):
    with Client(service.url) as client:
        client.send_many(rows(manifest, engine, values[:9]))
        noted = client.add_event(engine, "note", note="leaks")
        closed = client.overhaul(engine, failed=True, cycle=4)
        client.correct_overhaul(engine, closed["id"], failed=False, by="a\nb")
        client.withdraw_event(engine, noted["id"], by="c")
        client.withdraw_overhaul(engine, 1, by="d")
        client.withdraw_reading(engine, 9)
        client.rename(engine, f"{engine}-b", by="e")
        client.delete(f"{engine}-b", by="f")
    lines = [json.loads(line) for line in service.log().splitlines() if engine in line]
    assert [one["by"] for one in lines] == ["a\nb", "c", "d", None, "e", "f"]
    assert lines[1]["event"]["note"] == "leaks" and lines[3]["when"] == "9"


def test_a_renamed_engine_keeps_its_lives_and_events(either, manifest, engine, values):
    with Client(str(either.base_url)) as client:
        client.send_many(rows(manifest, engine, values[:60]))
        client.overhaul(engine, failed=True, cycle=20)
        before = client.rul(engine), client.history(engine, life=1), client.events(engine)
        client.rename(engine, new := f"{engine} ü")
        assert estimate(client.rul(new)) == near(estimate(before[0]))
        assert client.history(new, life=1) == before[1] | {"engine_id": new}
        *kept, renamed = client.events(new)
        assert kept == before[2] and engine in renamed["note"]
        with pytest.raises(NotFound):
            client.rul(engine)
    assert "to:" in problem(either.post(f"/v1/engines/{new}/rename", json={"to": "a/b"}), 422)


def test_the_list_tells_what_nobody_has_taken_up(either, manifest, engine, values):
    lives = {"a": values, "b": values, "c": life(manifest, 1, 300)[:40]}
    for name, own in lives.items():
        post_many(either, rows(manifest, engine + name, own))
    add(either, f"{engine}a", "work_order", id="WO-1", until="2190-01-01T00:00:00Z")

    def listed(**query):
        page = either.get("/v1/engines", params={"search": engine, **query}).json()
        return {one["engine_id"][-1]: one["in_hand"] for one in page["engines"]}

    assert listed(in_hand=True)["a"]["id"] == "WO-1" and listed(waiting=True) == {"b": None}
    assert set(listed(in_hand=False)) == {"b", "c"} and set(listed(waiting=False)) == {"a", "c"}


def test_the_fleet_counts_what_is_waiting_and_in_hand(tmp_path, manifest, values):
    """It needs a fleet of its own: a large one is counted in the background."""
    with (
        running_service(tmp_path) as server,
        httpx.Client(base_url=server.url, trust_env=False) as http,
    ):
        for name in "abc":
            post_many(http, rows(manifest, name, values))
        add(http, "a", "work_order")
        fleet = http.get("/v1/fleet").json()
    assert (fleet["waiting"], fleet["in_hand"]) == (2, 1)


def test_what_was_issued_is_never_rewritten(http, service, manifest, engine, values):
    answers = [post(http, engine, reading(manifest, values, cycle)).json() for cycle in (150, 151)]
    post_many(http, rows(manifest, engine, values[:149]))
    *backfilled, first, _ = get(http, engine, "history")["readings"]
    assert first["issued"] == {name: answers[0][name] for name in first["issued"]}
    assert first["rul"] != first["issued"]["rul"] and not any(one["issued"] for one in backfilled)
    exported = table(http.get("/v1/export", params={"engine_id": engine}).json()["table"])
    assert [row["issued_rul"] for row in exported[148:150]] == ["", str(answers[0]["rul"])]
    assert exported[149]["issued_model"] == manifest.id


def test_answers_to_an_abnormal_sensor_survive_export_and_replay(
    service, http, model, manifest, engine, tmp_path
):
    values = shifted(model, shifted(model, steady_life(manifest, 300)[:60], 3, 20), 6, 20)
    broken, changed = manifest.sensors[3].name, manifest.sensors[6].name
    with Client(service.url) as client:
        (abnormal,) = client.send_many(rows(manifest, engine, values))["predictions"]
        assert (abnormal["status"], abnormal["lower"]) == ("abnormal", 0)
        assert client.rul(engine, horizon=10)["failure_probability"] is None
        last = client.history(engine)["readings"][-1]
        assert np.flatnonzero(last["doubted"]).tolist() == [3, 6] and last["drift"][3] > 10

        client.add_event(engine, "sensor_fault", sensor=broken, cycle=41)
        client.add_event(engine, "new_normal", sensor=changed, cycle=41)
        answered = client.rul(engine)
        assert answered["status"] != "abnormal"

        exported = table(succeeds("export", "--url", service.url).stdout)
        own = [row | {"engine_id": f"{engine}-b"} for row in exported if row["engine_id"] == engine]
        marks = [(row["sensor_fault"], row["new_normal"]) for row in own]
        assert marks == [("", "")] * 40 + [(broken, changed)] + [("", "")] * 19
        file = save(tmp_path / "export.csv", own)
        for _ in range(2):
            succeeds("replay", file, "--url", service.url)
        posted = file.read_text().replace(f"{engine}-b", f"{engine}-c")
        for _ in range(2):
            http.post("/v1/readings", content=posted, headers={"content-type": "text/csv"})
        for copy in (f"{engine}-b", f"{engine}-c"):
            assert len(client.events(copy)) == 2
            assert estimate(client.rul(copy)) == near(estimate(answered))
    (predicted,) = table(succeeds("predict", file).stdout)
    assert (predicted["status"], float(predicted["rul"])) == (
        answered["status"],
        near(answered["rul"]),
    )
