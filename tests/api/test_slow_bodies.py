"""A body that begins and never ends is refused on every route that takes one."""

import pytest

from tests.raw_http import connect, whole
from tests.servers import running_service

IMPATIENT = "import rulstream.api.wire as wire; wire.BODY_SECONDS = 0.2"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient")
    (folder / "sitecustomize.py").write_text(IMPATIENT)
    with running_service(folder, env={"PYTHONPATH": str(folder)}) as server:
        yield server


@pytest.mark.parametrize("path", ["engines/a/readings", "engines/a/overhaul", "readings"])
def test_a_body_that_stalls_gets_503(impatient, path):
    with connect(impatient) as connection:
        connection.settimeout(20)
        connection.sendall(whole(f"POST /v1/{path}", b" " * 10)[:-5])
        assert connection.recv(4096).startswith(b"HTTP/1.1 503")
