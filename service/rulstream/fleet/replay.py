"""Changed lives through the model, side by side, and the rolling of their windows."""

from dataclasses import dataclass, field

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.fleet.engines import Engines
from rulstream.fleet.history import Course, Life
from rulstream.fleet.waypoints import READINGS_BACK
from rulstream.lives.jumps import jumps
from rulstream.model.bundle import NOVELTY
from rulstream.model.verdict import doubt
from rulstream.stores.life_records import Past

# A timed window also holds the steps in which the machine stood still, up to this many windows.
WINDOWS_OF_STEPS = 8
# A resent life is known by the fingerprints of so many of its first readings, and by its window.
MOST_PAST_FINGERPRINTS = 2**15


@dataclass(slots=True)
class Replay:
    """One life's way through the model. It has come to reading `done` of its course."""

    engine_id: str
    life: Life
    course: Course
    state: Floats
    previous: int = 0
    done: int = 0
    resume: tuple[int, Floats] | None = None
    """A later reading to skip to, and the state before it."""
    outputs: list[Floats] = field(default_factory=list)

    @property
    def last_outputs(self) -> Floats:
        return self.outputs[-1][-1:]


def begin(engines: Engines, engine_id: str, life: Life, course: Course) -> Replay:
    """Another model's past can't be carried on, so then the life is first seen in mid-life."""
    past = life.past
    if past and past.model == engines.format.model_key:
        state, previous = np.frombuffer(past.state, np.float32), past.model_cycle
    else:
        state, previous = np.zeros(engines.model.state_size, np.float32), 0
    resume = engines.waypoints.resume(engine_id, life, course)
    return Replay(engine_id, life, course, state, previous, resume=resume)


async def replay(engines: Engines, replays: list[Replay]) -> None:
    """Give the rows their estimates. Each `state` ends before its open step, if it has one."""
    rolling = [_rows_to_roll(engines, one) for one in replays]
    cuts = [int(one.course.used.searchsorted(n)) for one, n in zip(replays, rolling, strict=True)]
    await _advance(engines, replays, cuts)
    pasts = [_past(engines, one, n) for one, n in zip(replays, rolling, strict=True)]
    for one in replays:
        one.outputs = []
        _skip_what_holds(one)
    firsts, ends = [one.done for one in replays], [len(one.course.used) for one in replays]
    await _advance(engines, replays, [end - READINGS_BACK for end in ends])
    waypoints = [(one.done, one.state) for one in replays]
    await _advance(engines, replays, [len(r.course.used) - r.course.ends_open for r in replays])
    await _advance(engines, replays, ends, carry_on=False)
    for n, one in enumerate(replays):
        _keep_estimates(engines, one, firsts[n])
        if rolling[n]:
            _roll(one, rolling[n], pasts[n])
        elif waypoints[n][0] > firsts[n] and not one.life.end:
            engines.waypoints.keep(one.engine_id, one.life, one.course, *waypoints[n])


def _rows_to_roll(engines: Engines, one: Replay) -> int:
    """A window rolls in strides, since each takes a second pass through the model."""
    rows, used, window = len(one.life.rows), one.course.used, engines.store.window
    if rows < engines.capacity:
        return 0
    oldest = int(used[-window]) if len(used) >= window else 0
    return max(oldest, rows - WINDOWS_OF_STEPS * window)


def _skip_what_holds(one: Replay) -> None:
    count, first = len(one.course.used), one.resume[0] if one.resume else 0
    has_jump = jumps(one.course.cycles, np.array([count]))[first:].any()
    if one.life.end and one.life.scored >= count:
        one.done = count
    elif one.resume and one.done <= first < count and not has_jump:
        one.done, one.state = one.resume
        one.previous = int(one.course.cycles[first - 1])


async def _advance(
    engines: Engines, replays: list[Replay], stops: list[int], carry_on: bool = True
) -> None:
    moving = [(one, stop) for one, stop in zip(replays, stops, strict=True) if stop > one.done]
    if not moving:
        return
    cycles = [one.course.cycles[one.done : stop] for one, stop in moving]
    values = np.concatenate(
        [r.life.rows.values[r.course.used[r.done : stop]] for r, stop in moving]
    )
    lengths: Ints = np.array([len(some) for some in cycles])
    outputs, states = await engines.scorer.advance(
        np.concatenate(cycles),
        values,
        engines.model.conditions.usable(values),
        lengths,
        np.array([one.previous for one, _ in moving]),
        np.stack([one.state for one, _ in moving]),
    )
    parts = np.split(outputs, lengths.cumsum()[:-1])
    for (one, stop), part, state in zip(moving, parts, states, strict=True):
        one.outputs.append(part)
        one.done, one.previous = stop, int(one.course.cycles[stop - 1])
        if carry_on:
            one.state = state


def _past(engines: Engines, one: Replay, count: int) -> Past | None:
    if not count:
        return None
    life, earlier = one.life, one.life.past or Past(0, 0)
    prints = (
        b"" if life.packs else earlier.fingerprints + life.rows[:count].fingerprints().tobytes()
    )
    return Past(
        earlier.readings + one.done,
        float(one.course.positions[count - 1]),
        int(one.course.offsets[count - 1]),
        one.previous,
        engines.format.model_key,
        one.state.tobytes(),
        prints[: 8 * MOST_PAST_FINGERPRINTS],
    )


def _keep_estimates(engines: Engines, one: Replay, first: int) -> None:
    used, manifest, estimates = one.course.used, engines.model.manifest, one.life.rows.estimates
    if one.outputs:
        outputs = np.concatenate(one.outputs)
        one.outputs = [outputs]
        estimates[used[first:]] = outputs[:, :NOVELTY]
        if one.course.set_aside:
            doubt(manifest, one.outputs[0], np.array([-1]))
    if len(used):
        estimates[used[-1] :] = estimates[used[-1]]


def _roll(one: Replay, count: int, past: Past | None) -> None:
    life, course = one.life, one.course
    life.rows, life.packs, life.past = life.rows[count:], life.packs[count:], past
    stays = course.used >= count
    course.used, course.cycles = course.used[stays] - count, course.cycles[stays]
    course.positions, course.offsets = course.positions[count:], course.offsets[count:]
