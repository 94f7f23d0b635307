import gzip
import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from rulstream import Client
from rulstream.stores.records import FORMAT
from tests.fleet.fleets import PUMPS
from tests.formats.capture import START, TIMED, contents, model_options
from tests.pumps import HEALTHY
from tests.servers import running_redis

# What a later model or watch may work out differently. The estimates of then stand under `issued`.
DERIVED = {"rul", "lower", "upper", "capped", "status", "warnings", "reasons", "anomaly", "drift"}
DERIVED |= {"doubted", "counts", "in_hand"}


def check(found, stored):
    """`found` has all that was `stored`, and may have fields that came later."""
    if isinstance(stored, dict):
        if "age" in stored:
            then = stored.get("issued", {name: stored[name] for name in ("rul", "lower", "upper")})
            assert then is None or then.items() <= found["issued"].items()
        for name in stored.keys() - DERIVED:
            check(found[name], stored[name])
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            check(*pair)
    else:
        assert found == stored


def in_any_order(found):
    """The list is ordered by the RUL."""
    return found | {"engines": sorted(found["engines"], key=lambda one: one["engine_id"])}


def restored(rig, version, store):
    """The URL of a kept store, or None for SQLite, and what it held."""
    kept = shutil.copytree(Path(__file__).with_name(str(version)), rig.folder / "data")
    url = rig.enter_context(running_redis(kept)).url if store == "redis" else None
    return url, json.loads(gzip.decompress((kept / "contents.json.gz").read_bytes()))[store]


def test_a_store_of_todays_format_is_kept():
    assert Path(__file__).with_name(str(FORMAT)).is_dir()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
@pytest.mark.parametrize("version", [2, 3])
def test_a_later_format_opens_whole_and_takes_more(rig, store, version):
    url, stored = restored(rig, version, store)
    service = rig.service(*model_options(rig.folder), store=url)
    with Client(service.url) as counted, Client(f"{service.url}/{TIMED}") as timed:
        for client, then in zip((counted, timed), stored, strict=True):
            check(in_any_order(contents(client)), in_any_order(then))
        assert counted.send("Kühler", 25, sensors=HEALTHY)["readings"] == 10
        assert timed.send("Kühler", time=START + timedelta(25.5), sensors=HEALTHY)["cycle"] == 10
        for client, then in zip((counted, timed), stored, strict=True):  # now in today's format
            check(
                client.history("Kühler", life=1),
                next(one for one in then["lives"] if one["engine_id"] == "Kühler"),
            )
            assert client.events("Kühler")[0]["failed"]
    assert "Mended" not in service.log()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_format_1_opens_whole_and_takes_more(rig, store):
    url, stored = restored(rig, 1, store)
    service = rig.service("--model", PUMPS, store=url)
    with Client(service.url) as client:
        found = contents(client)
        found["engines"] = [one for one in found["engines"] if one["readings"]]
        check(in_any_order(found), in_any_order(stored))

        closed = stored["lives"][0]["readings"][-1]
        retry = client.send("Kühler 001", closed["cycle"], sensors=closed["sensors"])
        assert retry["readings"] == 0
        assert client.send("Kühler 002", 5, sensors=HEALTHY)["readings"] == 5
        assert client.overhaul("Kühler 003", failed=True, cycle=3)["life"] == 1
        assert client.history("Kühler 003")["readings"][0]["age"] == 1
    assert "Mended" not in service.log()
