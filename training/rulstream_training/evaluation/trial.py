"""Files put to one model or several, on equal terms: the same rows, truth and clip."""

from collections.abc import Mapping, Sequence

from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.model.outputs import ANOMALY
from rulstream.model.runtime import Model
from rulstream.planning.terms import Terms
from rulstream.tables.hints import Hints, Source
from rulstream_training.evaluation.alarms import alarms
from rulstream_training.evaluation.findings import Findings
from rulstream_training.evaluation.metrics import default_clip
from rulstream_training.evaluation.truth import Evidence, on_shared_readings, read_evidence


class Trial:
    def __init__(
        self,
        models: Mapping[str, Model],
        sources: Sequence[Source],
        hints: Hints,
        truth: Source | None,
        all_failed: bool,
        clip: int | None,
        terms: Terms,
    ) -> None:
        """`models` are by the names that the user knows them by."""
        _check_steps(models)
        self.models, manifests = models, [model.manifest for model in models.values()]
        # Lives end as they do in training, and at the same place for every model.
        limits = [limit for manifest in manifests for limit in manifest.limits]
        assumed = all_failed or (not limits and any(one.has_wear_model for one in manifests))
        views = {}
        for name, model in models.items():
            try:
                views[name] = read_evidence(sources, truth, model.manifest, hints, limits, assumed)
            except InvalidInput as error:
                if len(models) > 1:
                    error.args = (f"for {name}, {error}",)
                raise
        with_rul = {name: views[name] for name in models if models[name].manifest.has_rul}
        views |= on_shared_readings(with_rul)
        clip = clip or min(default_clip(models[name].manifest) for name in with_rul or models)

        self.findings, self.alarms, self.anomalies, notes = {}, {}, {}, {}
        for name, model in models.items():
            lives, evidence = views[name].lives, views[name]
            # The model reads all that it would if served, even rows that don't count.
            outputs = model.score_lives(lives.cycles, lives.values, lives.lengths, evidence.answers)
            notes[name] = [*evidence.notices, *_left_out(model.manifest, evidence)]
            self.anomalies[name] = lives, outputs[:, ANOMALY]
            if evidence.unseen.any():
                self.alarms[name] = alarms(model.manifest, outputs, lives, evidence.unseen)
            if name in with_rul and evidence.measured.any():
                self.findings[name] = found = Findings(model, evidence, outputs, clip, terms)
                notes[name] += [f"Warning: {caution}" for caution in found.cautions()]
        self.notes = _each_once(notes)
        self.bad_rows = _each_once(
            {name: [row.detail for row in one.bad] for name, one in views.items()}
        )


def _step(manifest: Manifest) -> str:
    if manifest.timing:
        return f"{manifest.timing.step_seconds:g} s"
    if manifest.time_step:
        return f"{manifest.time_step:g} {manifest.cycle.unit}".strip()
    return "1"


def _check_steps(models: Mapping[str, Model]) -> None:
    steps = {name: _step(model.manifest) for name, model in models.items()}
    if len(set(steps.values())) > 1:
        found = ", ".join(f"{step} for {name}" for name, step in steps.items())
        raise InvalidInput(
            f"the models' cycles differ in length ({found}), so their errors can't be compared. "
            "Train the new one with --like."
        )


def _left_out(manifest: Manifest, evidence: Evidence) -> list[str]:
    notes, lives = [], evidence.lives
    if "learned" not in manifest.training:
        notes.append("This bundle does not record its lives. Any that it learned will flatter it.")
    if not evidence.unseen.all():
        whole = (~evidence.unseen[lives.lasts]).sum()
        notes.append(
            f"The model was trained on {(~evidence.unseen).sum():,} of these readings, which are "
            f"left out (whole lives: {whole:,} of {len(lives.lengths):,})."
        )
    if unshared := (evidence.unseen & (lives.remaining >= 0) & ~evidence.measured).sum():
        notes.append(f"{unshared:,} rows that another model refuses or has learned don't count.")
    return notes


def _each_once(notes: Mapping[str, list[str]]) -> list[str]:
    """What holds for all models is said once, and the rest with its model's name."""
    common = set.intersection(*map(set, notes.values()))
    named = (one if one in common else f"{name}: {one}" for name in notes for one in notes[name])
    return list(dict.fromkeys(named))
