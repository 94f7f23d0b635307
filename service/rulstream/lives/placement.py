"""Which life a counted reading belongs to.

A reading that names its `life` goes there, and a dated one goes where its time lies. Otherwise only
its cycle can tell. But a counter may restart or run on, and a closed life's readings may be late:

1. A reading that equals a stored one is a retry.
2. Once a counter has run on past an overhaul, each life has its own span of cycles.
3. Otherwise it is the open life's, unless it fits a gap in the closed life that is far from both
   the open life's readings and cycle 1.
4. It fills that gap if it lies next to the closed life's readings. If it doesn't, it is refused
   when the counter is known to restart, and else fills the gap with a warning.

No closed life is overwritten unless the reading says that it belongs there.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeVar

from rulstream.arrays import Ints
from rulstream.errors import Conflict

# An overhaul may have overtaken so many readings. More past its cycle show a counter that ran on.
STRAGGLERS = 2
# A restarted counter soon passes the end of a life as short as this.
SHORT_LIFE = 30

Cycles = TypeVar("Cycles", int, Ints)


class CountedReading(NamedTuple):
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
class CountedLife:
    """What placement knows of a life. A time that is not known is NaN."""

    readings: dict[int, CountedReading] = field(default_factory=dict)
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

    def add(self, reading: CountedReading) -> None:
        cycle, time = reading.cycle, reading.time
        if cycle not in self.readings:
            self.first = min(self.first or cycle, cycle)
            self.top = max(self.top[0], min(self.top[1], cycle)), max(self.top[1], cycle)
        self.readings[cycle] = reading
        if not math.isnan(time):
            self.first_time = self.first_time if self.first_time < time else time
            self.last_time = self.last_time if self.last_time > time else time

    def holds(self, reading: CountedReading) -> bool:
        found = self.readings.get(reading.cycle)
        return found is not None and found.fingerprint == reading.fingerprint

    def borders_on(self, cycle: int) -> bool:
        near = range(cycle - STRAGGLERS - 1, cycle + STRAGGLERS + 2)
        return any(one in self.readings for one in near)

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

    def __init__(self, lives: list[CountedLife], number: int, replace: bool) -> None:
        self.lives, self._number, self._replace = lives, number, replace
        self.warning = ""
        """Names the first reading that was given to a closed life on a guess."""

    def place(self, reading: CountedReading, named: int) -> bool:
        """Says whether the reading is new. `named` is its life, or 0."""
        index = named - self._number if named else self._life_of(reading)
        while index >= len(self.lives):
            self.lives.append(CountedLife(far=self.lives[-1].far))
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
        whole = CountedLife(far=lives[0].far)
        for life in lives:
            for reading in life.readings.values():
                whole.add(reading)
        count = sum(len(life.readings) for life in lives)
        believed = count - (whole.latest != whole.top[1])
        is_one_run = count == len(whole.readings) and believed == whole.latest - whole.first + 1
        if not is_one_run or whole.latest <= max(ends) + STRAGGLERS:
            return None
        order = sorted(range(len(ends)), key=ends.__getitem__)
        self.lives = [CountedLife(end_cycle=end) for end in [*sorted(ends), 0]]
        for cycle, reading in whole.readings.items():
            self.lives[sum(end < cycle for end in ends)].add(reading)
        return order

    def _life_of(self, reading: CountedReading) -> int:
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

    def _restarts(self, index: int, reading: CountedReading) -> bool:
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
        index = self._closed_life_at(cycle, last)
        old, new = self.lives[index], self.lives[last]
        is_straggler = new.has_restarted and cycle == old.latest + 1 <= old.end_cycle + STRAGGLERS
        if cycle > old.end and not is_straggler:
            return last
        if old.origin and not new.has_restarted:
            return index
        has_run_on = bool(new.origin) and new.latest > self.lives[last - 1].end + STRAGGLERS
        restarted_to = new.latest if new.has_restarted else 0
        is_far = 2 * cycle > old.end and cycle > reach(restarted_to)
        either = f"cycle {cycle} may be of life {self._number + index} or {self._number + last}"
        if cycle in old.readings:
            if has_run_on or (self._replace and is_far):
                raise Conflict(f"{either}, and the first has other values for it: give `life`")
            return self._restarted(last)
        # An overhaul that is far ahead of the readings leaves a gap as wide as the life.
        is_unfinished = 2 * old.latest <= old.end and not new.has_restarted
        if not (has_run_on or is_far or is_unfinished):
            return self._restarted(last)
        leaps = cycle > old.end and len(new.readings) < restarted_to
        if leaps or not (has_run_on or old.borders_on(cycle)):
            if leaps or self._is_known_to_restart():
                raise Conflict(f"{either}: give `life` or `time` to say which")
            self.warning = self.warning or (
                f"{either}, and was stored in the first. If the counter has restarted, send such "
                "readings again with `life`, and withdraw them from the closed life."
            )
        return index

    def _closed_life_at(self, cycle: int, last: int) -> int:
        """The last closed life, or an earlier one if the counter has run on since its cycles."""
        index = last - 1
        while index and cycle <= self.lives[index - 1].end:
            if self.lives[last].has_restarted or self.lives[index].has_restarted:
                break
            index -= 1
        return index

    def _is_known_to_restart(self) -> bool:
        """Two lives with a cycle in common prove it. So does a restart in an earlier life."""
        return (self._number > 1 and self.lives[0].has_restarted) or any(
            later.first in life.readings or later.latest in life.readings
            for life, later in pairwise(self.lives)
        )

    def _restarted(self, index: int) -> int:
        """What a life had from past the overhaul, before its counter restarted, was stragglers."""
        life = self.lives[index]
        if life.origin:
            for straggler in life.readings.values():
                self.lives[index - 1].add(straggler)
            self.lives[index] = CountedLife({}, life.end_cycle, life.end_time, far=life.far)
        return index
