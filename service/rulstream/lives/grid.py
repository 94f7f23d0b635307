"""The fixed grid of a timed bundle's steps, so that any slice of a history gives the same steps."""

import functools
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from rulstream.arrays import Doubles, Ints
from rulstream.model.timing import Timing

HOUR = 3600
FIRST_MONDAY = 4 * 24 * HOUR  # of 1970, so that weeks start on Mondays
# Clocks change only on a quarter of an hour.
QUARTER, QUARTERS_A_DAY = 900, 96
# A time that is written as a step's start must fall in that step, whatever a float makes of it.
ROUNDING_SECONDS = 1e-5
A_FIXED_DAY = 946_684_800 // QUARTER  # 1 January 2000


def step_numbers(timing: Timing, times: Doubles) -> Ints:
    """The step of each time, in seconds since 1970.

    Steps of several whole hours, such as shifts and days, follow the zone's clocks. Others keep
    their length when the clocks change.
    """
    step, zone = timing.step_seconds, timing.timezone
    offsets: float | Doubles = _offset(zone, A_FIXED_DAY)
    if zone != "UTC" and step > HOUR and step % HOUR == 0:
        days, quarters = np.divmod((times // QUARTER).astype(np.int64), QUARTERS_A_DAY)
        known = np.unique(days)
        table = np.array([_offsets_of_day(zone, day) for day in known.tolist()])
        offsets = table.reshape(-1, QUARTERS_A_DAY)[known.searchsorted(days), quarters]
    numbers: Ints = ((times + (offsets + ROUNDING_SECONDS - FIRST_MONDAY)) // step).astype(np.int64)
    return numbers


@functools.lru_cache(8192)
def _offsets_of_day(zone: str, day: int) -> Doubles:
    quarters = range(day * QUARTERS_A_DAY, (day + 1) * QUARTERS_A_DAY)
    if (first := _offset(zone, quarters[0])) == _offset(zone, quarters[-1]):
        return np.full(QUARTERS_A_DAY, first)
    return np.array([_offset(zone, quarter) for quarter in quarters])


@functools.lru_cache(4096)
def _offset(zone: str, quarter: int) -> float:
    if zone == "UTC":
        return 0.0
    offset = datetime.fromtimestamp(quarter * QUARTER, ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0.0
