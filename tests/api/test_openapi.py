import subprocess
import sys

import httpx
import pytest

from tests.api.calls import problem
from tests.servers import clean_environment, running_service


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("openapi")) as server:
        yield server


def test_every_example_works_as_pasted(own):
    with httpx.Client(base_url=own.url, trust_env=False, timeout=60) as http:
        tried = 0
        for path, operations in http.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                in_path = [one for one in operation.get("parameters", []) if one["in"] == "path"]
                url = path.format(**{one["name"]: one["schema"]["examples"][0] for one in in_path})
                bodies = operation.get("requestBody", {"content": {"": {}}})["content"]
                for kind, body in bodies.items():
                    sent = {"content" if kind == "text/csv" else "json": body.get("example")}
                    reply = http.request(method, url, headers={"content-type": kind}, **sent)
                    assert reply.is_success, (method, url, reply.text)
                    if url == "/v1/readings":
                        assert reply.json()["rejected"] == []
                    tried += 1
        assert tried >= 15


def test_schemathesis_finds_no_fault(own, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{own.url}/openapi.json"]
    command += ["--checks", checks, "--max-examples", "5", "--seed", "1"]
    command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
    run = subprocess.run(
        command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True, timeout=400
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr


def test_unknown_routes_get_problem_details_too(http):
    assert "/docs" in problem(http.get("/v2/engines"), 404)
    reply = http.put("/v1/readings")
    assert problem(reply, 405) and reply.headers["allow"] == "POST"
