"""The oldest and the newest Python, and the lowest versions, that pyproject.toml claims."""

import re
import subprocess

import pytest
from uv import find_uv_bin

from tests.deploy.installed import (
    NEWEST,
    OLDEST,
    OUTSIDE,
    check_files,
    check_service,
    copy_from_checkout,
    outside,
    python,
)
from tests.needs import ROOT, program
from tests.servers import answers, free_port, running


@pytest.fixture
def checkout(tmp_path):
    wanted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copy_from_checkout([*wanted, "Makefile"], tmp_path)
    return tmp_path


def serving(command, folder, **variables):
    port = free_port()
    variables |= OUTSIDE | {"RULSTREAM_PORT": str(port), "RULSTREAM_DATA_DIR": str(folder / "data")}
    return running(command, folder, f"http://127.0.0.1:{port}", port, answers, variables)


def test_make_demo_on_the_newest_python(checkout, model, rig):
    make = [program("make"), f"PYTHON={python(NEWEST)}"]
    subprocess.run([*make, ".venv/service-installed"], cwd=checkout, env=outside(), check=True)
    with serving([*make, "demo"], checkout) as demo:
        check_service(demo.url, model)
    serves_and_reads_files(checkout, model, rig)


def test_the_lowest_bounds_on_the_oldest_python(checkout, model, rig):
    for arguments in (
        ["venv", f"--python={python(OLDEST)}"],
        ["pip", "install", "--python=.venv", "--resolution=lowest-direct", "."],
    ):
        subprocess.run([find_uv_bin(), *arguments], cwd=checkout, env=outside(), check=True)
    serves_and_reads_files(checkout, model, rig)


def serves_and_reads_files(checkout, model, rig):
    rulstream = checkout / ".venv" / "bin" / "rulstream"
    for store in ([], ["--redis", rig.redis().url, "--workers", 2]):
        # What is deprecated today is what the next Python removes.
        strict = "error::DeprecationWarning"
        with serving([rulstream, "serve", *store], checkout, PYTHONWARNINGS=strict) as service:
            check_service(service.url, model)
    check_files(rulstream, checkout, model.manifest)
