import subprocess
import sys

import pytest

from rulstream.cli import COMMANDS
from tests.commands import succeeds


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_explains_itself(command):
    assert command in succeeds("--help").stdout
    assert "Options:" in succeeds(command, "--help").stdout


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "rulstream", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in loaded and not loaded & {"numpy", "pydantic", "httpx", "torch"}
