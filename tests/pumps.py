"""A made-up fleet of pumps, as the tables that its owner would keep, and bundles of it."""

import csv
import fcntl
import os

import numpy as np

from tests.commands import succeeds

HEALTHY = {"vibration": 2.0, "bearing temp": 60.0, "flow": 300.0, "pressure": 8.0, "current": 40.0}
NOISE = np.array([0.1, 0.8, 4, 0.1, 0.5])
WEAR = np.array([8, 6, -7, -5, 0]) * NOISE


def pump_rows(count=20, seed=0, length=80, first=1, wear=1):
    """Lives of half to one and a half times `length` days, each failing on its last."""
    rng, rows = np.random.default_rng(seed), []
    for pump in range(first, first + count):
        days = int(length * rng.uniform(0.5, 1.5))
        for day in range(1, days + 1):
            worn = np.exp(-3 * (days - day) / length)
            values = [*HEALTHY.values()] + wear * worn * WEAR + rng.normal(0, NOISE)
            sensors = dict(zip(HEALTHY, values.round(3).tolist(), strict=True))
            rows.append({"pump": f"{pump:03}", "day": day, **sensors})
    return rows


def days_left(rows):
    last = {row["pump"]: row["day"] for row in rows}
    return np.array([last[row["pump"]] - row["day"] for row in rows])


def save(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def sound_rows(count=6, seed=0, length=120):
    """Pumps that don't wear, whose records end on different days."""
    return pump_rows(count, seed, length, wear=0)


def dated(rows):
    """With a date in place of each `day`."""
    start = np.datetime64("2024-12-31")
    return [
        {"pump": row["pump"], "date": str(start + row["day"])}
        | {name: value for name, value in row.items() if name != "day"}
        for row in rows
    ]


BUNDLES = {
    "wear": (lambda: pump_rows(12, length=40), ["--cap", 25]),
    "timed wear": (lambda: dated(pump_rows(12, length=40)), ["--cap", 25, "--step", "1d"]),
    "watch": (sound_rows, ["--healthy"]),
    "timed watch": (lambda: dated(sound_rows()), ["--healthy", "--step", "1d"]),
    "limits": (sound_rows, ["--limit", "vibration>4.5", "--limit", "flow<250"]),
}


def trained(tmp_path_factory, kind="wear"):
    """The folder of one of `BUNDLES`, trained once a run. Copy it before you change it.

    Its training file is `pumps.csv` beside it.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"trained {kind}"
    folder.mkdir(exist_ok=True)
    rows, options = BUNDLES[kind]
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "pumps" / "manifest.json").exists():
            file = save(folder / "pumps.csv", rows())
            succeeds("train", file, "--out", folder / "pumps", *options)
    return folder / "pumps"
