"""A cycle or time that lies far from all others: a glitched counter, or a clock that was reset."""

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.lives.jumps import BEYOND_BELIEF_CAPS
from rulstream.model.bundle import Manifest
from rulstream.tables.grouping import by_time, changes
from rulstream.tables.parsing.dates import DAY
from rulstream.tables.rows.records import Records

LEAP, GULF = 20, 100  # gaps, in the file's usual steps
SPANS_IN_A_GULF, FEW, SAMPLE_GAPS = 5, 3, 10_000


def find_strays(records: Records, model: Manifest | None, step: float = 0) -> dict[int, str]:
    """Why each stray row is one, by position. `step` counts where it exceeds the usual gap."""
    lives, times = records.lives(), records.times
    order = by_time(lives, times)
    gaps = changes(lives[order], times[order])
    if not (gaps > 0).any():
        return {}
    step = max(
        step, np.quantile(gaps[gaps > 0][:: 1 + len(gaps) // SAMPLE_GAPS], 0.5, method="lower")
    )
    # After a shorter gap, a model believes a last row: an outage may have come before it.
    gulf = step * max(GULF, BEYOND_BELIEF_CAPS * model.cap if model else 0)
    starts, strays = np.append(np.flatnonzero(np.isnan(gaps)), len(gaps)), []
    for life in np.unique(starts.searchsorted(np.flatnonzero(gaps > LEAP * step), "right")):
        rows = order[starts[life - 1] : starts[life]]
        strays += rows[_outliers(times[rows], rows, step, gulf, records.clock.dated)].tolist()
    return {
        n: f"{records.time(n)} is far from the other rows of {records.engine(n)}"
        for n in sorted(strays)
    }


def _outliers(times: Doubles, rows: Ints, step: float, gulf: float, dated: bool) -> Flags:
    """Of one life's sorted times, those that a leap parts from most, and that are out of place.

    They stand among the others in the file, or lie farther off than the life is long.
    """
    count, strays = len(times), np.zeros(len(times), bool)
    span = 2 * (times[(3 * count - 3) // 4] - times[count // 4])
    for cut in np.flatnonzero(np.diff(times) > LEAP * step) + 1:
        is_late, gap = 2 * cut >= count, times[cut] - times[cut - 1]
        outer, inner = (slice(cut, None), slice(cut))[:: 1 if is_late else -1]
        if len(rows[outer]) <= FEW < len(rows[inner]):
            own, others = rows[outer], rows[inner]
            strays[outer] |= others.min() < own.max() and own.min() < others.max()
        if gap > max(gulf, SPANS_IN_A_GULF * span) and len(rows[inner]) >= FEW:
            is_few = len(np.unique(times[outer] // step)) <= FEW
            # A clock may run on from the date to which it was reset.
            strays[outer] |= is_few if is_late else dated and (is_few or gap > 365 * DAY)
    return strays
