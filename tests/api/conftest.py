import uuid

import pytest

from tests.lives import life


@pytest.fixture
def engine():
    return f"E-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def values(manifest):
    return life(manifest, seed=1, length=200)
