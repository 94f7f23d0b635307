"""`python -m tests.formats.capture`: keep small stores of today's format.

Run it once for each new format. What it has written must never change.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from rulstream import Client
from rulstream.stores.records import FORMAT
from rulstream.stores.sqlite import FILE_NAME
from tests.faults.rig import Rig
from tests.fleet.fleets import DAY, PUMPS, bundle_with
from tests.pumps import HEALTHY, pump_rows

TIMED = "fleets/timed"
RUNNING = {"column": "flow", "comparison": ">", "value": 10}
START = datetime(2024, 3, 20, tzinfo=UTC)


def model_options(folder):
    """A counted fleet and a timed one, both of the first release's pump model."""
    timing = {"step_seconds": DAY, "timezone": "Europe/Berlin", "running": RUNNING}
    timing["witnesses"] = []  # the store of format 2 has stops in which only the flow falls
    counted = bundle_with(folder / "counted", PUMPS, window=8)
    timed = bundle_with(folder / "timed", PUMPS, window=8, timing=timing)
    return "--model", counted, "--model", f"timed={timed}"


def contents(client):
    """All that the API tells of the stored engines."""
    lives = [
        client.history(engine_id, life=life)
        for engine_id in client.engine_ids()
        for life in range(1, client.history(engine_id)["life"] + 1)
    ]
    events = [client.events(engine_id) for engine_id in client.engine_ids()]
    return {"engines": client.engines(), "lives": lives, "events": events}


def fill(counted, timed):
    """Something of everything that format 3 holds."""
    for row in pump_rows(1, seed=1, length=40)[:24]:
        day, sensors = row["day"], {name: row[name] for name in HEALTHY}
        counted.send("Kühler", day, time=START + timedelta(day), sensors=sensors)
        counted.send("mistyped", day * (100 if day == 5 else 1), sensors=sensors)
        counted.send("restarted", (day - 1) % 16 + 1, time=START + timedelta(day), sensors=sensors)
        for hour in (6, 18):
            sample = {name: value * (day % 7 > 0) for name, value in sensors.items()}
            timed.send("Kühler", time=START + timedelta(day, hours=hour), sensors=sample)
        if day == 18:
            counted.overhaul("Kühler", failed=True, cycle=15)
            timed.overhaul("Kühler", failed=True, time=START + timedelta(15, hours=12))
        if day == 20:
            for client in (counted, timed):
                client.add_event(
                    "Kühler", "sensor_fault", sensor="vibration", note="loose cable", by="days"
                )
                client.add_event("Kühler", "work_order", id="WO-1")
    timed.overhaul("in the shop", failed=False, time=START)


def main():
    kept = Path(__file__).with_name(str(FORMAT))
    (kept / TIMED).mkdir(parents=True)
    with TemporaryDirectory() as folder, Rig(folder) as rig:
        redis, options, found = rig.redis(), model_options(rig.folder), {}
        for store, url in (("sqlite", None), ("redis", redis.url)):
            address = rig.service(*options, store=url).url
            with Client(address) as counted, Client(f"{address}/{TIMED}") as timed:
                fill(counted, timed)
                found[store] = [contents(counted), contents(timed)]
        (kept / "contents.json.gz").write_bytes(gzip.compress(json.dumps(found).encode()))
        redis.call("SAVE")
        (kept / "dump.rdb").write_bytes((redis.folder / "dump.rdb").read_bytes())
        for fleet in (".", TIMED):
            with closing(sqlite3.connect(rig.folder / "data" / fleet / FILE_NAME)) as database:
                database.execute("VACUUM INTO ?", [str(kept / fleet / FILE_NAME)])


if __name__ == "__main__":
    main()
