"""What `train` tells the user."""

import numpy as np

from rulstream.arrays import Flags
from rulstream.model.bundle import MOST_CAP, Bundle, Manifest
from rulstream.model.runtime import Model
from rulstream.readings import timestamp
from rulstream.tables.lives import Lives
from rulstream.tables.parsing.table import quote
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.evaluation.alarms import alarms
from rulstream_training.evaluation.labelled import Labelled

MOST_NAMED = 10
MOST_TRIED = 5_000_000  # values of lives that did not fail, for the share of false alarms
UNITS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def assumed_failures(assumed: Flags) -> str:
    which = "All" if assumed.all() else "Another"
    return (
        f"{which} {assumed.sum():,} lives are taken to have failed at their last rows, as nothing "
        "says otherwise. If some did not, name a column that tells with --failed."
    )


def before_training(draft: Manifest, history: TrainingLives) -> str:
    said = (
        f"Training {draft.recipe} on {len(history.lengths):,} lives ({history.failed.sum():,} "
        f"failed), {_counted(len(draft.sensors), 'sensor')} and "
        f"{_counted(len(draft.conditions), 'operating condition')}. "
        f"The cap is {_duration(draft, draft.cap)}."
    )
    return f"{said} No model's can be longer." if draft.cap == MOST_CAP else said


def of_wear_model(manifest: Manifest) -> list[str]:
    found = manifest.measured["held_out"]
    kind = "engines" if manifest.recipe == "from-onnx" else "held-out engines"
    return [
        *_limits(manifest),
        f"On {found['engines']:,} {kind} that failed:",
        f"  RMSE {found['rmse']:.2f} cycles; knowing only the age, {found['age_only_rmse']:.2f}",
        f"  90% intervals below the cap: coverage {found['coverage']:.1%}, "
        f"mean width {found['width']:.1f} cycles",
        *(f"Warning: {caution}" for caution in manifest.cautions),
    ]


def of_limits_alone(manifest: Manifest) -> list[str]:
    return [
        *_limits(manifest),
        "With no history, the watch finds nothing abnormal, and there is no wear model. "
        "Train again with a table, once you have some weeks of readings.",
    ]


def of_watch(sensors: int, readings: int) -> str:
    return (
        f"The watch learned {_counted(sensors, 'sensor')} from {readings:,} readings of normal "
        "running."
    )


def of_day_one(manifest: Manifest, lack: str) -> list[str]:
    said = [*_limits(manifest), f"There is no wear model: {lack}."]
    if not manifest.limits:
        said.append("So engines get a status and reasons, but no RUL. A --limit would give one.")
    return said


def of_failures(manifest: Manifest, lives: Lives, history: TrainingLives) -> list[str]:
    """How a bundle with no wear model would have done on the failures that it was kept from."""
    tried = history.failed | (history.lengths.cumsum() * history.values.shape[1] < MOST_TRIED)
    some = Labelled.of(history.only(tried))
    outputs = some.scored_by(Model(Bundle(manifest)))
    found = alarms(manifest, outputs, some, np.ones(len(outputs), bool))
    said = [
        f"It would have warned of {np.isfinite(found.leads).sum():,} of "
        f"{_counted(len(found.leads), 'failure')}, and on {found.alarm_share:.1%} of the normal "
        "readings. The approach to each failure was kept out of those."
    ]
    lasts = lives.lengths.cumsum() - 1
    for life, lead in zip(np.flatnonzero(lives.failed)[:MOST_NAMED], found.leads, strict=False):
        when = f"cycle {lives.cycles[lasts[life]]:,}"
        if lives.times is not None:
            when = timestamp(float(lives.times[lasts[life]]))
        outcome = "no warning" if np.isnan(lead) else f"{_duration(manifest, lead)} before"
        said.append(f"  {quote(lives.engine_ids[life])} at {when}: {outcome}")
    if len(found.leads) > MOST_NAMED:
        said.append(f"  and {len(found.leads) - MOST_NAMED:,} more")
    return said


def _limits(manifest: Manifest) -> list[str]:
    if not manifest.limits:
        return []
    return [
        f"It forecasts the time to {' and '.join(map(str, manifest.limits))}, up to "
        f"{_duration(manifest, manifest.cap)} ahead, and warns at {manifest.warning_at:g} cycles."
    ]


def _counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def _duration(manifest: Manifest, cycles: float) -> str:
    said = _counted(round(cycles), "cycle")
    if manifest.timing:
        seconds = cycles * manifest.timing.step_seconds
        unit = next((name for name, size in UNITS.items() if seconds >= 2 * size), "seconds")
        return f"{said} ({round(seconds / UNITS[unit], 1):g} {unit} of running)"
    if manifest.time_step:
        return f"{said} ({cycles * manifest.time_step:g} of {manifest.cycle.name})"
    return said
