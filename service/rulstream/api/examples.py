"""What OpenAPI says of the bodies that depend on the bundle, with examples that it accepts."""

import csv
import io
from typing import Any

from rulstream.api.times import EXAMPLE_TIME, seconds_of
from rulstream.api.validation import Validator
from rulstream.api.words import with_words
from rulstream.model.bundle import Manifest
from rulstream.readings import timestamp

ENGINE_ID = "A-17"


def example_reading(manifest: Manifest, cycle: int = 1) -> dict[str, Any]:
    """A new engine, in the most common operating condition."""
    condition = max(manifest.conditions, key=lambda one: one.share)
    settings, sensors = (
        [float(f"{value:.6g}") for value in values]
        for values in (condition.centre, condition.healthy)
    )
    # The centre of a text setting may lie between two words.
    nearest = [
        min(max(round(value), 0), len(column.levels) - 1) if column.levels else value
        for column, value in zip(manifest.settings, settings, strict=True)
    ]
    when: dict[str, Any] = {"cycle": cycle}
    if manifest.timing:
        when = {
            "time": timestamp(seconds_of(EXAMPLE_TIME) + (cycle - 1) * manifest.timing.step_seconds)
        }
    return {**when, "settings": with_words(manifest.settings, nearest), "sensors": sensors}


def reading_body(manifest: Manifest, validator: Validator) -> dict[str, Any]:
    return json_body(validator.one.json_schema(), example_reading(manifest))


def bulk_body(manifest: Manifest, validator: Validator, max_rows: int) -> dict[str, Any]:
    rows = [{"engine_id": ENGINE_ID, **example_reading(manifest, cycle)} for cycle in (1, 2)]
    listed = {"type": "array", "items": validator.row.json_schema(), "maxItems": max_rows}
    schema = {
        "type": "object",
        "properties": {"readings": listed},
        "required": ["readings"],
        "additionalProperties": False,
    }
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    clock = "time" if manifest.timing else "cycle"
    table.writerow(["engine_id", clock, *manifest.column_names])
    table.writerows([ENGINE_ID, row[clock], *row["settings"], *row["sensors"]] for row in rows)
    gateways = {"type": ["object", "array"], "description": "A gateway's own JSON: see mqtt.md."}
    body = json_body({"anyOf": [schema, gateways]}, {"readings": rows})
    body["requestBody"]["content"]["text/csv"] = {
        "schema": {"type": "string"},
        "example": text.getvalue(),
    }
    return body


def json_body(schema: dict[str, Any], example: object) -> dict[str, Any]:
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}
