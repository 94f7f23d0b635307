from unittest.mock import AsyncMock

import pytest
import redis

from rulstream.stores import open_store
from rulstream.stores.redis import link
from tests.faults.rig import Rig
from tests.servers import running_redis, wait_until
from tests.stores.redis.layouts import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("cluster")) as rig:
        yield Cluster(rig, arguments=("--appendonly", "no"))


@pytest.fixture(scope="session")
def one_node_cluster(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("proxy")) as rig:
        node = rig.redis("--cluster-enabled", "yes", "--cluster-port", rig.port())
        node.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        wait_until(lambda: "cluster_state:ok" in node.call("CLUSTER", "INFO"))
        yield node


@pytest.fixture(params=["sqlite", "redis", "cluster", "proxy", "valkey"])
async def empty_store(request, tmp_path, monkeypatch):
    """A store of each kind, with not even a schema."""
    url = None
    if request.param == "redis":
        url = request.getfixturevalue("redis_url") + "/9"
        with redis.Redis.from_url(url) as client:
            client.flushdb()
    elif request.param == "valkey":
        starting = running_redis(tmp_path, name="valkey-server")
        url = request.getfixturevalue("rig").enter_context(starting).url
    elif request.param == "cluster":
        cluster = request.getfixturevalue("cluster")
        url = cluster.url
        for node in cluster.primaries:
            node.call("FLUSHALL")
    elif request.param == "proxy":
        # As Redis Enterprise does, it passes for one server and refuses keys in several slots.
        monkeypatch.setattr(link, "_is_in_cluster", AsyncMock(return_value=False))
        node = request.getfixturevalue("one_node_cluster")
        node.call("FLUSHALL")
        url = node.url
    opened = await open_store(url, tmp_path)
    yield opened
    await opened.close()
