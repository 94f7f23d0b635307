"""What tests need from the machine. Without it they skip and say why; in CI they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("RULSTREAM_TEST_DATA", ROOT.parent / "shared" / "data"))


def lacking(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI must have {what}")
    pytest.skip(f"needs {what}")


def program(name):
    return shutil.which(name) or lacking(f"{name} on the PATH")


def public_data(relative):
    path = DATA / relative
    return path if path.exists() else lacking(f"the public data {relative} in $RULSTREAM_TEST_DATA")
