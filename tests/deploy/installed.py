"""What any installation must be able to do, asked from outside the checkout."""

import os
import shutil
import subprocess
import tomllib

import httpx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from packaging.specifiers import SpecifierSet

from rulstream import Client
from tests.commands import succeeds
from tests.lives import estimate, expected, life, reading
from tests.needs import ROOT, program
from tests.servers import clean_environment

OUTSIDE = {
    # With the checkout on its path, an installation would run that code instead of its own.
    "PYTHONPATH": "",
    # Most of what is installed is never imported.
    "PIP_COMPILE": "false",
}

CLAIMED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
OLDEST, *_, NEWEST = SpecifierSet(CLAIMED).filter(f"3.{minor}" for minor in range(100))


def python(version):
    """The system's own, if it has one: a distribution keeps an early patch release for years."""
    return shutil.which(f"python{version}", path=os.defpath) or program(f"python{version}")


def copy_from_checkout(names, folder):
    for name in names:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)


def check_service(url, model, key=None):
    """Readings go in singly and in bulk, and come out as predictions, figures and pages."""
    manifest = model.manifest
    values = life(manifest, 0, 150)[:120]
    with Client(url, key) as client:
        many = [{"engine_id": "A", **reading(manifest, values, n)} for n in range(1, 120)]
        assert client.send_many(many)["accepted"] == 119
        posted = client.send("A", **reading(manifest, values, 120))
        assert client.rul("A") == posted
    assert estimate(posted) == pytest.approx(expected(model, values), abs=0.011)
    headers = {"authorization": f"Bearer {key}"} if key else {}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=90) as http:
        for path, text in {
            "/": "<title>rulstream",
            "/openapi.json": "/v1/fleet",
            "/v1/fleet.csv": "\nA,120,",
            "/v1/engines/A/explanation": "healthy_rul",
            "/metrics": "rulstream_fleet_rul_cycles_bucket",
        }.items():
            assert text in http.get(path).raise_for_status().text


def check_files(command, folder, manifest):
    """Each format that needs a library of its own gives what the checkout's code gives."""
    names = ["engine_id", "cycle", *manifest.column_names]
    rows = [["Pümpe", n, *row] for n, row in enumerate(life(manifest, 0)[:40].tolist(), 1)]
    text = "".join(",".join(map(str, row)) + "\n" for row in [names, *rows])
    workbook = openpyxl.Workbook()
    for row in [names, *rows]:
        workbook.active.append(row)
    workbook.save(folder / "lives.xlsx")
    pq.write_table(pa.table(list(zip(*rows, strict=True)), names), folder / "lives.parquet")
    (folder / "lives.csv").write_text(text, "cp1252")

    wanted = succeeds("predict", "-", input=text.encode()).stdout_bytes
    for kind in ("csv", "xlsx", "parquet"):
        arguments = [command, "predict", f"lives.{kind}"]
        assert subprocess.check_output(arguments, cwd=folder, env=outside()) == wanted


def outside():
    return clean_environment(OUTSIDE)
