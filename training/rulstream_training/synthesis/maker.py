"""New lives: a real one's trend, blended with like ones and stretched, under another's noise.

A life records the folds whose trends it draws on, so that none reaches the learner that it judges.
The kinds of wear and the pool of noise come from all engines, as the scales do, so with few lives
the default recipe's held-out error is somewhat hopeful.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream_training.synthesis.copies import Copier, Copies
from rulstream_training.synthesis.trends import basis_at, fit_trends

# Fewer failures show less of what can happen, so their made lives vary more. Up to this many, the
# stretch is doubled, and each sensor's trend has a blend of its own, with a deviation of 1.
FEW_FAILURES = 5
STRETCH = 0.15  # the standard deviation of the log of a made life's change in length
BLEND = 0.4  # that of how much of the difference between two like lives is added
BORROWED = 0.8  # the share of made lives that take another life's noise
GRID = 4096  # points at which the trends' basis is tabulated


class Maker(Copier):
    def __init__(
        self,
        lives: Copies,
        conditions: Ints,
        cap: int,
        max_age: int,
        rng: np.random.Generator,
        lent_context: Sequence[int] = (),
    ) -> None:
        """The context stays with the trend, but for the columns that are lent with the noise."""
        super().__init__(lives, cap, max_age, rng)
        self._conditions, self._lent_context = conditions, np.array(lent_context, np.int64)
        self._doubt = min(1, (FEW_FAILURES / max(lives.failed.sum(), 1)) ** 0.5)
        """From 1 with few failures, towards 0 with many."""
        # A column that is fixed for each engine has neither trend nor noise, and is kept as it is.
        changed = (np.abs(np.diff(lives.values, axis=0)) > 0)[np.diff(lives.owners) == 0].any(
            axis=0
        )
        self._moving = np.flatnonzero(changed | (not changed.any()))
        moving = lives.values[:, self._moving]
        self._trends = fit_trends(lives, moving, conditions, conditions.max() + 1)
        self._noise = self._trends.noise.astype(np.float32)
        self._shifts = self._trends.shifts.astype(np.float32)
        self.noise = lives.values.copy()
        """All that is not wear."""
        self.noise[:, self._moving] = self._noise
        self._basis = basis_at(np.linspace(0, 1, GRID)).astype(np.float32)

    def draw(self, chosen: Ints) -> Copies:
        return self.draw_with_wear(chosen)[0]

    def draw_with_wear(self, chosen: Ints) -> tuple[Copies, Floats]:
        """Also each sensor's drift without the noise, even where the sensor is dead."""
        lives, trends, rng, count = self.lives, self._trends, self._rng, len(chosen)
        one, other = trends.neighbours[
            chosen, rng.integers(trends.neighbours.shape[1], size=(2, count))
        ]
        blend, stretch = rng.normal(size=(2, count)).clip(-2, 2) * [[BLEND], [STRETCH]]
        stretch *= 1 + self._doubt**2
        ratio = ((self._spans[one] + 1) / (self._spans[other] + 1)).clip(0.5, 2)
        lengths = np.rint(lives.lengths[chosen] * ratio**blend * np.exp(stretch)).astype(np.int64)
        lengths = lengths.clip(1)
        spans = np.rint((self._spans[chosen] + 1) * lengths / lives.lengths[chosen] - 1).clip(0)

        arrivals = self._arrivals(lengths, spans)
        owners, copied = arrivals.owners, chosen[arrivals.owners]
        places = lives.starts[copied] + arrivals.along * (lives.lengths[copied] - 1)
        rows = np.rint(places).astype(np.int64)
        ages = np.interp(places, np.arange(len(lives.cycles)), lives.cycles) - self._firsts[copied]
        progress = ages / np.maximum(self._spans[copied], 1)
        ages = np.rint(progress * spans[owners]).astype(np.int64)
        copies = self._copies(chosen, arrivals, rows)

        donors = rng.integers(len(lives.lengths), size=count)[owners]
        turned = (arrivals.steps + rng.integers(2**30, size=count)[owners]) % lives.lengths[donors]
        lent = np.where(self._struck(BORROWED, count)[owners], lives.starts[donors] + turned, rows)
        # A few lives differ in many sensors at once by chance, and that must not be learned.
        blends = blend[:, None] + self._doubt * rng.normal(size=(count, len(self._moving)))
        terms = trends.coefficients
        own, apart = (
            self._wear(some, progress, copies.starts, lent)
            for some in (terms[chosen], terms[one] - terms[other])
        )
        moving = own + self._shifts[self._conditions[lent]] + apart * blends.astype("f")[owners]
        wear = np.nan_to_num(copies.values)
        wear[:, self._moving] = moving
        copies.values[:, self._moving] = moving + self._noise.take(lent, 0)
        copies.context[:, self._lent_context] = lives.context[np.ix_(lent, self._lent_context)]
        copies = replace(
            copies,
            cycles=self._firsts[copied] + ages,
            left=spans.astype(np.int64)[owners] - ages,
            sources=copies.sources | lives.sources[one] | lives.sources[other],
        )
        return self._hardened(copies, arrivals), wear

    def _wear(self, terms: Doubles, progress: Doubles, starts: Ints, lent: Ints) -> Floats:
        """Each life's wear, as it shows in the conditions of the `lent` readings."""
        basis = np.split(
            self._basis.take(np.rint(progress * (GRID - 1)).astype(int), 0), starts[1:]
        )
        wear = np.concatenate([*map(np.matmul, basis, terms.astype(np.float32))])
        drift = np.empty((len(lent), len(self._moving)), np.float32)
        conditions = self._conditions[lent]
        for condition, effects in enumerate(self._trends.effects.astype(np.float32)):
            rows = conditions == condition if len(self._shifts) > 1 else slice(None)
            drift[rows] = wear[rows] @ effects
        return drift
