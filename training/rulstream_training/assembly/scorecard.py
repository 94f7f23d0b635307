"""How a model did on held-out engines, beside a baseline that knows only their age."""

from dataclasses import dataclass

import numpy as np

from rulstream.errors import RulstreamError
from rulstream.model.bundle import LOWER, RUL, UPPER, Bundle
from rulstream.model.coverage import covered
from rulstream.model.runtime import Model
from rulstream_training.calibration import FEWEST_ENGINES, Calibration, HeldOut, calibrate
from rulstream_training.data.survival import Survival
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.evaluation.metrics import root_mean_square

CLEARLY_BETTER = 0.9
LEAST_COVERAGE = 0.85
PARTS = 5
CHECKED_READINGS = 20_000
# How much worse than its scorecard a served bundle may do, on lives that it has learned.
ERROR_FACTOR, ERROR_SLACK, COVERAGE_SLACK, MOST_REFUSED = 1.4, 0.01, 0.2, 0.005


@dataclass(frozen=True)
class Scorecard:
    """In cycles, over the held-out engines' readings whose capped RUL is known."""

    engines: int
    """Those that failed."""
    rmse: float
    age_only_rmse: float
    coverage: float
    width: float
    """These two are of readings below the cap. The rest are nearly always covered."""

    @property
    def beats_age(self) -> bool:
        return self.rmse <= CLEARLY_BETTER * self.age_only_rmse

    @property
    def cautions(self) -> list[str]:
        cautions = []
        if not self.beats_age:
            cautions.append(
                "This model is little or no better than knowing the age alone: it can hardly "
                "tell a worn engine from a sound one of the same age."
            )
        if self.engines < FEWEST_ENGINES:
            cautions.append(
                f"There were too few lives to calibrate this model: it was tried on "
                f"{self.engines} that failed, and 90% intervals need {FEWEST_ENGINES}. Read its "
                "numbers as rough."
            )
        if self.coverage < LEAST_COVERAGE:
            cautions.append(
                f"Ahead of a failure, this model's 90% intervals held the truth only "
                f"{self.coverage:.0%} of the time: failures may come outside them."
            )
        return cautions


def judge(held: HeldOut, task: Task) -> Scorecard:
    """Each engine's intervals are calibrated without it, or their coverage could not fail."""
    cap, history, below = task.cap, task.history, held.truth < task.cap
    # Engines that failed come first, so that each part has its share of them.
    engines = np.unique(held.engines[below])
    parts = np.searchsorted(engines, held.engines) % PARTS
    answers, by_age = np.zeros((len(parts), UPPER + 1), np.float32), np.zeros(len(parts))
    for part in np.unique(parts):
        rows = parts == part
        calibration = calibrate(held.only(~rows | rows.all()), cap)
        answers[rows] = held.only(rows).answers(calibration, cap)[:, : UPPER + 1]
        others = history.only(~np.isin(history.engines, held.engines[rows]))
        by_age[rows] = Survival(others, cap, task.max_age).rul(held.cycles[rows])
    truth, clean, ahead = held.truth.astype(np.float64), ~held.hard, ~held.hard & below
    return Scorecard(
        len(engines),
        round(root_mean_square((answers[:, RUL] - truth)[clean]), 2),
        round(root_mean_square((by_age - truth)[clean]), 2),
        round(float(covered(answers, held.truth, cap)[ahead].mean()), 3),
        round(float((answers[:, UPPER] - answers[:, LOWER])[ahead].mean()), 1),
    )


def check_served(
    bundle: Bundle, history: TrainingLives, held: HeldOut, calibration: Calibration
) -> dict[str, float]:
    """The bundle's figures on some held-out engines' real lives, as the service would score them.

    It is an error if they fall short of what was claimed for those engines.
    """
    model, cap = Model(bundle), bundle.manifest.cap
    held = held.only(~held.hard)
    engines = np.random.default_rng(0).permutation(np.unique(held.engines[held.truth < cap]))
    readings = np.bincount(history.engines, history.lengths)[engines].cumsum()
    engines = engines[: max(PARTS, np.searchsorted(readings, CHECKED_READINGS))]
    lives = history.only(np.isin(history.engines, engines))
    held = held.only(np.isin(held.engines, engines))

    whole = lives.values[np.isfinite(lives.values).all(axis=1)]
    refused = model.refusals.of(whole)
    if len(refused) > MOST_REFUSED * len(whole) + 1:
        raise _unfit(f"refuses {len(refused):,} of its own readings: {refused[min(refused)]}")
    outputs = model.score_lives(lives.cycles, lives.values, lives.lengths)
    if not np.isfinite(outputs[:, : UPPER + 1]).all():
        raise _unfit("answers with no number for some of its own readings")

    truth = lives.remaining.clip(max=cap)
    known = lives.failed[lives.owners] | (truth == cap)
    figures = [
        (root_mean_square(found[:, RUL] - real), covered(found, real, cap)[real < cap].mean())
        for found, real in [
            (outputs[known], truth[known]),
            (held.answers(calibration, cap), held.truth),
        ]
    ]
    (rmse, coverage), (claimed_rmse, claimed_coverage) = figures
    uncovered = len(engines) >= FEWEST_ENGINES and coverage < claimed_coverage - COVERAGE_SLACK
    if uncovered or rmse > ERROR_FACTOR * claimed_rmse + ERROR_SLACK * cap:
        raise _unfit(
            f"has an RMSE of {rmse:.2f} and a coverage of {coverage:.0%} on its own lives, where "
            f"{claimed_rmse:.2f} and {claimed_coverage:.0%} were measured"
        )
    return {"engines": len(engines), "rmse": round(rmse, 2), "coverage": round(float(coverage), 3)}


def _unfit(cause: str) -> RulstreamError:
    return RulstreamError(f"nothing was written, because the model as served {cause}")
