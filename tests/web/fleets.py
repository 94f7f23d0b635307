"""What the page's tests share: engines to look at, and numbers as the page rounds them."""

import csv
import json
import shutil
from decimal import ROUND_HALF_UP, Decimal

from rulstream.model.bundle import MANIFEST_FILE, shipped_folder

MARKUP = '<img src=x onerror=alert(1)> "Kühler" 50% #2&a=b?'


def post(http, url, readings):
    reply = http.post(f"{url}/v1/readings", json={"readings": readings}).raise_for_status().json()
    assert not reply["rejected"]
    return reply["predictions"]


def shipped_but(folder, change):
    """A copy of the shipped bundle, with what `change` makes of its manifest."""
    shutil.copytree(shipped_folder(), folder)
    manifest = json.loads((folder / MANIFEST_FILE).read_text())
    (folder / MANIFEST_FILE).write_text(json.dumps(manifest | change(manifest)))
    return folder


def with_departure(manifest, values):
    """Values in which one sensor has lately jumped, and that sensor's name."""
    values, column = values.copy(), 6
    values[-8:, len(manifest.settings) + column] += 40
    return values, manifest.sensors[column].name


def shown(number, places="1"):
    return str(Decimal(str(number)).quantize(Decimal(places), ROUND_HALF_UP))


def ids(engines):
    return [engine["engine_id"] for engine in engines]


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
