"""All that is settled before anything is fitted: conditions, the cap, thresholds, provenance."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rulstream.model.bundle import MOST_CAP, Column, Manifest
from rulstream.model.learned import fingerprints
from rulstream.model.limit_bundle import CAP, CRITICAL_SHARE, WARNING_SHARE
from rulstream.model.limit_network import LEVELS
from rulstream.model.risk import check_thresholds
from rulstream.readings import timestamp
from rulstream.tables.lives import Lives
from rulstream_training.assembly.options import Options
from rulstream_training.data import turbofan
from rulstream_training.data.conditions import fit_conditions
from rulstream_training.data.equipment import Equipment
from rulstream_training.data.task import Task
from rulstream_training.data.training_lives import TrainingLives

CAP_SHARE_OF_HISTORY = 1 / 3  # of the longest life, where there is no wear model
MOST_NORMAL_VALUES = 5_000_000  # more would tell nothing new of the conditions


def make_task(equipment: Equipment, options: Options, normal: TrainingLives | None = None) -> Task:
    """For a wear model; or for a bundle without one, which learns from the `normal` rows."""
    history = normal.sample(MOST_NORMAL_VALUES) if normal else equipment.history
    settings = equipment.settings
    conditions, scales = fit_conditions(history, settings)
    if equipment.is_turbofan:
        turbofan.ignore_throttle(conditions, scales)
    cap = options.cap or _kept_cap(options)
    if not cap and normal:
        seen = CAP_SHARE_OF_HISTORY * equipment.history.spans.max()
        cap = max(CAP, int(float(f"{seen:.2g}")))
    ages = min(cap or equipment.usual_cap, MOST_CAP), equipment.max_age
    task = Task(
        history, settings, conditions, scales, *ages, options.seed, options.device, options.epochs
    )
    return replace(task, history=task.screened(history))


def _kept_cap(options: Options) -> int | None:
    """An earlier cap stays, unless it was only a default for want of failures."""
    like = options.like and options.like.manifest
    if like and (like.has_wear_model or like.training.get("cap_given")):
        return like.cap
    return None


def draft_manifest(lives: Lives, equipment: Equipment, task: Task, options: Options) -> Manifest:
    """With no watch, and no wear model."""
    warning_at, critical_at = _thresholds(options, task.cap)
    like = options.like and options.like.manifest
    return Manifest(
        id=options.name,
        recipe="limits" if options.limit else "watch",
        engine=like.engine if like else Column(name=lives.id_column),
        cycle=like.cycle if like else Column(name=lives.cycle_column),
        time_step=lives.time_step,
        time_origin=lives.time_origin,
        timing=lives.timing,
        layout=lives.layout,
        settings=equipment.settings,
        sensors=equipment.sensors,
        setting_scales=task.setting_scales,
        conditions=task.conditions,
        limits=list(options.limit),
        cap=task.cap,
        window=options.window or max(equipment.usual_window, like.window if like else 0),
        max_age=task.max_age,
        warning_at=warning_at,
        critical_at=critical_at,
        quantile_levels=list(LEVELS),
        training=provenance(options) | _learned(lives, equipment),
    )


def provenance(options: Options) -> dict[str, Any]:
    return {
        "trained_at": timestamp(round(datetime.now(UTC).timestamp())),
        "cap_given": bool(options.cap or _kept_cap(options)),
        "seed": options.seed,
        "epochs": options.epochs,
    }


def _learned(lives: Lives, equipment: Equipment) -> dict[str, Any]:
    sensors = lives.values[:, equipment.columns[len(equipment.settings) :]]
    each = lives.engine_ids, lives.lengths.tolist(), lives.failed.tolist()
    period = None
    if lives.times is not None:
        period = [timestamp(float(lives.times.min())), timestamp(float(lives.times.max()))]
    return {
        "files": [Path(file).name for file in dict.fromkeys(lives.files)],
        "period": period,
        "lives": len(lives.lengths),
        "failed": int(lives.failed.sum()),
        "readings": len(equipment.history.cycles),
        "learned": [
            {"engine": engine_id, "readings": length, "failed": failed, "fingerprints": found}
            for engine_id, length, failed, found in zip(
                *each, fingerprints(sensors, lives.lengths), strict=True
            )
        ],
    }


def _thresholds(options: Options, cap: int) -> tuple[float, float]:
    warning_at, critical_at = options.warning_at, options.critical_at
    like = options.like and options.like.manifest
    if like and like.cap == cap and warning_at is None:
        warning_at = like.warning_at
        critical_at = like.critical_at if critical_at is None else critical_at
    if warning_at is None:
        warning_at = round(WARNING_SHARE * cap)
    if critical_at is None:
        critical_at = round(CRITICAL_SHARE / WARNING_SHARE * warning_at)
    check_thresholds(warning_at, critical_at, cap)
    return warning_at, critical_at
