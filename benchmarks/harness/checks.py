"""No figure counts unless every reading was stored and the answers are `rulstream predict`'s."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.rig import Server
from benchmarks.harness.traffic import ID_PREFIX, LIFE_LENGTH, LIVES, Fleet, Traffic

TOLERANCE = 0.0151  # the promised 0.01 cycle, and a reply's rounding
WINDOWS_READ = 5

Answer = Sequence[float]
"""Engine number, cycle, rul, lower, upper."""


def as_answer(prediction: dict[str, Any]) -> Answer:
    number = int(prediction["engine_id"].removeprefix(ID_PREFIX))
    return [number, *(float(prediction[name]) for name in ("cycle", "rul", "lower", "upper"))]


def check_answers(
    traffic: Traffic, fleet: Fleet, answers: Sequence[Answer], window: int | None = None
) -> None:
    if not answers:
        raise BenchmarkFailed("there was no answer to check")
    table = np.array(answers)
    numbers, cycles = table[:, :2].astype(np.int64).T
    expected = traffic.expected(fleet, numbers, cycles, window)
    if len(wrong := np.flatnonzero(~(abs(table[:, 2:] - expected) <= TOLERANCE).all(axis=1))):
        n = wrong[0]
        raise BenchmarkFailed(
            f"{len(wrong)} of {len(table)} answers are wrong: engine {numbers[n]} at cycle "
            f"{cycles[n]} got {table[n, 2:]}, not {expected[n]}"
        )


def check_replies(
    traffic: Traffic, fleet: Fleet, replies: list[dict[str, Any]], window: int | None
) -> None:
    """Replies of any server: a prediction, a bulk reply, or a tensor."""
    answers = []
    for reply in replies:
        if "outputs" in reply:
            answers.append(reply["outputs"][0]["data"])
        else:
            predictions = reply.get("predictions", [reply])
            answers += [as_answer(one) for one in predictions if _has_no_gap(fleet, one)]
    check_answers(traffic, fleet, answers, window)


def _has_no_gap(fleet: Fleet, prediction: dict[str, Any]) -> bool:
    """A reading may overtake the one before it, and is then rightly scored without it."""
    if "readings" not in prediction:
        return True
    number, cycle = as_answer(prediction)[:2]
    return bool(cycle == number % LIVES * fleet.stagger + prediction["readings"])


def check_counts(fleet: Fleet, counts: ArrayLike, window: int | None = None) -> None:
    """How many readings each engine holds, in the order of their numbers."""
    held, sent = np.asarray(counts), np.minimum(fleet.counts, window or fleet.sent)
    if not np.array_equal(held, sent):
        raise BenchmarkFailed(
            f"{fleet.engines:,} engines should hold {sent.sum():,} readings, but {len(held):,} "
            f"hold {held.sum():,}"
        )


def check_last_answers(traffic: Traffic, fleet: Fleet, answers: Sequence[Answer]) -> None:
    reached = np.c_[fleet.numbers, fleet.cycles(fleet.numbers, fleet.counts)]
    if not np.array_equal([answer[:2] for answer in answers], reached):
        raise BenchmarkFailed("an engine's answer is not for its last cycle")
    check_answers(traffic, fleet, answers)


def check_window(traffic: Traffic, number: int, cycles: ArrayLike, values: ArrayLike) -> None:
    sent = traffic.values[number % LIVES, (np.asarray(cycles, np.int64) - 1) % LIFE_LENGTH]
    if not np.array_equal(np.asarray(values, np.float32), sent):
        raise BenchmarkFailed(f"engine {number} holds other values than it was sent")


def check_service(traffic: Traffic, server: Server, *fleets: Fleet) -> None:
    """Every engine's count and answer, and a few engines' stored values."""
    listed = {as_answer(one)[0]: one for one in _listed(server)}
    for fleet in fleets:
        found = [listed[number] for number in fleet.numbers.tolist() if number in listed]
        _check_fleet(traffic, server, fleet, found)


def _check_fleet(
    traffic: Traffic, server: Server, fleet: Fleet, found: list[dict[str, Any]]
) -> None:
    check_counts(fleet, [one["readings"] for one in found])
    check_last_answers(traffic, fleet, list(map(as_answer, found)))
    for one in found[:: max(1, len(found) // WINDOWS_READ)]:
        rows = server.get(f"/v1/engines/{one['engine_id']}/history")["readings"]
        if len(rows) != min(one["readings"], traffic.model.manifest.window):
            raise BenchmarkFailed(f"{one['engine_id']} has only {len(rows)} readings in its window")
        values = [row["settings"] + row["sensors"] for row in rows]
        check_window(traffic, int(as_answer(one)[0]), [row["cycle"] for row in rows], values)


def _listed(server: Server) -> Iterator[dict[str, Any]]:
    page = server.get("/v1/engines", limit=1000)
    yield from page["engines"]
    while page["next"]:
        page = server.get("/v1/engines", limit=1000, cursor=page["next"])
        yield from page["engines"]
