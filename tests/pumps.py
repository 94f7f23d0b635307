"""A made-up fleet of pumps, as the tables that its owner would keep."""

import csv

import numpy as np

HEALTHY = {"vibration": 2.0, "bearing temp": 60.0, "flow": 300.0, "pressure": 8.0, "current": 40.0}
NOISE = np.array([0.1, 0.8, 4, 0.1, 0.5])
WEAR = np.array([8, 6, -7, -5, 0]) * NOISE


def pump_rows(count=20, seed=0, length=80, first=1):
    """Lives of half to one and a half times `length` days, each failing on its last."""
    rng, rows = np.random.default_rng(seed), []
    for pump in range(first, first + count):
        days = int(length * rng.uniform(0.5, 1.5))
        for day in range(1, days + 1):
            worn = np.exp(-3 * (days - day) / length)
            values = [*HEALTHY.values()] + worn * WEAR + rng.normal(0, NOISE)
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
