"""The report's pictures."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rulstream.arrays import Doubles, Ints
from rulstream.model.bundle import LOWER, RUL, UPPER
from rulstream.model.risk import usual_horizons
from rulstream_training.evaluation import metrics
from rulstream_training.evaluation.comparison import Comparison
from rulstream_training.evaluation.findings import Findings
from rulstream_training.evaluation.trial import Trial

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#555555"
MOST_POINTS, MOST_LIVES = 3000, 20
STAGES = 13
SAMPLES = {"best": 0.0, "a good one": 0.25, "median": 0.5, "a poor one": 0.9, "worst": 1.0}
FEWEST_IN_A_BIN = 20


def _panels(count: int, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    figure = Figure((10, height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def predicted_against_true(found: Findings) -> Figure:
    figure, (scatter, spread) = _panels(2)
    rows = found.lives.lasts if found.cut_short else np.arange(len(found.outputs))
    remaining, cap = found.lives.remaining[rows], found.model.manifest.cap
    shown = np.random.default_rng(0).permutation(len(rows))[:MOST_POINTS]
    scatter.scatter(remaining[shown], found.outputs[rows[shown], RUL], 9, BLUE, alpha=0.4, lw=0)
    scatter.plot([0, cap, 2 * cap], [0, cap, cap], GREY, lw=1)
    scatter.set(xlabel="true RUL, cycles", ylabel="estimate, cycles", xlim=(0, 1.6 * cap))
    errors = metrics.clipped_errors(found.outputs[rows], remaining, found.clip)
    spread.hist(errors, 41, color=BLUE)
    spread.set(xlabel="estimate less truth, cycles (positive is late)", ylabel="predictions")
    return figure


def sample_lives(found: Findings) -> Figure:
    lives, cap = found.lives, found.model.manifest.cap
    # Lives that never come below the cap show nothing.
    telling = np.flatnonzero(
        lives.remaining[lives.lasts] <= np.median(lives.remaining[lives.lasts])
    )
    order = telling[(found.squared_errors() / lives.lengths)[telling].argsort()]
    chosen = {int(order[round(at * (len(order) - 1))]): label for label, at in SAMPLES.items()}
    figure, panels = _panels(len(chosen), 2.8)
    for axes, (life, label) in zip(panels, chosen.items(), strict=True):
        rows = lives.rows_of(life)
        cycles, outputs = lives.cycles[rows], found.outputs[rows]
        axes.fill_between(cycles, outputs[:, LOWER], outputs[:, UPPER], color=BLUE, alpha=0.2, lw=0)
        axes.plot(cycles, outputs[:, RUL], BLUE, label="estimate")
        axes.plot(cycles, np.minimum(lives.remaining[rows], cap), GREY, ls="--", label="truth")
        axes.set(xlabel="cycle", ylim=(0, 1.05 * cap))
        axes.set_title(f"{label}: {found.names[life][:14]}", fontsize=10, parse_math=False)
    panels[0].set_ylabel("RUL, cycles")
    figure.legend(handles=panels[0].lines, frameon=False, loc="outside lower center", ncols=2)
    return figure


def error_by_stage(found: Findings) -> Figure:
    figure, (errors, coverage) = _panels(2)
    remaining, cap = found.lives.remaining, found.model.manifest.cap
    middles, stages = _stages(remaining, cap)
    figures = [found.accuracy_at(rows, cap) for rows in stages]
    signed = metrics.clipped_errors(found.outputs, remaining, found.clip)
    biases = [signed[rows].mean() for rows in stages]
    errors.plot(
        middles, [one.width / 2 for one in figures], "^:", c=GREEN, label="half the interval"
    )
    errors.plot(middles, [one.rmse for one in figures], "o-", c=BLUE, label="RMSE")
    errors.plot(middles, biases, "s--", c=ORANGE, label="mean error")
    errors.axhline(0, c=GREY, lw=0.5)
    errors.set_ylabel("cycles")
    errors.legend(frameon=False)
    coverage.plot(middles, [100 * one.coverage for one in figures], "o-", c=BLUE)
    coverage.axhline(90, c=GREY, ls="--", lw=1)
    coverage.set(ylabel="coverage, %", ylim=(0, 102))
    for axes in (errors, coverage):
        axes.set_xlabel("true RUL, cycles (the last point holds all past the cap)")
    return figure


def models_side_by_side(comparison: Comparison) -> Figure:
    figure, (by_life, by_stage) = _panels(2)
    errors = {name: np.sqrt(sums / comparison.lengths) for name, sums in comparison.squares.items()}
    styles = cycle([(BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (GREY, "D")])
    for (name, found), (colour, marker) in zip(comparison.findings.items(), styles, strict=False):
        label = _literal(name)
        if name != comparison.best:
            shown = errors[comparison.best][:MOST_POINTS], errors[name][:MOST_POINTS]
            by_life.scatter(*shown, 16, colour, marker=marker, alpha=0.6, lw=0, label=label)
        middles, stages = _stages(found.lives.remaining, found.clip)
        rmse = [found.accuracy_at(rows, found.clip).rmse for rows in stages]
        by_stage.plot(middles, rmse, marker=marker, c=colour, label=label)
    by_life.axline((0, 0), slope=1, c=GREY, ls="--", lw=1)
    by_life.set(xlabel=f"a life's RMSE with {_literal(comparison.best)}", ylabel="with another")
    by_stage.set(xlabel="true RUL, cycles (the last point holds all past the clip)", ylabel="RMSE")
    for axes in (by_life, by_stage):
        axes.set_ylim(0)
        axes.legend()
    return figure


def anomalies(trial: Trial) -> Figure:
    figure, panels = _panels(len(trial.anomalies))
    for axes, (name, (lives, scores)) in zip(panels, trial.anomalies.items(), strict=True):
        # Those that failed come first, in case there are too many to draw.
        for life in np.argsort(~lives.ran_to_failure, kind="stable")[:MOST_LIVES].tolist():
            rows = lives.rows_of(life)
            colour = ORANGE if lives.ran_to_failure[life] else BLUE
            axes.plot(-lives.cycles_to_last[rows], scores[rows], colour, lw=0.8, alpha=0.6)
        axes.axhline(1, c=GREY, ls="--", lw=1)
        axes.set_yscale("symlog", linthresh=1)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="cycles to the last reading (orange: a failure)", ylim=0)
        axes.set(ylabel="anomaly (1 is the threshold)", title=_literal(name))
    return figure


def _literal(name: str) -> str:
    """A name that fits a plot, and that matplotlib does not read as a formula."""
    return name[-30:].replace("$", r"\$")


def _stages(remaining: Doubles, limit: int) -> tuple[Doubles, list[Ints]]:
    """The middle of each stage of life that has readings, and its rows."""
    stages = np.minimum(remaining * STAGES // limit, STAGES)
    used = np.unique(stages)
    return (used + 0.5) * limit / STAGES, [np.flatnonzero(stages == stage) for stage in used]


def calibration(found: Findings) -> Figure:
    manifest = found.model.manifest
    horizons = usual_horizons(manifest)
    figure, panels = _panels(len(horizons), 3.4)
    for axes, horizon in zip(panels, horizons, strict=True):
        curve = metrics.reliability(manifest, found.outputs, found.lives.remaining, horizon)
        enough = curve.counts >= FEWEST_IN_A_BIN
        axes.plot([0, 1], [0, 1], GREY, ls="--", lw=1)
        axes.plot(curve.predicted[enough], curve.observed[enough], "o-", c=BLUE)
        axes.set_title(f"within {horizon} cycles (Brier {curve.brier:.4f})", fontsize=10)
        axes.set_xlabel("failure_probability")
    panels[0].set_ylabel("share that failed")
    return figure
