"""The made-up plant with no failures yet: a bundle with a watch and a limit, and its lives."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from rulstream.arrays import Doubles, Floats
from rulstream.demo.plant import SENSORS, ZONE
from rulstream.model.bundle import MANIFEST_FILE, Column, Condition
from rulstream.model.limit import parse_limit
from rulstream.model.limit_bundle import manifest_of_limits
from rulstream.model.timing import RunningRule, Timing
from rulstream.model.watch_fitting import fit_watch

BUNDLE_ID = "demo-pumps"
LIMIT = parse_limit("vibration>4.5")
UNITS = {"flow": "m³/h", "vibration": "mm/s", "temp": "°C", "leak": "ml/h"}
HIGH_SHARE = 0.4
SHORTEST, LONGEST = 300, 400
SOUND_PUMPS = 8
DAILY_NOISE = 0.5  # a day's mean is of four samples


def write_bundle(folder: Path) -> None:
    conditions = [
        Condition(
            share=share,
            centre=[mode],
            low=[mode, *(one.level - 10 * one.noise for one in SENSORS.values())],
            high=[mode, *(4 * one.level for one in SENSORS.values())],
            healthy=[one.level + mode * one.at_high for one in SENSORS.values()],
            spread=[DAILY_NOISE * one.noise for one in SENSORS.values()],
        )
        for mode, share in enumerate([1 - HIGH_SHARE, HIGH_SHARE])
    ]
    running = RunningRule(column="flow", comparison=">", value=10)
    timing = Timing(step_seconds=86_400, timezone=ZONE.key, running=running)
    manifest = manifest_of_limits([LIMIT], BUNDLE_ID, timing=timing).model_copy(
        update={
            "engine": Column(name="pump"),
            "settings": [Column(name="mode", levels=["low", "high"])],
            "setting_scales": [1.0],
            "sensors": [Column(name=name, unit=UNITS[name]) for name in SENSORS],
            "conditions": conditions,
        }
    )
    rng = np.random.default_rng(0)
    values = np.vstack([_readings(rng, np.zeros(LONGEST)) for _ in range(SOUND_PUMPS)])
    cycles = np.tile(np.arange(1, LONGEST + 1), SOUND_PUMPS)
    lives = SimpleNamespace(cycles=cycles, values=values, lengths=np.full(SOUND_PUMPS, LONGEST))
    manifest.watch = fit_watch(manifest, lives)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(), "utf-8")


def pump_life(rng: np.random.Generator) -> Floats:
    """A reading a day, until the vibration reaches its limit."""
    vibration = SENSORS["vibration"]
    margin = LIMIT.value - vibration.level - vibration.at_high
    return _readings(rng, margin * np.linspace(0, 1, rng.integers(SHORTEST, LONGEST)) ** 3)


def _readings(rng: np.random.Generator, extra_vibration: Doubles) -> Floats:
    high = rng.random(len(extra_vibration)) < HIGH_SHARE
    sensors = {
        name: rng.normal(one.level + high * one.at_high, DAILY_NOISE * one.noise)
        for name, one in SENSORS.items()
    }
    sensors["vibration"] += extra_vibration
    return np.column_stack([high, *sensors.values()]).round(2).astype(np.float32)
