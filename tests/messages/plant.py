"""The names of a timed model of pumps, and what was read for it."""

from rulstream.model.bundle import Column
from rulstream.model.timing import Timing

NOON, NOON_SECONDS = "2026-06-01T12:00:00Z", 1_780_315_200


def pumps(manifest, sensors=("flow", "temp", "motor_temp")):
    """Good for its names alone."""
    return manifest.model_copy(
        update={
            "timing": Timing(step_seconds=60),
            "engine": Column(name="pump"),
            "settings": [Column(name="mode", levels=["eco", "full"])],
            "sensors": [Column(name=name) for name in sensors],
        }
    )


def values_of(message):
    assert not message.causes
    return {
        (row["engine_id"], row.get("time")): row.get("settings", {}) | row["sensors"]
        for row in message.rows
    }
