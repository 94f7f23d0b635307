"""Lives in, bundle out: fit, calibrate and measure on held-out engines, check, write."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from rulstream.model.bundle import (
    FUSED_GRAPH,
    MANIFEST_FILE,
    MOST_CAP,
    Bundle,
    Column,
    Manifest,
)
from rulstream.model.risk import check_thresholds
from rulstream.model.watch_fitting import fit_watch
from rulstream.tables.lives import Lives
from rulstream.whole_file import whole_file
from rulstream_training.calibration import LEVELS, calibrate
from rulstream_training.data import turbofan
from rulstream_training.data.conditions import fit_conditions
from rulstream_training.data.equipment import (
    CRITICAL_SHARE,
    WARNING_SHARE,
    Equipment,
    equipment_like,
    find_equipment,
)
from rulstream_training.data.task import Task
from rulstream_training.recipes.catalogue import DEFAULT_RECIPE, fit
from rulstream_training.recipes.fitted import Fitted
from rulstream_training.synthesis.wear import fleet_wear
from rulstream_training.verdict import Verdict, check_served, judge


@dataclass(frozen=True)
class Options:
    """What is None follows from `like`, or else from the data."""

    recipe: str = DEFAULT_RECIPE
    settings: Sequence[str] | None = None
    keep: Sequence[str] = ()
    cap: int | None = None
    window: int | None = None
    warning_at: float | None = None
    critical_at: float | None = None
    epochs: int | None = None
    seed: int = 0
    device: str = "auto"
    like: Manifest | None = None
    """An earlier bundle, with whose columns the lives were read."""


def train(lives: Lives, out: Path, options: Options, say: Callable[[str], None]) -> Verdict:
    if options.like:
        equipment = equipment_like(lives, options.like, say)
    else:
        equipment = find_equipment(lives, options.settings, options.keep, say)
    task = make_task(equipment, options)
    # All that can be refused is refused before the wait.
    draft = draft_manifest(lives, equipment, task, options)
    out.mkdir(parents=True, exist_ok=True)

    history, conditions = task.history, len(task.conditions)
    in_time = (
        f" ({task.cap * lives.time_step:g} of {lives.cycle_column})" if lives.time_step else ""
    )
    say(
        f"Training {options.recipe} on {len(history.lengths):,} lives ({history.failed.sum():,} "
        f"failed), {len(equipment.sensors)} sensors and {conditions} operating "
        f"condition{'s' * (conditions > 1)}. The cap is {task.cap:,} cycles{in_time}."
        + " No model's can be longer."
        * (task.cap == MOST_CAP)
    )
    return finish(fit(options.recipe, task), draft, equipment, task, out)


def make_task(equipment: Equipment, options: Options) -> Task:
    history, settings = equipment.history, equipment.settings
    conditions, scales = fit_conditions(history, settings)
    if equipment.is_turbofan:
        turbofan.ignore_throttle(conditions, scales)
    cap = options.cap or (options.like.cap if options.like else min(equipment.usual_cap, MOST_CAP))
    limits = cap, equipment.max_age
    task = Task(
        history, settings, conditions, scales, *limits, options.seed, options.device, options.epochs
    )
    return replace(task, history=task.screened(history))


def draft_manifest(lives: Lives, equipment: Equipment, task: Task, options: Options) -> Manifest:
    """All that is known before training; `finish` fills in the rest."""
    warning_at, critical_at = _thresholds(options, task.cap)
    history, like = equipment.history, options.like
    return Manifest(
        id="draft",
        recipe=options.recipe,
        engine=like.engine if like else Column(name=lives.id_column),
        cycle=like.cycle if like else Column(name=lives.cycle_column),
        time_step=lives.time_step,
        time_origin=lives.time_origin,
        timing=lives.timing,
        settings=equipment.settings,
        sensors=equipment.sensors,
        setting_scales=task.setting_scales,
        conditions=task.conditions,
        cap=task.cap,
        window=options.window or max(equipment.usual_window, like.window if like else 0),
        max_age=task.max_age,
        warning_at=warning_at,
        critical_at=critical_at,
        quantile_levels=list(LEVELS),
        state_size=1,
        wear=fleet_wear(task),
        checksums={FUSED_GRAPH: ""},
        training={
            "files": [Path(file).name for file in dict.fromkeys(lives.files)],
            "lives": len(history.lengths),
            "failed": int(history.failed.sum()),
            "readings": len(history.cycles),
            "seed": options.seed,
            "epochs": options.epochs,
        },
    )


def finish(fitted: Fitted, draft: Manifest, equipment: Equipment, task: Task, out: Path) -> Verdict:
    """Calibrate, judge and guard; then write the bundle, if it serves as the verdict says."""
    calibration, verdict = calibrate(fitted.held_out, task.cap), judge(fitted.held_out, task)
    graphs = fitted.graphs(calibration)
    measured: dict[str, object] = {"held_out": asdict(verdict), "cautions": verdict.cautions}
    fields = {"calibration": asdict(calibration), "training": draft.training | fitted.notes}
    stem = re.sub(r"[^A-Za-z0-9._]+", "-", out.resolve().name).strip("-")[:32] or "model"
    manifest = draft.model_copy(update=fields | {"id": f"{stem}-", "state_size": fitted.state_size})
    if fitted.parity:
        parity = fitted.parity(Bundle(manifest, graphs[FUSED_GRAPH]), calibration)
        measured["largest_difference_from_torch"] = float(f"{parity:.2g}")

    manifest.checksums = {file: hashlib.sha256(graph).hexdigest() for file, graph in graphs.items()}
    manifest.id += manifest.checksums[FUSED_GRAPH][:8]
    manifest.watch = fit_watch(manifest, equipment.history)
    bundle = Bundle(manifest, graphs[FUSED_GRAPH])
    measured["as_served"] = check_served(bundle, equipment.history, fitted.held_out, calibration)
    manifest.measured = measured
    files = graphs | {MANIFEST_FILE: manifest.model_dump_json(indent=1).encode()}
    for name, content in files.items():
        with whole_file(out / name) as written:
            written.write(content)
    return verdict


def _thresholds(options: Options, cap: int) -> tuple[float, float]:
    warning_at, critical_at, like = options.warning_at, options.critical_at, options.like
    if like and like.cap == cap and warning_at is None:
        warning_at = like.warning_at
        critical_at = like.critical_at if critical_at is None else critical_at
    if warning_at is None:
        warning_at = round(WARNING_SHARE * cap)
    if critical_at is None:
        critical_at = round(CRITICAL_SHARE / WARNING_SHARE * warning_at)
    check_thresholds(warning_at, critical_at, cap)
    return warning_at, critical_at
