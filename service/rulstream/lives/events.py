"""What people record about an engine, and what that means for its readings."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Doubles, Ints
from rulstream.model.bundle import Column
from rulstream.model.watch import Answer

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

    def named(self) -> "Event":
        """With an id made of what it says, so that a table that is sent twice is a retry."""
        said = repr((self.kind, self.sensor, self.cycle, self.time)).encode()
        return replace(self, id=self.id or hashlib.sha256(said).hexdigest()[:16])

    @property
    def is_unreported(self) -> bool:
        """An overhaul that only the readings have shown, so that nobody knows if it failed."""
        return self.kind == "overhaul" and self.failed is None


def sensor_place(sensors: Sequence[Column], name: str | None) -> int | None:
    """By its name or an alias."""
    for place, sensor in enumerate(sensors):
        if name == sensor.name or name in sensor.aliases:
            return place
    return None


def answers_for(
    sensors: Sequence[Column],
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
    cycles = np.append(before[0], cycles)
    times = np.fmax.accumulate(np.append(np.fmax(before[1], -np.inf), times))
    changes = [
        (_first_reached(event, life, cycles, times) - 1, place, event.kind)
        for event in _about_sensors(events)
        if (place := sensor_place(sensors, event.sensor)) is not None
    ]
    if not changes:
        return None
    answers = np.zeros((len(cycles) - 1, len(sensors)), np.int8)
    for first, place, kind in sorted(changes, key=lambda change: change[0]):
        answers[max(first, 0) :, place] = Answer.IGNORE if kind == "sensor_fault" else 0
        if kind == "new_normal" and 0 <= first < len(answers):
            answers[first, place] = Answer.RELEARN
    return answers


def in_force(events: Sequence[Event], life: int, cycle: int, time: float) -> list[Event]:
    """Of an engine's events, in the order of their recording, those that matter from a reading on.

    They are the faults that still last, the sensors' events yet to come, and the latest
    acknowledgement and work order since the last overhaul.
    """
    here = np.array([cycle]), np.fmax([time], -np.inf)
    passed, coming, taken = dict[str | None, Event](), [], dict[str, Event]()
    for event in _about_sensors(events):
        if _first_reached(event, life, *here) == 0:
            passed[event.sensor] = event
        else:
            coming.append(event)
    for event in events:
        if event.kind == "overhaul":
            taken.clear()
        elif event.kind in TAKING_IN_HAND:
            taken.pop(event.kind, None)
            taken[event.kind] = event
    faults = [event for event in passed.values() if event.kind == "sensor_fault"]
    return [*faults, *coming, *taken.values()]


def taken_in_hand(events: Sequence[Event], now: float) -> Event | None:
    """The latest acknowledgement or work order that has not run out."""
    for event in reversed(events):
        if event.kind in TAKING_IN_HAND and (event.until is None or now < event.until):
            return event
    return None


def _about_sensors(events: Sequence[Event]) -> list[Event]:
    """Oldest first. Where cycles and times are mixed, the order of recording stands."""
    found = [event for event in events if event.kind in ABOUT_A_SENSOR]
    if all(event.cycle is not None for event in found):
        return sorted(found, key=lambda event: (event.life or 0, event.cycle))
    if all(event.time is not None for event in found):
        return sorted(found, key=lambda event: event.time or 0)
    return found


def _first_reached(event: Event, life: int, cycles: Ints, times: Doubles) -> int:
    """The place of the first of a life's readings that is not before the event."""
    if event.life is not None and event.life != life:
        return 0 if event.life < life else len(cycles)
    if event.cycle is not None:
        return int(cycles.searchsorted(event.cycle))
    if event.time is not None:
        return int(times.searchsorted(event.time))
    return len(cycles) - 1
