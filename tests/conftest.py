import pytest

from rulstream.model import Model
from tests.servers import running_redis, running_service


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(scope="session")
def manifest(model):
    return model.manifest


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with running_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as server:
        yield server
