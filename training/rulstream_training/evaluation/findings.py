"""What `rulstream evaluate` found, as tables of text for the terminal and the report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.model.bundle import RUL
from rulstream.model.runtime import Model
from rulstream.planning.terms import Terms
from rulstream_training.evaluation import faults, metrics
from rulstream_training.evaluation.backtest import backtest
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.stress import informative_columns, stress
from rulstream_training.evaluation.truth import Evidence

Rows = Ints | slice
# Each of the plant's faults is tried on so many lives, and a life is used at most so often.
FAULT_CASES, CASES_A_LIFE = 200, 4


@dataclass(frozen=True)
class Figures:
    title: str
    rows: list[list[str]]
    """The first holds the headings."""

    def __str__(self) -> str:
        first, *rest = (max(map(len, column)) for column in zip(*self.rows, strict=True))
        lines = [
            "  ".join(["", name.ljust(first), *map(str.rjust, cells, rest)])
            for name, *cells in self.rows
        ]
        return "\n".join([self.title, *lines])


class Findings:
    def __init__(
        self, model: Model, evidence: Evidence, outputs: Floats, clip: int, terms: Terms
    ) -> None:
        self.model, self.clip = model, clip
        self._terms = replace(terms, cap=model.manifest.cap)
        self.outputs = outputs[evidence.measured]
        self.lives = lives = evidence.lives.keep(evidence.measured)
        self.names = [
            evidence.names[n] for n in np.unique(evidence.lives.owners[evidence.measured])
        ]
        # A life that ran to failure has nothing to tell at its last reading.
        self.cut_short = bool(lives.ran_to_failure.mean() < 0.5)

    def cautions(self) -> list[str]:
        at_failure = self.outputs[self.lives.lasts[self.lives.ran_to_failure], RUL]
        if self.cut_short or np.median(at_failure) < self.model.manifest.warning_at:
            return []
        return [
            "Most of these lives look far from failure at their last rows. If they were cut short, "
            "these figures mean nothing: give --truth."
        ]

    def places(self) -> dict[str, Rows]:
        last: dict[str, Rows] = {"last cycle": self.lives.lasts} if self.cut_short else {}
        return last | {"every cycle": slice(None)}

    def accuracy_at(self, rows: Rows, cap: int) -> metrics.Accuracy:
        return metrics.accuracy(self.outputs[rows], self.lives.remaining[rows], cap, self.clip)

    def squared_errors(self) -> Doubles:
        """Each life's sum."""
        errors = metrics.clipped_errors(self.outputs, self.lives.remaining, self.clip)
        return np.add.reduceat(np.square(errors), self.lives.starts)

    @cached_property
    def tables(self) -> list[Figures]:
        """The plan and the plant's faults need lives that come near their end."""
        tables = [self.accuracy(), self.plan(), self.alpha_lambda(), self.notice()]
        if self.model.manifest.has_wear_model:
            tables += [self.hardships(), self.plant_faults()]
        return list(filter(None, tables))

    def plan(self) -> Figures | None:
        lives, outputs = self._of_known_age()
        found = backtest(self.model.manifest, lives, outputs, self._terms) if len(outputs) else None
        return Figures(*found.table()) if found else None

    def _of_known_age(self) -> tuple[Labelled, Floats]:
        """Cycles that start beyond any trained life are no ages, and tell no life's length."""
        lives = self.lives
        known = (lives.cycles[lives.starts] <= self.model.manifest.max_age)[lives.owners]
        return lives.keep(known), self.outputs[known]

    def accuracy(self) -> Figures:
        cap = self.model.manifest.cap
        found = {place: self.accuracy_at(rows, cap) for place, rows in self.places().items()}
        title = f"Accuracy on {len(self.lives.lengths):,} lives, in cycles"
        return Figures(title, accuracy_rows(found, self.clip, cap))

    def alpha_lambda(self) -> Figures:
        rows = [["share of life gone", "lives", "within"]]
        for share in metrics.LAMBDAS:
            hits = metrics.alpha_lambda(*self._of_known_age(), self.clip, share)
            within = f"{hits.mean():.1%}" if len(hits) else "-"
            rows.append([f"{share:.0%}", f"{len(hits):,}", within])
        return Figures(f"Alpha-lambda accuracy: within {metrics.ALPHA:.0%} of the true RUL", rows)

    def notice(self) -> Figures:
        leads = metrics.lead_times(self.lives, self.outputs, self.model.manifest)
        horizons = metrics.prognostic_horizons(self.lives, self.outputs, self.clip)
        band = metrics.HORIZON_BAND * self.clip
        return Figures(
            "Cycles before failure",
            [
                ["", "lives", "never", "least", "median", "most"],
                *([f"first {status}", *_spread(times)] for status, times in leads.items()),
                [f"prognostic horizon (error within {band:g})", *_spread(horizons)],
            ],
        )

    def hardships(self) -> Figures:
        rows = [["", "RMSE", "coverage", "width"]]
        for name, one in stress(
            self.model, self.lives, self.clip, last_only=self.cut_short
        ).items():
            if one.count:
                rows.append([name, f"{one.rmse:.2f}", f"{one.coverage:.1%}", f"{one.width:.1f}"])
        return Figures(
            f"Under hardship, at {'the last' if self.cut_short else 'every'} cycle", rows
        )

    def plant_faults(self) -> Figures | None:
        model, lives, cap = self.model, self.lives, self.model.manifest.cap
        near = np.flatnonzero(lives.remaining[lives.lasts] <= faults.NEAR_FAILURE * cap)
        if not len(near):
            return None
        cases = min(FAULT_CASES, CASES_A_LIFE * len(near))
        chosen = lives.pick(np.resize(np.random.default_rng(0).permutation(near), cases))
        plant = faults.Plant(model, chosen, informative_columns(model, lives), seed=0)
        rows = [["", "RMSE", "coverage", "width", "warned", "healthy at the end"]]
        for name, fault in faults.FAULTS.items():
            one = faults.outcome(model, fault(plant))
            figures = f"{one.rmse:.2f} {one.coverage:.1%} {one.width:.1f} {one.warned:.0%}"
            rows.append([name, *figures.split(), str(one.healthy_near_failure)])
        title = (
            f"Under plant faults, in {cases:,} cases with {faults.NEAR_FAILURE * cap:.0f} cycles "
            f"or fewer left (at the end: {faults.VERY_NEAR * cap:.0f} or fewer)"
        )
        return Figures(title, rows)


def accuracy_rows(columns: Mapping[str, metrics.Accuracy], clip: int, cap: int) -> list[list[str]]:
    def row(title: str, field: str, style: str) -> list[str]:
        values = [getattr(one, field) for one in columns.values()]
        return [title, *("-" if np.isnan(value) else format(value, style) for value in values)]

    return [
        ["", *columns],
        row("predictions", "count", ","),
        row(f"RMSE, clipped to {clip}", "rmse", ".2f"),
        row("RMSE, unclipped truth", "rmse_unclipped", ".2f"),
        row("MAE", "mae", ".2f"),
        row("NASA score", "nasa_score", ",.0f"),
        row("90% interval: coverage", "coverage", ".1%"),
        row("90% interval: mean width", "width", ".1f"),
        row(f"below the cap of {cap}: coverage", "coverage_below_cap", ".1%"),
        row(f"below the cap of {cap}: mean width", "width_below_cap", ".1f"),
    ]


def _spread(times: Doubles) -> list[str]:
    known = times[np.isfinite(times)]
    ends = [f"{one:.0f}" for one in np.quantile(known, [0, 0.5, 1])] if len(known) else ["-"] * 3
    return [f"{len(times):,}", f"{len(times) - len(known):,}", *ends]
