"""The figures of prognostics, from a model's outputs and the true RUL. All are in cycles."""

from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import RUL, STATUSES, Manifest
from rulstream.model.coverage import covered
from rulstream.model.risk import estimates, failure_probability
from rulstream.model.verdict import statuses
from rulstream_training.data.turbofan import is_turbofan
from rulstream_training.evaluation.labelled import Labelled

CMAPSS_CLIP = 125  # the literature's, on truth and estimate alike
# The PHM08 challenge's score: a late estimate costs more than an early one.
EARLY_SCALE, LATE_SCALE = 13, 10
ALPHA = 0.2
LAMBDAS = (0.25, 0.5, 0.75, 0.9)
HORIZON_BAND = 0.1  # of the clip


@dataclass(frozen=True)
class Accuracy:
    count: int
    rmse: float
    rmse_unclipped: float
    """The estimate as served, against the truth however long it is."""
    mae: float
    nasa_score: float
    """A sum over the predictions, so it grows with their number."""
    coverage: float
    width: float
    coverage_below_cap: float
    width_below_cap: float
    """Of rows whose truth is below the cap. Any interval that reaches the cap holds the rest."""


@dataclass(frozen=True)
class Reliability:
    """For each bin of `failure_probability` that is in use: its mean, and what really happened."""

    horizon: int
    predicted: Doubles
    observed: Doubles
    counts: Ints
    brier: float


def default_clip(manifest: Manifest) -> int:
    healthy = np.array([one.centre + one.healthy for one in manifest.conditions], np.float32)
    turbofan = is_turbofan(manifest.column_names, healthy)
    return min(manifest.cap, CMAPSS_CLIP) if turbofan else manifest.cap


def clipped_errors(outputs: Floats, remaining: Doubles, clip: int) -> Doubles:
    """Positive where the estimate is late, which is the dangerous side."""
    return np.minimum(estimates(outputs)[:, 0], clip) - np.minimum(remaining, clip)


def accuracy(outputs: Floats, remaining: Doubles, cap: int, clip: int) -> Accuracy:
    """`clip` bounds truth and estimate in the errors. Intervals are judged up to `cap`."""
    if not len(outputs):
        return Accuracy(0, *[np.nan] * 8)
    rul, capped = estimates(outputs)[:, RUL], np.minimum(outputs, cap)
    _, lower, upper = estimates(capped).T
    errors = clipped_errors(outputs, remaining, clip)
    # The score's scales are for lives clipped at 125; longer lives stretch them in proportion.
    stretched = errors * CMAPSS_CLIP / clip
    penalties = np.expm1(np.maximum(-stretched / EARLY_SCALE, stretched / LATE_SCALE))
    inside, widths, below = covered(capped, remaining, cap), upper - lower, remaining < cap
    return Accuracy(
        count=len(outputs),
        rmse=root_mean_square(errors),
        rmse_unclipped=root_mean_square(rul - remaining),
        mae=float(np.abs(errors).mean()),
        nasa_score=float(penalties.sum()),
        coverage=float(inside.mean()),
        width=float(widths.mean()),
        coverage_below_cap=float(inside[below].mean()) if below.any() else np.nan,
        width_below_cap=float(widths[below].mean()) if below.any() else np.nan,
    )


def root_mean_square(errors: Doubles) -> float:
    return float(np.sqrt(np.square(errors).mean()))


def alpha_lambda(lives: Labelled, outputs: Floats, clip: int, share: float) -> Flags:
    """For each life read at `share` of its length, whether the estimate is within ALPHA there."""
    wanted = (1 - share) * (lives.remaining + lives.cycles)
    passed = lives.remaining <= wanted
    rows = _first_rows(lives, passed)
    rows = rows[rows >= 0]
    # A life that is first read after that point was not read at it.
    rows = rows[(wanted[rows] - lives.remaining[rows] <= 1) | ~np.isin(rows, lives.starts)]
    errors = clipped_errors(outputs[rows], lives.remaining[rows], clip)
    return np.abs(errors) <= ALPHA * np.minimum(lives.remaining[rows], clip)


def prognostic_horizons(lives: Labelled, outputs: Floats, clip: int) -> Doubles:
    """For each life run to failure: the RUL from which the error stays within the band."""
    outside = np.abs(clipped_errors(outputs, lives.remaining, clip)) > HORIZON_BAND * clip
    settled = lives.starts
    np.maximum.at(settled, lives.owners[outside], np.flatnonzero(outside) + 1)
    horizons = np.minimum(lives.remaining[np.minimum(settled, lives.lasts)], clip)
    return horizons[lives.ran_to_failure]


def lead_times(lives: Labelled, outputs: Floats, manifest: Manifest) -> dict[str, Doubles]:
    """For each status and life, the true RUL when it, or a worse one, was first raised.

    NaN where a life failed without it. A life cut short before it was raised is left out.
    """
    levels = statuses(manifest, outputs, manifest.warning_at, manifest.critical_at)
    leads = {}
    for status in ("warning", "critical"):
        rows = _first_rows(lives, levels >= STATUSES.index(status))
        times = np.where(rows >= 0, lives.remaining[rows], np.nan)
        leads[status] = times[(rows >= 0) | lives.ran_to_failure]
    return leads


def reliability(
    manifest: Manifest, outputs: Floats, remaining: Doubles, horizon: int, bins: int = 10
) -> Reliability:
    chance = failure_probability(manifest, outputs, horizon)
    failed = remaining < horizon + 0.5
    places = np.minimum((chance * bins).astype(np.int64), bins - 1)
    counts = np.bincount(places)
    used = counts > 0
    predicted, observed = (np.bincount(places, of)[used] / counts[used] for of in (chance, failed))
    brier = float(np.square(chance - failed).mean())
    return Reliability(horizon, predicted, observed, counts[used], brier)


def _first_rows(lives: Labelled, flagged: Flags) -> Ints:
    """Each life's first flagged row, or -1."""
    rows = np.flatnonzero(flagged)
    found, firsts = np.unique(lives.owners[rows], return_index=True)
    result = np.full(len(lives.lengths), -1)
    result[found] = rows[firsts]
    return result
