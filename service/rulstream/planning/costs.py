"""What it costs to order an engine's visit at each coming review.

Over many lives, the cost per running cycle is the mean cost of a life divided by its mean length.
A rule lowers that ratio when it lowers `cost - ratio * cycles run` for each life. So every cycle
that an engine runs earns the ratio, and the plan weighs that against the chance of a failure.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.model.outputs import RUL, UPPER
from rulstream.model.risk import failure_probability
from rulstream.planning.terms import Terms

# Among visits that cost the same, the soonest is taken. In planned overhauls for each review.
TIE_BREAK = 1e-9
# Stands for the length of a life where the bundle has seen none end.
LIFE_IN_CAPS = 2


@dataclass(frozen=True)
class VisitCosts:
    """Each array is [engines, reviews]. The last review stands for no visit within the horizon."""

    risks: Doubles
    """The chance of a failure before the visit."""
    costs: Doubles
    """That risk's cost, less what the cycles until the visit earn, in planned overhauls."""
    wanted: Ints
    """[engines]: the cheapest review."""
    out_of_sight: Flags
    """[engines]: it will probably outlast the cap, but reach the cap before the second visit."""


def visit_costs(
    manifest: Manifest, outputs: Floats, terms: Terms, visits: Doubles | None = None
) -> VisitCosts:
    """`visits` are each engine's cycles until each visit, if not those of `terms`."""
    if visits is None:
        visits = (terms.reviews + terms.lead)[None].astype(np.float64)
    seen = visits.clip(max=manifest.cap - 1)
    # A wide distribution reaches below zero, but these engines are known to be running.
    running = np.maximum(_lasting(manifest, outputs, np.zeros(1)), 1e-6)
    lasting = np.column_stack([_lasting(manifest, outputs, cycles) for cycles in seen.T])
    lasting = np.where(seen > 0, (lasting / running[:, None]).clip(0, 1), 1)
    # An engine that fails between two visits is taken to run half of the way.
    cycles_run = np.zeros_like(lasting)
    cycles_run[:, 1:] = (np.diff(seen) * (lasting[:, 1:] + lasting[:, :-1]) / 2).cumsum(axis=1)
    # A visit that is put off may be put off again as more is learned. One ordered now can't be,
    # so it also gives up the running until the review after next.
    cycles_run[:, 0] = cycles_run[:, 1] - cycles_run[:, min(2, visits.shape[1] - 1)]
    costs = (terms.failure_cost - 1) * (1 - lasting) - _cycle_worth(manifest, terms) * cycles_run
    costs += TIE_BREAK * np.arange(visits.shape[1])
    wanted = costs.argmin(axis=1)
    # For an engine that will probably outlast the cap, a later visit would only mark how far the
    # model can see. The next review decides again.
    outlasts_cap = failure_probability(manifest, outputs, manifest.cap) < 0.5
    out_of_sight = outlasts_cap & (visits[:, 1] >= manifest.cap)
    wanted[(outlasts_cap & (wanted > 0)) | out_of_sight] = visits.shape[1] - 1
    # With no failures to go by, a wide interval alone books nothing: every life starts with one.
    if manifest.wear is None:
        far_off = outputs[:, RUL] > np.maximum(manifest.warning_at, 2 * visits[:, 1])
        wanted[far_off & (outputs[:, UPPER] >= manifest.cap)] = visits.shape[1] - 1
    return VisitCosts(1 - lasting, costs, wanted, out_of_sight)


def _lasting(manifest: Manifest, outputs: Floats, cycles: Doubles) -> Doubles:
    """The chance that each engine outlasts its own number of cycles."""
    shifted = outputs[:, : manifest.quantiles.stop] - (cycles[:, None] - 1).astype(np.float32)
    return 1 - failure_probability(manifest, shifted, 1)


def _cycle_worth(manifest: Manifest, terms: Terms) -> float:
    if manifest.wear is None:
        return 1 / (LIFE_IN_CAPS * manifest.cap)
    return best_fixed_age(manifest.wear.life_lengths, terms)[1]


def best_fixed_age(life_lengths: ArrayLike, terms: Terms) -> tuple[int, float]:
    """The age at which to overhaul every engine, `lead` after a review, and its cost per cycle.

    An age beyond the longest life means that every engine runs until it fails.
    """
    lengths = np.sort(np.asarray(life_lengths, np.float64)).clip(min=1)
    last_reviews = (np.ceil((lengths - terms.lead) / terms.review_every) - 1).clip(min=1)
    ages = np.append(last_reviews, last_reviews[-1] + 1) * terms.review_every + terms.lead
    failed = np.searchsorted(lengths, ages, side="right")
    cycles_run = np.append(0, lengths.cumsum())[failed] + ages * (len(lengths) - failed)
    rates = (len(lengths) + (terms.failure_cost - 1) * failed) / cycles_run
    return int(ages[rates.argmin()]), float(rates.min())
