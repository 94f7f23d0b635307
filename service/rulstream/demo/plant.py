"""`python -m rulstream.demo.plant`: a made-up plant's historian and logs, in the current folder.

They end today. They show how a plant's files are read, and are no benchmark of a model.
"""

import gzip
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from rulstream.arrays import Doubles

PUMPS, DAYS, SAMPLES_A_DAY = 12, 420, 4
ZONE = ZoneInfo("Europe/Berlin")
LIVES = {"bearing": (45, 90), "seal": (70, 130)}  # in running days
PLANNED_SHARE, LOST_SHARE = 0.2, 0.02


class Sensor(NamedTuple):
    level: float
    """That of a sound pump in its low mode. The next three are added to it."""
    at_high: float
    at_worn_bearing: float
    at_worn_seal: float
    noise: float
    standing: float


SENSORS = {
    "flow": Sensor(250, 80, 0, -25, noise=4, standing=0),
    "vibration": Sensor(2, 0.6, 2, 0, noise=0.12, standing=0),
    "temp": Sensor(60, 6, 12, 0, noise=0.9, standing=20),
    "leak": Sensor(5, 0, 0, 20, noise=1, standing=0),
}


def write_plant(folder: Path, seed: int = 0, now: datetime | None = None) -> None:
    """The plant's history until `now`. Of the same 60 weeks each time, this is the last."""
    now = (now or datetime.now(UTC)).astimezone(UTC)
    start = now.replace(hour=2, minute=0, second=0, microsecond=0)
    start -= timedelta(days=now.weekday() + DAYS - 7)
    rng = np.random.default_rng(seed)
    hours = np.arange(DAYS * SAMPLES_A_DAY) * 24 // SAMPLES_A_DAY
    times = [(start + timedelta(hours=int(hour))).astimezone(ZONE) for hour in hours]
    runs = np.array([time.weekday() < 5 for time in times])
    samples, log = [], []
    for pump in (f"P-{n + 1:02}" for n in range(PUMPS)):
        wear = {}
        for part, (shortest, longest) in LIVES.items():
            wear[part], repairs = _wear(rng, int(runs.sum()), shortest, longest)
            days = [(times[np.flatnonzero(runs)[sample]].date(), kind) for sample, kind in repairs]
            log += [(day, f"{pump},{day},{kind}", part) for day, kind in days]
        for tag, cells in _tags(rng, runs, wear["bearing"], wear["seal"]):
            for n in np.flatnonzero(rng.random(len(times)) > LOST_SHARE):
                time = times[n] + timedelta(seconds=int(rng.integers(90)))
                samples.append((time.timestamp(), f"{time},{pump}.{tag},{cells[n]}\n"))
    lines = [line for moment, line in sorted(samples) if moment <= now.timestamp()]
    (folder / "historian.csv.gz").write_bytes(
        gzip.compress("".join(["timestamp,tag,value\n", *lines]).encode(), 1)
    )
    bearings = [f"{entry}\n" for _, entry, part in sorted(log) if part == "bearing"]
    (folder / "log.csv").write_text("".join(["asset,date,type\n", *bearings]))
    parts = [f"{entry},{part}\n" for _, entry, part in sorted(log)]
    (folder / "parts.csv").write_text("".join(["asset,date,type,component\n", *parts]))


def _wear(
    rng: np.random.Generator, count: int, shortest: int, longest: int
) -> tuple[Doubles, list[tuple[int, str]]]:
    """A part's wear at each running sample, which is 1 at a failure, and its repairs."""
    wear: list[float] = []
    repairs = []
    while len(wear) < count:
        length = int(rng.integers(shortest, longest)) * SAMPLES_A_DAY
        planned = rng.random() < PLANNED_SHARE
        wear += [(n / length) ** 3 for n in range(int(length * (0.7 if planned else 1)))]
        repairs.append((len(wear) - 1, "preventive" if planned else "failure"))
    # The last week has no repair, so that every pump ends with a prediction.
    last = count - 6 * SAMPLES_A_DAY
    done = [repair for repair in repairs if repair[0] < last]
    if len(done) + 1 < len(repairs) or repairs[-1][0] < count:
        wear[last:] = [wear[last - 1]] * (count - last)
    return np.array(wear[:count]), done


def _tags(
    rng: np.random.Generator, runs: np.ndarray, bearing: Doubles, seal: Doubles
) -> Iterator[tuple[str, list[str]]]:
    """Each tag's cells. A pump keeps one of two modes for a day."""
    high = np.repeat(rng.random(DAYS) < 0.4, SAMPLES_A_DAY)
    load = high[runs]
    yield "mode", np.where(runs, np.where(high, "high", "low"), "off").tolist()
    for tag, one in SENSORS.items():
        wear = one.at_worn_bearing * bearing + one.at_worn_seal * seal
        values = np.full(len(runs), one.standing, float)
        values[runs] = rng.normal(one.level + one.at_high * load + wear, one.noise)
        yield tag, [f"{value:.2f}" for value in values]


if __name__ == "__main__":
    write_plant(Path())
    print("Wrote historian.csv.gz, log.csv and parts.csv.")
