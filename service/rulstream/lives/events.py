"""What people record about an engine, and what that means for its readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Ints
from rulstream.model.bundle import Manifest

Kind = Literal["overhaul", "sensor_fault", "new_normal", "note", "acknowledged", "work_order"]
ABOUT_A_SENSOR = ("sensor_fault", "new_normal")
TAKING_IN_HAND = ("acknowledged", "work_order")


@dataclass(frozen=True, slots=True)
class Event:
    """Times are seconds since 1970. With neither `cycle` nor `time`, it is at the last reading."""

    kind: Kind
    id: str = ""
    """The fleet makes one up if it is empty."""
    cycle: int | None = None
    time: float | None = None
    life: int | None = None
    """The life that it falls in, from 1; for an overhaul, the life that it ends."""
    failed: bool | None = None
    sensor: str | None = None
    until: float | None = None
    note: str | None = None
    by: str | None = None
    recorded_at: float | None = None


def sensor_place(manifest: Manifest, name: str | None) -> int | None:
    """Among the model's sensors, by its name or an alias."""
    for place, sensor in enumerate(manifest.sensors):
        if name == sensor.name or name in sensor.aliases:
            return place
    return None


def answers_for(
    manifest: Manifest,
    events: Sequence[Event],
    life: int,
    cycles: Ints,
    times: Doubles,
    before: tuple[int, float] = (0, -np.inf),
) -> NDArray[np.int8] | None:
    """The model's `answers` at some readings of one life, in order; None if there are none.

    `cycles` are as they were sent, and `times` NaN where unknown. `before` is the cycle and time of
    the reading before these. A `sensor_fault` lasts, through overhauls, until a `new_normal`.
    """
    from rulstream.model.watch import Answer

    cycles = np.append(before[0], cycles)
    times = np.fmax.accumulate(np.append(np.fmax(before[1], -np.inf), times))
    changes = []
    for event in events:
        place = sensor_place(manifest, event.sensor)
        if event.kind in ABOUT_A_SENSOR and place is not None:
            first = _first_reached(event, life, cycles, times) - 1
            moment = event.life or 0, event.cycle or 0, event.time or 0
            changes.append((first, moment, place, event.kind))
    if not changes:
        return None
    answers = np.zeros((len(cycles) - 1, len(manifest.sensors)), np.int8)
    for first, _, place, kind in sorted(changes, key=lambda change: change[:2]):
        if kind == "sensor_fault":
            answers[max(first, 0) :, place] = Answer.IGNORE
        else:
            answers[max(first, 0) :, place] = 0
            if 0 <= first < len(answers):
                answers[first, place] = Answer.RELEARN
    return answers


def _first_reached(event: Event, life: int, cycles: Ints, times: Doubles) -> int:
    """The place of the first of a life's readings that is not before the event."""
    if event.life is not None and event.life != life:
        return 0 if event.life < life else len(cycles)
    if event.cycle is not None:
        return int(cycles.searchsorted(event.cycle))
    if event.time is not None:
        return int(times.searchsorted(event.time))
    return len(cycles) - 1
