"""An earlier model against a new one's held-out answers, on readings that neither has learned."""

import numpy as np

from rulstream.arrays import Floats
from rulstream.model.bundle import AGE_UNKNOWN, RUL
from rulstream.model.learned import LearnedLives
from rulstream.model.runtime import Model
from rulstream.tables.lives import Lives
from rulstream_training.assembly.wear_model import WearModel
from rulstream_training.data.equipment import Equipment
from rulstream_training.evaluation.paired import RISK, fewest_lives, lead


def compare(old: Model, new: WearModel, lives: Lives, equipment: Equipment) -> list[str]:
    """What to tell the user. `lives` were read with the columns of `old`."""
    if not old.manifest.has_rul:
        if new.scorecard.beats_age:
            return ["The old model gives no RUL, and this one beats the age alone. Serve the new."]
        return ["This model's RUL is no better than the age alone. Keep serving the old model."]

    history, held = equipment.history, new.held_out
    # Lives lie in order, and their cycles rise, so these keys are sorted.
    keys = history.owners << 32 | history.cycles
    rows = equipment.rows[np.searchsorted(keys, held.lives << 32 | held.cycles)]
    unseen = ~LearnedLives(old.manifest).rows(lives.values, lives.lengths)[rows]
    is_fair = "learned" in old.manifest.training
    if not lives.failed[held.lives[unseen]].any():
        if old.manifest.has_wear_model:
            return [
                "No life has failed that the old model did not learn, so the two can't be "
                "compared. Keep serving the old model."
            ]
        unseen[:], is_fair = True, False

    cap = min(old.manifest.cap, new.manifest.cap)
    truth, owners = held.truth[unseen].clip(max=cap), held.lives[unseen]
    _, owners, lengths = np.unique(owners, return_inverse=True, return_counts=True)
    ours, theirs = (
        np.bincount(owners, np.square(estimates[unseen].clip(max=cap) - truth)).astype(np.float64)
        for estimates in (new.answers[:, RUL], _scored(old, lives)[rows, RUL])
    )
    new_rmse, old_rmse = (np.sqrt(squares.sum() / lengths.sum()) for squares in (ours, theirs))
    which = "that the old model never saw to their end"
    if not is_fair:
        which = "that the old model may have learned, which flatters it"
    said = [
        f"On {len(lengths):,} lives {which}:",
        f"  RMSE {old_rmse:.2f} cycles for the old model; {new_rmse:.2f} for the new, held out",
    ]
    found = lead(ours, theirs, lengths)
    if len(lengths) >= fewest_lives() and found.low > 0:
        return [*said, f"The new model is better, with {1 - RISK:.0%} confidence. Serve the new."]
    if len(lengths) >= fewest_lives() and found.high < 0 and is_fair:
        return [*said, f"The old model is better, with {1 - RISK:.0%} confidence. Keep serving it."]
    if old.manifest.has_wear_model or new_rmse < old_rmse:
        return [*said, "These lives can't tell them apart. Serve the new: it has learned more."]
    return [*said, "These lives don't show that a wear model helps. Keep serving the old model."]


def _scored(old: Model, lives: Lives) -> Floats:
    ages = lives.cycles
    if lives.age_known is not None:
        ages = ages + (AGE_UNKNOWN * old.manifest.max_age * ~lives.age_known).repeat(lives.lengths)
    answers = None if lives.answers is None else lives.answers[:, len(old.manifest.settings) :]
    return old.score_lives(ages, lives.values, lives.lengths, answers)
