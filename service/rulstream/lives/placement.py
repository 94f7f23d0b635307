"""Which life a counted reading belongs to.

A reading that names its `life` goes there, and a dated one goes where its time lies. Otherwise only
its cycle can tell. After an overhaul a counter may restart or run on, and the closed life's last
readings may still arrive. A closed life is never overwritten on a guess.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from rulstream.arrays import Ints
from rulstream.errors import Conflict

# An overhaul may have overtaken so many readings. More past its cycle show a counter that ran on.
STRAGGLERS = 2
# A restarted counter soon passes the end of a life as short as this.
SHORT_LIFE = 30

Cycles = TypeVar("Cycles", int, Ints)


class Reading(NamedTuple):
    cycle: int
    time: float
    fingerprint: int
    row: int
    """Its place among the caller's records."""


def origin_of(first_cycle: Cycles, end_before: Cycles) -> Cycles:
    """The cycle at which a life's age is 0: the end of the life before, if the counter ran on."""
    plausible = (end_before > SHORT_LIFE) | (first_cycle == end_before + 1)
    origin: Cycles = end_before * ((first_cycle > end_before) & plausible)
    return origin


def reach(latest: Cycles) -> Cycles:
    """A life leads up to the cycles of which it has come about half the way."""
    return 2 * latest + 2


@dataclass(slots=True)
class Counted:
    """What placement knows of a life. A time that is not known is NaN."""

    readings: dict[int, Reading] = field(default_factory=dict)
    """By cycle."""
    end_cycle: int = 0
    end_time: float = math.nan
    """As its overhaul gave them."""
    origin: int = 0
    fixed_until: float = 0
    far: float = math.inf
    """A last reading that lies further than this after the one before is set aside."""
    first: int = 0
    top: tuple[int, int] = (0, 0)
    """Its two highest cycles."""
    first_time: float = math.nan
    last_time: float = math.nan

    def add(self, reading: Reading) -> None:
        cycle, time = reading.cycle, reading.time
        if cycle not in self.readings:
            self.first = min(self.first or cycle, cycle)
            self.top = max(self.top[0], min(self.top[1], cycle)), max(self.top[1], cycle)
        self.readings[cycle] = reading
        if not math.isnan(time):
            self.first_time = self.first_time if self.first_time < time else time
            self.last_time = self.last_time if self.last_time > time else time

    def holds(self, reading: Reading) -> bool:
        found = self.readings.get(reading.cycle)
        return found is not None and found.fingerprint == reading.fingerprint

    @property
    def latest(self) -> int:
        before, last = self.top
        return before if before and last - before > self.far else last

    @property
    def end(self) -> int:
        return max(self.end_cycle, self.latest) or self.origin

    @property
    def has_restarted(self) -> bool:
        return bool(self.readings) and not self.origin


