"""Services for other equipment on one store."""

from tests.faults.audit import holds, predicted
from tests.faults.calls import call, is_ready, metric, post
from tests.fleet.fleets import PUMPS
from tests.lives import life, rows
from tests.pumps import HEALTHY

PUMP_READING = {"cycle": 1, "sensors": HEALTHY}


def test_an_idle_service_for_other_equipment_leaves_the_store_alone(rig, manifest):
    url = rig.redis().url
    turbofans, pumps = rig.service(store=url), rig.service("--model", PUMPS, store=url)
    assert is_ready(turbofans) and is_ready(pumps)
    values = life(manifest, 1, 30)
    post(turbofans, "/v1/readings", {"readings": rows(manifest, "a", values)})

    for method, path, body in [
        ("POST", "/v1/engines/a/readings", PUMP_READING),
        ("POST", "/v1/engines/b/readings", PUMP_READING),
        ("POST", "/v1/engines/a/overhaul", {"failed": True}),
        ("DELETE", "/v1/engines/a", None),
        *(("GET", f"/v1/engines/a/{what}", None) for what in ("rul", "history", "explanation")),
        *(("GET", f"/v1/{what}", None) for what in ("engines", "engine-ids", "fleet", "fleet.csv")),
        ("GET", "/readyz", None),
    ]:
        reply = call(pumps, method, path, body)
        assert reply.status == 503 and "don't fit the store's readings" in reply.body["detail"]
    assert metric(pumps, "rulstream_store_up") == metric(pumps, "rulstream_engines") == 0
    holds(turbofans, "a", values, predicted({"a": values})["a"])

    assert call(turbofans, "DELETE", "/v1/engines/a").status == 204
    assert post(pumps, "/v1/engines/a/readings", PUMP_READING)["readings"] == 1
    assert is_ready(pumps) and not is_ready(turbofans)
    assert "Mended" not in turbofans.log() + pumps.log()
