"""How lives ended where no flag or log says: at a limit, or worn out at their last rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream.model.limit import Limit
from rulstream.model.watch import Answer
from rulstream.tables.lives import Lives
from rulstream.tables.questions import Question
from rulstream_training.data.task import Task
from rulstream_training.limits.history import crossing_rows

FEWEST_CYCLES = 8  # in a life that teaches anything
PARTS = 10  # of a life
STANDARD_ERRORS = 4
WORN_SHARE, FEWEST_WORN = 0.75, 3  # of the lives
# A column that follows the age so closely is a meter of hours or energy, which rises in any life.
METER_CORRELATION = 0.9995


def without_faulty_sensors(lives: Lives) -> Lives:
    """A sensor that is reported broken crosses no limit."""
    if lives.answers is None:
        return lives
    values = np.where(lives.answers == Answer.IGNORE, np.float32(np.nan), lives.values)
    return replace(lives, values=values)


def cut_at_limits(lives: Lives, limits: Sequence[Limit], say: Callable[[str], None]) -> Lives:
    """A life has failed where it stays past a limit, and what follows is left out.

    Only a last stretch back inside the limits is kept, as a life of unknown age. A signal that
    hovers at its limit would otherwise make a failure of every return.
    """
    values, count = without_faulty_sensors(lives).values, len(lives.cycles)
    first_past = crossing_rows(limits, lives.columns, values, lives.lengths)
    if (first_past < 0).all():
        return lives
    from_the_end = crossing_rows(limits, lives.columns, values[::-1], lives.lengths[::-1])[::-1]
    ends, parts = lives.lengths.cumsum(), []
    for life, (start, end) in enumerate(zip(ends - lives.lengths, ends, strict=True)):
        parts.append((life, start, end if first_past[life] < 0 else first_past[life] + 1))
        back_inside = count - from_the_end[life]
        if 0 <= first_past[life] < back_inside <= end - FEWEST_CYCLES:
            parts.append((life, back_inside, end))
    owners, starts, stops = np.array(parts).T
    kept = np.concatenate([*map(np.arange, starts, stops)])
    opens = np.diff(owners, prepend=-1) > 0
    crossed = opens & (first_past[owners] >= 0)
    say(
        f"{crossed.sum():,} of {len(ends):,} lives stayed past a limit, and count as failed there. "
        f"{count - len(kept):,} rows that follow are left out."
    )
    return replace(
        lives,
        values=lives.values[kept],
        cycles=lives.cycles[kept],
        times=None if lives.times is None else lives.times[kept],
        answers=None if lives.answers is None else lives.answers[kept],
        lengths=stops - starts,
        failed=crossed | lives.failed[owners],
        stated=crossed | lives.stated[owners],
        engine_ids=[lives.engine_ids[life] for life in owners],
        engines=lives.engines[owners],
        age_known=opens if lives.age_known is None else opens & lives.age_known[owners],
    )


def look_worn(task: Task, lives: Flags) -> bool:
    """Whether one sensor shows the same wear towards the end of most of these lives."""
    some = task.history.only(lives)
    drift, cuts = task.screen.drift(some.values), some.starts[1:]
    worn = sum(map(_worn_out, np.split(drift, cuts), np.split(some.cycles, cuts)))
    count = len(some.lengths)
    return bool(np.max(worn) >= max(WORN_SHARE * count, min(count, FEWEST_WORN)))


def running_on(lives: Lives, unstated: Flags, say: Callable[[str], None]) -> Lives:
    """For `unstated` lives that show no wear. With no failure stated at all, it is a question."""
    count = int(unstated.sum())
    if not (lives.failed & ~unstated).any():
        subject = f"these {count:,} lives" if count > 1 else "this life"
        raise Question(
            f"did {subject} end in failure? Nothing says so, and the sensors show no wear towards "
            "the last rows. If only some failed, give the maintenance log with --events, or name "
            "a column that tells with --failed",
            "--healthy",
            "--all-failed",
        )
    say(
        f"Nothing says how {count:,} lives ended, and they show no wear, so they are taken to run "
        "on. If they failed at their last rows, add --all-failed."
    )
    return replace(lives, failed=lives.failed & ~unstated)


def _worn_out(drift: Floats, cycles: Ints) -> Ints:
    """[up and down, sensors]: 1 where a life's last tenth lies clearly beyond its first half."""
    if len(cycles) < PARTS / 2:
        return np.zeros((2, drift.shape[1]), np.int64)
    known = np.ma.masked_invalid(drift.astype(np.float64))
    opening, end = known[: len(cycles) // 2], known[-max(1, len(cycles) // PARTS) :]
    parts = np.array_split(opening, min(len(opening), PARTS // 2))
    levels = np.ma.stack([part.mean(axis=0) for part in parts])
    # Seasons and slow wandering show in the range of the levels, and noise in the standard error.
    beyond = np.ma.maximum(
        levels.ptp(axis=0), STANDARD_ERRORS * opening.std(axis=0) / np.sqrt(len(end))
    )
    rise = end.mean(axis=0) - opening.mean(axis=0)
    ages, centred = cycles - cycles.mean(), known - known.mean(axis=0)
    slope = (centred * ages[:, None]).mean(axis=0) / ages.std()
    is_meter = abs(slope) > METER_CORRELATION * known.std(axis=0)
    worn = np.ma.stack([rise > beyond, -rise > beyond]) & ~is_meter
    return np.asarray(worn.filled(False), np.int64)
