import asyncio

import pytest

from rulstream.stores import open_store
from rulstream.stores.contract import Commit
from tests.faults.audit import audit
from tests.faults.calls import get, is_ready, post
from tests.faults.load import Load
from tests.lives import estimate, expected, life, rows
from tests.servers import wait_until
from tests.stores.redis.layouts import Cluster, is_following, is_primary
from tests.stores.test_contract import SCHEMA, with_schema


@pytest.fixture(scope="module")
def cluster(shared_rig):
    return Cluster(shared_rig)


def test_a_window_is_rewritten_whole_while_its_slot_is_moving(cluster, tmp_path):
    find = ("KEYS", "*:moving")

    def commit(token, held, head, rows):
        return Commit("moving", token, held, head, rows, len(rows), 0)

    async def scenario():
        store = await with_schema(await open_store(cluster.url, tmp_path))
        assert await store.commit([commit(b"", 0, b"11111111", [b"a", b"c"])], SCHEMA) == [True]
        source, target, _ = sorted(cluster.primaries, key=lambda node: not node.call(*find))
        slot = source.call("CLUSTER", "KEYSLOT", source.call(*find)[0])
        cluster.begin_move(slot, source, target)
        try:
            late = commit(b"11111111", 2, b"22222222", [b"a", b"b", b"c"])
            assert await store.commit([late], SCHEMA) == [True]
        finally:
            cluster.move_keys(slot, source, target)
            heads = await store.load_heads(["moving"], SCHEMA)  # by way of ASK
            cluster.end_move(slot, source, target)
        assert heads == [b"22222222"]
        assert (await store.load_engines(["moving"], SCHEMA))[0].rows == [b"a", b"b", b"c"]
        await store.delete("moving", SCHEMA)
        await store.close()

    asyncio.run(scenario())
    for node in cluster.primaries:
        node.call("FLUSHALL")


def test_resharding_under_load(shared_rig, cluster, manifest):
    service = shared_rig.service(store=cluster.url)
    source, target, _ = cluster.primaries
    with Load(manifest, service, width=32) as load:
        load.flows()
        assert is_ready(service)
        slots = cluster.used_slots(source)
        assert slots
        for slot in slots:
            cluster.begin_move(slot, source, target)
            cluster.move_keys(slot, source, target)
            cluster.end_move(slot, source, target)
            load.flows(1)
    assert not source.call("DBSIZE")
    assert "errorstat_TRYAGAIN" in source.call("INFO", "errorstats")
    # A busy machine may miss the deadline, but the move itself must cause no failure.
    assert [reply for reply in load.failures if "did not answer" not in reply.body["detail"]] == []
    audit(load, service)


def test_named_fleets_share_a_cluster_and_stay_apart(shared_rig, cluster, model):
    service = shared_rig.service("--model", "a=", "--model", "b=", store=cluster.url)
    lives = {"a": life(model.manifest, 1, 180)[:170], "b": life(model.manifest, 2, 180)[:40]}
    for fleet, values in lives.items():
        readings = [row for n in range(12) for row in rows(model.manifest, f"e{n}", values)]
        post(service, f"/fleets/{fleet}/v1/readings", {"readings": readings})
    post(service, "/fleets/a/v1/engines/e0/overhaul", {"failed": True})
    for fleet, running in (("a", 11), ("b", 12)):
        listed = get(service, f"/fleets/{fleet}/v1/engines?in_shop=false")["engines"]
        wanted = pytest.approx(expected(model, lives[fleet]), abs=0.011)
        assert [estimate(one) for one in listed] == [wanted] * running
    service.kill()


def test_a_failover_under_load_loses_nothing(rig, manifest):
    cluster = Cluster(rig, replicas=True, password="hunter2", node_timeout=1000)
    service = rig.service(store=cluster.url)
    with Load(manifest, service) as load:
        load.flows()
        # The first is the only node that the service was told of.
        pair = cluster.primaries[0], cluster.replicas[0]
        primary, replica = sorted(pair, key=is_primary, reverse=True)
        primary.kill()
        load.is_refused()
        wait_until(lambda: is_primary(replica))
        load.flows()  # with no replica left to wait for
        primary.start()
        wait_until(lambda: is_following(primary))
        load.flows()

        primary.call("CLUSTER", "FAILOVER")  # and back, as for planned work
        wait_until(lambda: is_primary(primary))
        load.flows()
    audit(load, service)
    assert "hunter2" not in service.log()
