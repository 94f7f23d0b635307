"""Stored rows of the wrong size, whether damaged or other equipment's, are never thrown away."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import redis

from rulstream.errors import Conflict
from rulstream.fleet.listing import Filters, Listing
from rulstream.fleet.rescoring import Rescorer
from rulstream.model.runtime import Model
from rulstream.readings import Readings
from rulstream.stores import open_store
from rulstream.stores.contract import SCHEMA_NOTE, Commit
from rulstream.stores.sqlite import FILE_NAME
from tests.fleet.fleets import PUMPS, fleet_of
from tests.lives import life

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["sqlite", "redis"])
async def store(request, tmp_path, rig):
    url = rig.redis().url if request.param == "redis" else None

    def set_aside_rows():
        if url:
            with redis.Redis.from_url(url) as client:
                return [
                    row for key in client.keys("*:unreadable:*") for row in client.smembers(key)
                ]
        with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
            return [row for (row,) in database.execute("SELECT row FROM unreadable")]

    opened = await open_store(url, tmp_path)
    opened.set_aside_rows = set_aside_rows
    yield opened
    await opened.close()


def readings(model, engine_id, cycles):
    cycles = np.array(cycles)
    return Readings([engine_id] * len(cycles), cycles, life(model.manifest, 1, 20)[cycles - 1])


@pytest.mark.parametrize("then", ["resend", "overhaul"])
async def test_a_damaged_row_is_set_aside_until_its_engine_is_deleted(store, model, then):
    fleet = await fleet_of(model, store)
    for cycle in range(1, 11):
        await fleet.ingest(readings(model, "a", [cycle]))
    ((head, rows, _),) = await store.load_engines(["a"], None)
    rows[3] = rows[3][:-1]
    assert await fleet.store.commit([Commit("a", head[:8], 10, head, rows, 10, 0)]) == [True]

    if then == "resend":
        assert (await fleet.ingest(readings(model, "a", range(1, 11)))).accepted == 1
    else:
        await fleet.overhaul("a", failed=True)
    window = (await fleet.life("a", 1)).rows
    assert window.cycles.tolist() == [n for n in range(1, 11) if then == "resend" or n != 4]
    assert store.set_aside_rows() == [rows[3]]
    await fleet.store.delete("a")
    assert store.set_aside_rows() == []


async def test_other_equipment_s_rows_under_a_wrong_schema_are_left_as_they_are(store, model):
    """The first release could leave a store so: marked by one service, and filled by another."""
    turbofans, pump_model = await fleet_of(model, store), Model.load(PUMPS)
    row = bytes(16 + 4 * len(model.manifest.column_names))
    assert await turbofans.store.commit([Commit("a", b"", 0, bytes(8), [row], 1, 0)]) == [True]
    before = await store.load_engines(["a"], None)
    schema = json.dumps({"format": 1, "columns": pump_model.manifest.column_names}).encode()
    await store.swap_note(SCHEMA_NOTE, await store.read_note(SCHEMA_NOTE), schema)

    pumps = await fleet_of(pump_model, store)
    await Rescorer(pumps.engines).sweep_when_due()
    outcome = await pumps.ingest(Readings.join([readings(pump_model, one, [1]) for one in "ab"]))
    assert (outcome.accepted, list(outcome.predictions)) == (1, ["b"])
    for refusal in (outcome.rejected[0], *await pumps.predictions(["a"])):
        assert isinstance(refusal, Conflict) and "left as they are" in str(refusal)
    for attempt in (pumps.overhaul("a", failed=True), pumps.life("a", None)):
        with pytest.raises(Conflict, match="left as they are"):
            await attempt
    assert [one["engine_id"] for one in (await Listing(pumps, Filters()).page(10))["engines"]] == [
        "b"
    ]
    assert await store.load_engines(["a"], None) == before
