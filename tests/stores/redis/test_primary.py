"""What is asked of a Redis that takes our writes: replicas, a log on disk, and no eviction."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from rulstream.errors import Unavailable
from rulstream.stores.redis import link, primary
from tests.servers import wait_until
from tests.stores.redis.layouts import HOST, QUICK_SYNC, Cluster, replicated
from tests.stores.redis.test_link import refusal, write

pytestmark = pytest.mark.anyio

WRITE = [(b"INCR", b"writes")]
NO_CONFIG, NO_INFO, NEITHER = ["-config"], ["-info"], ["-@dangerous"]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(primary, "REPLICA_WAIT_MILLISECONDS", 300)
    monkeypatch.setattr(link, "WATCH_SECONDS", 0.02)


def as_user(redis, denied):
    redis.call("ACL", "SETUSER", "ops", "reset", "on", ">pw", "~*", "+@all", *denied)
    return f"redis://ops:pw@{HOST}:{redis.port}"


def acknowledging(rig):
    server, replica = replicated(rig)
    server.call("SET", "ping", 1)
    wait_until(lambda: server.call("WAIT", 1, 100))
    return server, replica


@asynccontextmanager
async def connected(url, wait_replicas=None):
    opened = await link.connect(url, wait_replicas)
    try:
        yield opened
    finally:
        await opened.close()


async def outcome(opened):
    try:
        await opened.run(WRITE, writes=True)
    except Unavailable as error:
        return str(error)
    return "written"


async def comes_to(opened, text):
    deadline = time.monotonic() + 60
    while text not in (found := await outcome(opened)):
        assert time.monotonic() < deadline, found
        await asyncio.sleep(0.02)


@pytest.mark.parametrize("denied", [[], NEITHER])
async def test_a_write_is_acknowledged_only_once_the_replica_has_it(rig, denied):
    server, replica = acknowledging(rig)
    async with connected(as_user(server, denied)) as waiting, connected(server.url, 0) as hasty:
        await comes_to(waiting, "written")
        assert replica.call("GET", "writes") == server.call("GET", "writes")
        with replica.hung():
            assert "0 of the replicas" in await outcome(waiting)
            assert await outcome(hasty) == "written"


async def test_a_replica_that_leaves_is_waited_for_a_while_or_for_ever_if_asked(
    rig, monkeypatch, caplog
):
    server, replica = acknowledging(rig)
    async with connected(server.url) as usual, connected(server.url, 1) as strict:
        replica.call("REPLICAOF", "NO", "ONE")  # as a Sentinel promotes it, before we are told
        for _ in range(2):
            assert "0 of the replicas" in await outcome(usual)
        monkeypatch.setattr(primary, "GRACE_SECONDS", 0.1)
        await comes_to(usual, "written")
        assert "has lost a replica" in caplog.text
        assert "0 of the replicas" in await outcome(strict)


async def test_replicas_that_come_later_are_all_waited_for(rig):
    server = rig.redis(*QUICK_SYNC)
    async with connected(server.url) as opened:
        assert await outcome(opened) == "written"
        _, last = (rig.redis("--replicaof", HOST, server.port) for _ in range(2))
        wait_until(lambda: server.call("INFO", "replication").count("state=online") == 2)
        server.call("SET", "ping", 1)
        wait_until(lambda: ",offset=0," not in server.call("INFO", "replication"))
        with last.hung():
            await comes_to(opened, "and 2 must")
        await comes_to(opened, "written")


@pytest.mark.parametrize("denied", [[], NEITHER])
async def test_a_replica_that_is_still_loading_is_not_waited_for(rig, denied):
    server = rig.redis(*QUICK_SYNC)
    server.call("MSET", *range(400))
    async with connected(as_user(server, denied)) as opened:
        assert await outcome(opened) == "written"
        replica = rig.redis("--replicaof", HOST, server.port, "--key-load-delay", 100_000)
        wait_until(lambda: "state=online" in server.call("INFO", "replication"))
        for _ in range(5):
            assert await outcome(opened) == "written"
            await asyncio.sleep(0.1)
        assert ",offset=0," in server.call("INFO", "replication")
        replica.kill()


def test_a_redis_that_hides_its_replicas_is_warned_of_once(rig, caplog):
    server = rig.redis()
    for wait_replicas in (None, 0):
        write(as_user(server, ["-info", "-wait"]), wait_replicas)
        assert caplog.text.count("no replica is waited for") == 1


def test_a_replica_and_a_primary_that_cannot_wait_are_refused(rig):
    server, replica = acknowledging(rig)
    assert "is a replica" in refusal(replica.url)
    assert "--wait-replicas 0" in refusal(as_user(server, ["-wait"]))
    assert write(as_user(server, ["-wait"]), 0) == 1


@pytest.mark.parametrize("denied", [[], NO_CONFIG, NO_INFO])
def test_only_a_redis_that_would_evict_our_keys_is_refused(rig, denied):
    redis = rig.redis()
    for limit, policy in [(0, "allkeys-lru"), ("1gb", "volatile-lru"), ("1gb", "noeviction")]:
        redis.call("CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy)
        assert write(as_user(redis, denied))
    for policy in ("allkeys-lru", "allkeys-lfu", "allkeys-random"):
        redis.call("CONFIG", "SET", "maxmemory-policy", policy)
        assert f"maxmemory-policy {policy}" in refusal(as_user(redis, denied))


async def test_writes_stop_while_a_running_redis_is_set_to_evict(rig):
    redis = rig.redis("--maxmemory", "1gb")
    async with connected(redis.url) as opened:
        redis.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        await comes_to(opened, "deletes engines")
        redis.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
        await comes_to(opened, "written")


def test_only_a_redis_that_can_forget_is_warned_of(rig, caplog):
    redis = rig.redis()
    for setting, denied, wanted in [
        (("appendfsync", "always"), [], None),
        (("appendfsync", "always"), NO_CONFIG, None),
        (("appendfsync", "always"), NEITHER, "appendonly yes, appendfsync always"),
        (("appendfsync", "everysec"), [], "appendfsync always"),
        (("appendonly", "no"), NO_CONFIG, "appendonly yes, appendfsync always"),
    ]:
        caplog.clear()
        redis.call("CONFIG", "SET", *setting)
        write(as_user(redis, denied))
        assert [text.partition("has: ")[2] for text in caplog.messages] == [wanted] * bool(wanted)


def test_every_primary_of_a_cluster_is_asked(rig, caplog):
    cluster = Cluster(rig)
    _, second, third = cluster.primaries
    for node in (second, third):
        node.call("CONFIG", "SET", "appendonly", "no")
    write(cluster.url)
    warned = [node for node in cluster.primaries if f":{node.port} can lose" in caplog.text]
    assert warned == [second, third]
    third.call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    assert f":{third.port} has maxmemory-policy" in refusal(cluster.url)
