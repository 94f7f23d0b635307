"""A plan's terms, in cycles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulstream.arrays import Ints
from rulstream.errors import InvalidInput

FAILURE_COST = 10.0
MOST_FAILURE_COST = 1_000_000
REVIEW_EVERY = 10
# Later visits are left to a later plan. This bounds the work for each engine.
MOST_REVIEWS = 100


def usual_review_every(cap: int) -> int:
    """10 cycles, or a sixth of a cap below 60."""
    return min(REVIEW_EVERY, max(1, cap // 6))


@dataclass(frozen=True)
class Terms:
    failure_cost: float
    """What a life that ends in a failure costs, where one that ends in an overhaul costs 1."""
    review_every: int
    lead: int
    """Cycles from the review that orders a visit to the visit."""
    cap: int

    @classmethod
    def of(
        cls,
        cap: int,
        failure_cost: float = FAILURE_COST,
        review_every: int | None = None,
        lead: int = 0,
    ) -> Self:
        if review_every is None:
            review_every = usual_review_every(cap)
        if not 1 <= failure_cost <= MOST_FAILURE_COST:
            raise InvalidInput(f"failure_cost: use 1 to {MOST_FAILURE_COST:,} planned overhauls")
        if review_every < 1 or lead < 0:
            raise InvalidInput("review_every must be 1 or more, and lead 0 or more")
        if lead + review_every >= cap:
            raise InvalidInput(
                f"lead and review_every must add up to less than the model's cap ({cap}): "
                "it can't see whether an engine will last until the visit after this one"
            )
        return cls(failure_cost, review_every, lead, cap)

    @property
    def reviews(self) -> Ints:
        """The cycles from now to each review whose visit the model can see.

        The last is the plan's horizon: an engine that can wait for it needs no visit yet.
        """
        return np.arange(0, self.cap - self.lead, self.review_every)[: MOST_REVIEWS + 1]
