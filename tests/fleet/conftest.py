import uuid

import pytest

from rulstream.fleet import engines
from rulstream.model.runtime import Model
from rulstream.stores import open_store
from tests.fleet.fleets import TIMING, bundle_with, fleet_of, gloomy_bundle


@pytest.fixture(scope="session")
def timed_model(tmp_path_factory):
    return Model.load(bundle_with(tmp_path_factory.mktemp("timed") / "bundle", timing=TIMING))


@pytest.fixture(scope="session")
def gloomy(tmp_path_factory):
    return gloomy_bundle(tmp_path_factory.mktemp("gloomy") / "bundle")


@pytest.fixture
def small_pages(monkeypatch):
    """So that short lives have many pages."""
    monkeypatch.setattr(engines, "PAGE_READINGS", 8)


@pytest.fixture
async def replicas_of(request, tmp_path):
    """Makes two replicas on one new store: SQLite, unless the test is given "redis"."""
    url = (
        request.getfixturevalue("redis_url") + "/10"
        if hasattr(request, "param") and request.param == "redis"
        else None
    )
    name = uuid.uuid4().hex
    stores = [await open_store(url, tmp_path, fleet=name) for _ in range(2)]

    async def make(model):
        return [await fleet_of(model, store) for store in stores]

    yield make
    for store in stores:
        await store.close()


@pytest.fixture
async def fleet(replicas_of, model):
    return (await replicas_of(model))[0]


@pytest.fixture
async def timed(replicas_of, timed_model):
    return (await replicas_of(timed_model))[0]
