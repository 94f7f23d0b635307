"""Heads, as the predictions that users see."""

import time
from typing import Any, cast

import numpy as np

from rulstream.fleet.engines import Engines
from rulstream.fleet.heads import Heads
from rulstream.lives.doubts import add_doubt, add_far_out, add_unreported
from rulstream.lives.jumps import set_aside_text
from rulstream.lives.steps import add_overruled, runs, sample_columns
from rulstream.model.bundle import Manifest
from rulstream.model.verdict import verdicts
from rulstream.readings import timestamp
from rulstream.schemas import Prediction


def describe(engines: Engines, heads: Heads) -> list[Prediction]:
    manifest, progress, shown = engines.model.manifest, heads.progress, heads.shown
    cycles, counts, model = shown["cycle"], shown["count"].tolist(), manifest.id
    values = shown["values"][:, : len(manifest.settings) + len(manifest.sensors)]
    given = cycles, values, shown["outputs"], *engines.scorer.thresholds
    predictions: list[dict[str, Any]] = [
        {
            "engine_id": engine_id,
            "cycle": cycle,
            "time": None if heard != heard else timestamp(heard),
            **verdict,
            "readings": readings,
            "life": life,
            "standing_since": None if standing != standing else timestamp(standing),
            "in_hand": None,
            "model": model,
            "updated_at": timestamp(updated_at),
        }
        for engine_id, cycle, heard, verdict, readings, life, standing, updated_at in zip(
            heads.engine_ids,
            cycles.tolist(),
            progress["heard"].tolist(),
            verdicts(engines.model, *given, cycles + heads.advancer.shifts(progress)),
            counts,
            progress["life"].tolist(),
            progress["standing_since"].tolist(),
            heads.updated_at.astype(np.int64).tolist(),
            strict=True,
        )
    ]
    for n, ahead in enumerate(progress["ahead"].tolist()):
        if not counts[n]:
            _send_to_shop(manifest, predictions[n])
        elif ahead == ahead:
            where = timestamp(ahead) if manifest.timing else f"cycle {ahead:.0f}"
            add_doubt(predictions[n], set_aside_text(where))
    for n in progress["far_sensor"].nonzero()[0].tolist() if manifest.timing else ():
        name = manifest.sensors[progress["far_sensor"][n] - 1].name
        add_far_out(predictions[n], name, progress["far_value"][n])
    if rule := heads.advancer.unwatched_rule:
        told = shown["values"][:, sample_columns(manifest).index(rule.column)]
        for n in np.flatnonzero(~runs(rule, told) & (shown["count"] > 0)).tolist():
            add_overruled(predictions[n], rule.column, told[n])
    if any(heads.event_texts):
        _add_events(heads, predictions)
    return cast(list[Prediction], predictions)


def _add_events(heads: Heads, predictions: list[dict[str, Any]]) -> None:
    for n, events in heads.events.items():
        if events[0].is_unreported:
            add_unreported(predictions[n])
    for n, event in heads.takers(time.time()).items():
        predictions[n]["in_hand"] = {
            "id": event.id,
            "kind": event.kind,
            "by": event.by,
            "until": None if event.until is None else timestamp(event.until),
            "note": event.note,
        }


def _send_to_shop(manifest: Manifest, prediction: dict[str, Any]) -> None:
    """With no reading, nothing is known of a life."""
    if manifest.has_rul:
        prediction.update(rul=float(manifest.cap), lower=0.0, upper=float(manifest.cap))
    prediction.update(cycle=0, capped=manifest.has_rul, status="unknown", reasons=[], warnings=[])
    if prediction["life"] > 1:
        add_doubt(
            prediction, "an overhaul has closed the last life, and the next has no reading yet"
        )
    else:
        add_doubt(prediction, "the machine has not been seen running")
