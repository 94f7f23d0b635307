"""Several models on the same readings: which is better, and how surely."""

import math
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from rulstream_training.evaluation.findings import Figures, Findings, accuracy_rows
from rulstream_training.evaluation.paired import RISK, fewest_lives, lead

POOR_COVERAGE = 0.8


class Comparison:
    def __init__(self, findings: Mapping[str, Findings]) -> None:
        """`findings` are by each model's name, all of the same readings and clip."""
        self.findings = findings
        self._first = first = next(iter(findings.values()))
        # Lives are paired by name, as a bad row can change the order in which they are read.
        self.lengths = first.lives.lengths[np.argsort(first.names)]
        self._cap = min(one.model.manifest.cap for one in findings.values())
        self.squares = {
            name: one.squared_errors()[np.argsort(one.names)] for name, one in findings.items()
        }
        self.best, *self.others = sorted(findings, key=lambda name: self.squares[name].sum())

    def tables(self) -> list[Figures]:
        """Intervals are all cut at the lowest cap, or a longer sight would count as a wider one."""
        accuracy = [
            Figures(
                f"Accuracy on the same {len(self.lengths):,} lives, at {place}, in cycles",
                accuracy_rows(
                    {name: one.accuracy_at(rows, self._cap) for name, one in self.findings.items()},
                    self._first.clip,
                    self._cap,
                ),
            )
            for place, rows in self._first.places().items()
        ]
        plans = {name: plan for name, one in self.findings.items() if (plan := one.plan())}
        if not plans:
            return accuracy
        title, (headings, _, *baselines) = astuple(next(iter(plans.values())))
        own = [[f"the plan of {name}", *plan.rows[1][1:]] for name, plan in plans.items()]
        return [*accuracy, Figures(title, [headings, *own, *baselines])]

    def verdicts(self) -> list[str]:
        """The model with the lowest RMSE over every cycle, against each of the others."""
        verdicts = [self._against(other) for other in self.others]
        held = self.findings[self.best].accuracy_at(slice(None), self._cap).coverage_below_cap
        if held < POOR_COVERAGE:
            verdicts.append(
                f"Warning: below the cap, the 90% intervals of {self.best} held the truth only "
                f"{held:.0%} of the time."
            )
        return verdicts

    def _against(self, other: str) -> str:
        ours, theirs, lives = self.squares[self.best], self.squares[other], len(self.lengths)
        if np.array_equal(ours, theirs):
            return f"{self.best} and {other} make the same errors."
        # The best was picked by looking at every pair, so the pairs share the risk.
        risk = RISK / math.comb(len(self.findings), 2)
        found = lead(ours, theirs, self.lengths, risk)
        rmse = math.sqrt(ours.sum() / self.lengths.sum())
        facts = (
            f"an RMSE over every cycle of {rmse:.2f} against {rmse + found.size:.2f}, "
            f"and lower on {(ours < theirs).sum():,} of {lives:,} lives"
        )
        doubt = f"These lives can't tell {self.best} from {other}. The former has {facts}"
        if lives < (fewest := fewest_lives(risk)):
            return f"{doubt}, but a verdict takes {fewest} lives or more."
        spread = f"With {1 - RISK:.0%} confidence, its lead is {found.low:.2f} to {found.high:.2f}"
        if found.low > 0:
            return f"{self.best} is better than {other}. It has {facts}. {spread} cycles."
        return f"{doubt}. {spread} cycles."
