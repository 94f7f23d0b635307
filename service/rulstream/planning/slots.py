"""Visits fitted into a shop that takes only so many at each review."""

import numpy as np

from rulstream.arrays import Doubles, Ints

NEGLIGIBLE = 1e-10  # planned overhauls
# Work is counted in the costs that are looked at, so that a fleet's plan is the same every time.
MOST_WORK, WORK_OF_A_STEP = 300_000_000, 30_000


def slots_needed(visits: Ints) -> int:
    """The fewest slots with which none of so many visits at each review is late."""
    return int(np.ceil(visits.cumsum() / np.arange(1, len(visits) + 1)).max(initial=0))


def fit_to_slots(costs: Doubles, slots: int) -> Ints:
    """The cheapest review for each row of `VisitCosts.costs`. The last review takes any number.

    An infinite cost bars a review. It is for late visits, where the slots allow for none.

    This is a transportation problem. The engines first queue by urgency. Then they move round any
    ring of reviews where that saves something, and once no such ring is left the plan is the
    cheapest. The rings that save most go first, as a very large fleet may run out of `MOST_WORK`.
    """
    if not slots:
        return np.full(len(costs), costs.shape[1] - 1)
    shop = _Shop(costs, slots)
    least_saving = float(np.ptp(costs[np.isfinite(costs)]))
    while least_saving > NEGLIGIBLE and shop.work < MOST_WORK:
        if ring := _negative_cycle(shop.cheapest_moves + least_saving):
            shop.move_round(ring)
        else:
            least_saving /= 4
    return shop.reviews


class _Shop:
    """An empty slot counts as an engine that costs nothing to move."""

    def __init__(self, costs: Doubles, slots: int) -> None:
        self._costs, self._slots, self._last = costs, slots, costs.shape[1] - 1
        self.reviews = _queued(costs, slots)
        self.work = 0
        # [from, to]: the least that it costs to move one engine between two reviews.
        self.cheapest_moves = np.array([self._cheapest_moves(n) for n in range(self._last + 1)])

    def _engines_and_room(self, review: int) -> tuple[Ints, int]:
        engines = np.flatnonzero(self.reviews == review)
        room = len(self.reviews) if review == self._last else self._slots - len(engines)
        return engines, min(room, len(self.reviews))

    def _cheapest_moves(self, review: int) -> Doubles:
        engines, room = self._engines_and_room(review)
        costs = self._costs[engines]
        self.work += costs.size + len(self.reviews) + WORK_OF_A_STEP
        moves: Doubles = (costs - costs[:, [review]]).min(axis=0, initial=0 if room else np.inf)
        return moves

    def move_round(self, ring: list[int]) -> None:
        """Move the same number from each review to the next: as many as still save something."""
        steps = []
        for here, there in zip(ring, ring[1:] + ring[:1], strict=True):
            engines, room = self._engines_and_room(here)
            extra = np.pad(self._costs[engines, there] - self._costs[engines, here], (0, room))
            order = np.argsort(extra, kind="stable")
            steps.append((engines, order, extra[order], there))
        most = min(len(order) for _, order, _, _ in steps)
        count = np.count_nonzero(sum(extra[:most] for _, _, extra, _ in steps) < 0)
        for engines, order, _, there in steps:
            moving = order[:count]
            self.reviews[engines[moving[moving < len(engines)]]] = there
        for review in ring:
            self.cheapest_moves[review] = self._cheapest_moves(review)


def _negative_cycle(weights: Doubles) -> list[int]:
    """By Bellman and Ford: the nodes of one cycle whose weights add up to less than 0, if any."""
    count = len(weights)
    distances, before = np.zeros(count), np.arange(count)
    for _ in range(count):
        through = distances[:, None] + weights
        nearer = through.min(axis=0) < distances
        if not nearer.any():
            return []
        before[nearer] = through.argmin(axis=0)[nearer]
        distances = np.minimum(distances, through.min(axis=0))
        # Any cycle among the predecessors is negative, and a long walk back ends on it.
        far_back = before
        for _ in range(count.bit_length()):
            far_back = far_back[far_back]
        if len(on_cycles := far_back[before[far_back] != far_back]):
            cycle = [int(on_cycles[0])]
            while before[cycle[-1]] != cycle[0]:
                cycle.append(int(before[cycle[-1]]))
            return cycle[::-1]
    return []


def _queued(costs: Doubles, slots: int) -> Ints:
    """Each engine as near to its cheapest review as those before and after it allow."""
    wanted, places = costs.argmin(axis=1), np.arange(len(costs))
    delay = costs[places, wanted + 1] - costs[places, wanted]
    queue = np.lexsort((-delay, wanted))
    last_slots = (wanted[queue] + 1) * slots - 1
    free_before = np.minimum.accumulate((last_slots - places)[::-1])[::-1].clip(min=0)
    reviews: Ints = np.empty_like(wanted)
    reviews[queue] = (places + free_before) // slots
    return reviews.clip(max=costs.shape[1] - 1)
