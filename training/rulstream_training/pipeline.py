"""Lives in, bundle out. It always has a watch, and limits and a wear model as the data allow."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rulstream.arrays import Flags
from rulstream.errors import InvalidInput
from rulstream.model.bundle import FUSED_GRAPH, MANIFEST_FILE, Bundle, Manifest
from rulstream.model.limit_bundle import manifest_of_limits
from rulstream.model.timing import Timing
from rulstream.model.watch_fitting import blind_watch, fit_watch
from rulstream.tables.lives import Lives
from rulstream_training.assembly import endings, reporting
from rulstream_training.assembly.draft import draft_manifest, make_task, provenance
from rulstream_training.assembly.endings import FEWEST_CYCLES
from rulstream_training.assembly.options import Options
from rulstream_training.data.equipment import (
    FEWEST_FAILURES,
    Equipment,
    equipment_like,
    find_equipment,
)
from rulstream_training.evaluation.alarms import approach
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.limits.history import adapted, resolved

FEWEST_NORMAL_READINGS = 30  # from fewer, a watch calls most sound readings abnormal


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    files: dict[str, bytes]
    """The content of the bundle's folder."""
    report: list[str]
    """What was built and measured, as lines for the user."""


def train(lives: Lives, options: Options, say: Callable[[str], None]) -> Trained:
    if options.limit:
        limits = resolved(options.limit, endings.without_faulty_sensors(lives))
        options, lives = replace(options, limit=limits), endings.cut_at_limits(lives, limits, say)
    elif lives.lengths.max() < FEWEST_CYCLES:
        raise InvalidInput(f"every life has under {FEWEST_CYCLES} rows: check --id and --cycle")
    if (assumed := ~lives.stated & lives.failed).any():
        if options.all_failed or _look_worn(lives, options, assumed):
            say(reporting.assumed_failures(assumed))
        else:
            lives = endings.running_on(lives, assumed, say)
    equipment = _equipment(lives, options, say)

    lack = _why_no_wear_model(equipment, options)
    if options.device == "cuda" and (lack or options.from_onnx):
        say("--device cuda is not used, as there is no network to train.")
    if lack is None:
        try:
            return _with_wear_model(lives, equipment, options, say)
        except ModuleNotFoundError as error:
            if not options.limit or options.from_onnx:
                raise
            lack = f"it needs {error.name}: in the checkout, run pip install '.[train]'"
    if options.from_onnx or options.recipe:
        asked = "--from-onnx" if options.from_onnx else "--recipe"
        raise InvalidInput(f"{asked} makes a wear model, but {lack}")
    return _without_wear_model(lives, equipment, options, lack)


def train_on_limits(options: Options, timing: Timing | None) -> Trained:
    """With no history at all."""
    manifest = manifest_of_limits(
        list(options.limit),
        id=options.name,
        cap=options.cap,
        warning_at=options.warning_at,
        critical_at=options.critical_at,
        timing=timing,
    )
    manifest.window = options.window or manifest.window
    manifest.training = provenance(options) | {"learned": []}
    return _sealed(manifest, {}, reporting.of_limits_alone(manifest))


def _equipment(lives: Lives, options: Options, say: Callable[[str], None]) -> Equipment:
    limited = [limit.sensor for limit in options.limit]
    if options.like:
        if set(limited) & {setting.name for setting in options.like.manifest.settings}:
            raise InvalidInput("a --limit is on a sensor, not on a setting of the --like bundle")
        return equipment_like(lives, options.like.manifest, say)
    return find_equipment(lives, options.settings, options.keep, say, limited)


def _look_worn(lives: Lives, options: Options, assumed: Flags) -> bool:
    """Judged without columns that give the answer away, and at like operating conditions."""
    return endings.look_worn(
        make_task(_equipment(lives, options, lambda _: None), options), assumed
    )


def _why_no_wear_model(equipment: Equipment, options: Options) -> str | None:
    history = equipment.history
    failures = int(history.failed.sum())
    if failures < FEWEST_FAILURES:
        return f"it needs {FEWEST_FAILURES} lives that failed, and the data has {failures}"
    if options.healthy:
        return f"--healthy was given; without it, the {failures:,} failures would make one"
    if np.median(history.lengths[history.failed]) < FEWEST_CYCLES:
        return f"most lives that failed have under {FEWEST_CYCLES} rows: check --id and --cycle"
    return None


def _with_wear_model(
    lives: Lives, equipment: Equipment, options: Options, say: Callable[[str], None]
) -> Trained:
    # These load onnx and the recipe's libraries, which take seconds and may not be installed.
    from rulstream_training.assembly import own_model, retraining, wear_model
    from rulstream_training.recipes import catalogue

    task = make_task(equipment, options)
    draft = draft_manifest(lives, equipment, task, options)
    if options.from_onnx:
        draft.recipe = "from-onnx"
        fitted = own_model.fit(options, lives, equipment, task, say)
    else:
        draft.recipe = options.recipe or catalogue.DEFAULT_RECIPE
        say(reporting.before_training(draft, task.history))
        fitted = catalogue.fit(draft.recipe, task)
    model = wear_model.finish(fitted, draft, equipment.history, task)
    manifest = model.manifest
    if options.limit:
        manifest.limits = adapted(manifest, equipment.history)
    report = reporting.of_wear_model(manifest)
    if options.like:
        report += retraining.compare(options.like, model, lives, equipment)
    return _sealed(manifest, model.graphs, report)


def _without_wear_model(lives: Lives, equipment: Equipment, options: Options, lack: str) -> Trained:
    history = equipment.history
    normal = history.keep(~approach(Labelled.of(history)))
    normal = replace(normal, failed=np.zeros_like(normal.failed))
    manifest = draft_manifest(lives, equipment, make_task(equipment, options, normal), options)
    if options.limit:
        manifest.limits = adapted(manifest, history)
    count, sensors = len(normal.cycles), len(manifest.sensors)
    too_few = f"needs {FEWEST_NORMAL_READINGS} readings of normal running, and there are {count}"
    if count >= FEWEST_NORMAL_READINGS:
        manifest.watch, learned = fit_watch(manifest, normal), reporting.of_watch(sensors, count)
    elif options.limit:
        manifest.watch = blind_watch(manifest)
        learned = f"The watch finds nothing abnormal yet: it {too_few}."
    else:
        raise InvalidInput(f"a watch {too_few}: give more, or a --limit")
    report = [learned, *reporting.of_day_one(manifest, lack)]
    if history.failed.any():
        report += reporting.of_failures(manifest, lives, history)
    if options.like and options.like.manifest.has_wear_model:
        report.append(
            "The old model has a wear model, and this one has none. Keep serving the old."
        )
    elif options.like:
        report.append("Neither model has a wear model. Serve the new: it has learned more.")
    return _sealed(manifest, {}, report)


def _sealed(manifest: Manifest, graphs: dict[str, bytes], report: list[str]) -> Trained:
    """The id ends in a hash of all that decides a prediction."""
    content = manifest.model_dump_json(exclude={"id", "layout", "training", "measured"})
    manifest.id = f"{manifest.id}-{hashlib.sha256(content.encode()).hexdigest()[:8]}"
    text = manifest.model_dump_json(indent=1).encode()
    bundle = Bundle(Manifest.model_validate_json(text), graphs.get(FUSED_GRAPH, b""))
    return Trained(bundle, graphs | {MANIFEST_FILE: text}, report)
