"""A whole fleet's visits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.planning.costs import TIE_BREAK, visit_costs
from rulstream.planning.slots import fit_to_slots, slots_needed
from rulstream.planning.terms import Terms

# More engines at once fall out of the CPU's cache.
ENGINES_AT_ONCE = 4096
PROBABLY = 0.5


@dataclass(frozen=True)
class Schedule:
    """The engines that want a visit within the horizon: those to expedite, then soonest first."""

    engines: Ints
    """Their rows in the model's outputs."""
    expedite: Flags
    """It needs a visit now, and will probably fail before any that it can get. It has no slot."""
    booked: Ints
    """The review that orders the visit, from 0; the horizon's where no slot is left."""
    wanted: Ints
    """The same, were there no limit on the slots."""
    risks: Doubles
    savings: Doubles
    """Against no visit within the horizon, in planned overhauls."""
    slots_needed: int
    late: int
    """How many get a later visit than they want, or none, for want of a slot."""
    out_of_sight: Ints


def schedule(
    manifest: Manifest,
    outputs: Floats,
    terms: Terms,
    slots: int | None,
    cycles_to_visits: Callable[[slice], Doubles | None] = lambda _: None,
) -> Schedule:
    """Among the visits at one review, the engine least likely to last until the next is first."""
    parts = []
    for first in range(0, len(outputs) or 1, ENGINES_AT_ONCE):
        rows = slice(first, first + ENGINES_AT_ONCE)
        some = visit_costs(manifest, outputs[rows], terms, cycles_to_visits(rows))
        last = some.costs.shape[1] - 1
        due = np.flatnonzero((some.wanted < last) | (some.risks[:, 0] > PROBABLY))
        unseen = first + np.flatnonzero(some.out_of_sight)
        parts.append(
            (first + due, some.wanted[due], some.risks[due].astype("f4"), some.costs[due], unseen)
        )
    engines, wanted, risks, costs, out_of_sight = map(np.concatenate, zip(*parts, strict=True))
    del parts
    reachable = risks[:, 0] <= PROBABLY
    wanted[~reachable] = 0
    needed = slots_needed(np.bincount(wanted[reachable], minlength=last))
    booked = wanted.copy()
    if slots is not None and np.bincount(wanted[reachable]).max(initial=0) > slots:
        booked[reachable] = _share_slots(
            costs[reachable], risks[reachable], wanted[reachable], slots, slots >= needed
        )
    late = int((booked > wanted).sum())

    places = np.arange(len(engines))
    risk = risks[places, booked]
    expedite = (wanted == 0) & (risk > PROBABLY)
    booked[expedite] = 0
    # What stopping it saves is the failure.
    savings = np.where(
        expedite, (terms.failure_cost - 1) * risks[:, last], costs[:, last] - costs[places, booked]
    )
    medians = outputs[engines, (manifest.quantiles.start + manifest.quantiles.stop) // 2]
    order = np.lexsort((medians, -risks[places, wanted + 1], wanted, booked, ~expedite))
    return Schedule(
        engines[order],
        expedite[order],
        booked[order],
        wanted[order],
        risk[order].astype(np.float64),
        savings[order],
        needed,
        late,
        out_of_sight,
    )


def _share_slots(costs: Doubles, risks: Floats, wanted: Ints, slots: int, enough: bool) -> Ints:
    """With enough slots no visit is late. Else none is so late that it is probably of no use."""
    last = costs.shape[1] - 1
    late = np.arange(last + 1) > wanted[:, None]
    if enough:
        return fit_to_slots(np.where(late, np.inf, costs), slots)
    useless = late & (risks > PROBABLY)
    useless[:, last] = False
    booked = fit_to_slots(np.where(useless, costs[:, [last]] + TIE_BREAK, costs), slots)
    return np.where(useless[np.arange(len(booked)), booked], last, booked)