class Placer:
    """`lives` are an engine's last, from the life `number` on. A life that the readings show to
    have begun is appended."""

    def __init__(self, lives: list[Counted], number: int, replace: bool) -> None:
        self.lives, self._number, self._replace = lives, number, replace

    def place(self, reading: Reading, named: int) -> bool:
        """Says whether the reading is new. `named` is its life, or 0."""
        index = named - self._number if named else self._life_of(reading)
        while index >= len(self.lives):
            self.lives.append(Counted(far=self.lives[-1].far))
        life, cycle = self.lives[index], reading.cycle
        if life.holds(reading):
            return False
        if cycle <= life.fixed_until:
            raise Conflict(f"cycle {cycle} is older than the readings that are kept of its life")
        if cycle in life.readings and not self._replace:
            raise Conflict(
                f"cycle {cycle} is already stored with other values. If the engine was overhauled, "
                "report the overhaul first; to correct a reading, send it with ?replace=true."
            )
        life.add(reading)
        if index and life.first == cycle and not life.fixed_until:
            life.origin = origin_of(cycle, self.lives[index - 1].end)
        return True

    def regroup(self) -> list[int] | None:
        """If all of an engine's cycles turn out to run, without gap or repeat, from the first to
        past its overhauls, then its counter never restarted: they only came out of order.

        Returns the new order of the overhauls, if readings were moved.
        """
        lives, ends = self.lives, [life.end_cycle for life in self.lives[:-1]]
        if self._number > 1 or not all(ends) or not any(one.has_restarted for one in lives[1:]):
            return None
        whole = Counted(far=lives[0].far)
        for life in lives:
            for reading in life.readings.values():
                whole.add(reading)
        count = sum(len(life.readings) for life in lives)
        believed = count - (whole.latest != whole.top[1])
        is_one_run = count == len(whole.readings) and believed == whole.latest - whole.first + 1
        if not is_one_run or whole.latest <= max(ends) + STRAGGLERS:
            return None
        order = sorted(range(len(ends)), key=ends.__getitem__)
        self.lives = [Counted(end_cycle=end) for end in [*sorted(ends), 0]]
        for cycle, reading in whole.readings.items():
            self.lives[sum(end < cycle for end in ends)].add(reading)
        return order

    def _life_of(self, reading: Reading) -> int:
        earliest, latest = self._lives_at(reading.time)
        if earliest >= latest:
            return latest + self._restarts(latest, reading)
        old, new = self.lives[earliest], self.lives[latest]
        if latest == earliest + 1 and reading.time > old.last_time:
            goes_on = reading.cycle <= old.end or reading.cycle >= new.first > 0
            return earliest if reading.cycle > old.latest and goes_on else latest
        for index in range(latest, earliest - 1, -1):
            if self.lives[index].holds(reading):
                return index
        return max(earliest, self._life_by_cycle(reading.cycle, latest))

    def _lives_at(self, time: float) -> tuple[int, int]:
        """The first and last of the lives in which a time may lie."""
        earliest, latest = 0, len(self.lives) - 1
        for index, life in enumerate(self.lives if not math.isnan(time) else ()):
            if time >= life.first_time:
                earliest = index
            if time > life.end_time:
                earliest = index + 1
            elif time <= life.last_time or time <= life.end_time:
                return earliest, index
        return earliest, latest

    def _restarts(self, index: int, reading: Reading) -> bool:
        """A counter has restarted if the latest reading by date falls back below the two before
        it: to a cycle that has other values, or to under half."""
        life, cycle = self.lives[index], reading.cycle
        if self._replace and cycle in life.readings:
            return False
        lowest = life.readings.get(life.first)
        if lowest and reading.time < lowest.time and cycle > reach(life.first):
            raise Conflict(
                f"cycle {cycle} is dated before cycle {life.first}, so it is of an earlier life: "
                "report that life's overhaul with its time, or give `life`"
            )
        is_latest = index == len(self.lives) - 1 and reading.time > life.last_time
        falls_back = cycle <= life.top[0] and (cycle in life.readings or 2 * cycle <= life.top[0])
        return is_latest and falls_back and not life.holds(reading)

    def _life_by_cycle(self, cycle: int, last: int) -> int:
        new, index = self.lives[last], last - 1
        while index and not new.has_restarted and not self.lives[index].has_restarted:
            if cycle > self.lives[index - 1].end:
                break
            index -= 1
        old = self.lives[index]
        overtaken = cycle == old.latest + 1 <= old.end_cycle + STRAGGLERS
        if cycle > old.end and not (overtaken and new.has_restarted):
            return last
        if old.origin and not new.has_restarted:
            return index  # the counter has run on before
        has_run_on = bool(new.origin) and new.latest > self.lives[last - 1].end + STRAGGLERS
        latest = new.latest if new.has_restarted else 0
        is_near_the_end = 2 * cycle > old.end and cycle > reach(latest)
        if cycle in old.readings:
            if has_run_on or (self._replace and is_near_the_end):
                raise Conflict(
                    f"cycle {cycle} is stored with other values in life {self._number + index}, "
                    f"and may also be of life {self._number + last}: give `life` to say which"
                )
            return self._restarted(last)
        if cycle > old.end and is_near_the_end and len(new.readings) < latest:
            raise Conflict(
                f"cycle {cycle} may be the last of life {self._number + index}, or of life "
                f"{self._number + last}, which has gaps: give `life` or `time` to say which"
            )
        is_waiting = 2 * old.latest <= old.end and not new.has_restarted
        if has_run_on or is_near_the_end or is_waiting:
            return index
        return self._restarted(last)

    def _restarted(self, index: int) -> int:
        """What a life had from past the overhaul, before its counter restarted, was stragglers."""
        life = self.lives[index]
        if life.origin:
            for straggler in life.readings.values():
                self.lives[index - 1].add(straggler)
            self.lives[index] = Counted({}, life.end_cycle, life.end_time, far=life.far)
        return index
