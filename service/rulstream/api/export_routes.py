"""Stored lives, as a table that `rulstream train` reads and as one of their predictions."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from rulstream.api.parameters import Running, Turn
from rulstream.api.replies import json_reply
from rulstream.arrays import Flags
from rulstream.fleet.fleet import Fleet
from rulstream.fleet.queries import LifeView
from rulstream.lives.events import answers_for
from rulstream.model.bundle import STATUSES, UNKNOWN_LEVEL, Manifest
from rulstream.model.outputs import ANOMALY, LOWER, RUL, UPPER
from rulstream.model.risk import rounded
from rulstream.model.verdict import statuses
from rulstream.model.watch import Answer
from rulstream.readings import Readings, check_engine_id
from rulstream.schemas import ExportPart, PredictionsPart
from rulstream.tables.writing import Cells, csv_bytes, reading_columns, time_cells

router = APIRouter(tags=["fleet"])

MOST_ENGINES = 1000
OTHER_COLUMNS = 13
CELLS_IN_A_PART = 500_000  # readings wait while a part is written


EngineIds = Annotated[list[str] | None, Query(max_length=MOST_ENGINES)]
Lives = list[tuple[str, LifeView]]


@router.get("/v1/export", response_model=ExportPart)
async def export_lives(service: Running, turn: Turn, engine_id: EngineIds = None) -> Response:
    """Every stored life of these engines, as CSV. A large part stops early: `engines` says how
    many of them it holds. Every part has the same header."""
    manifest = service.fleet.model.manifest
    async with turn:
        engines = await _first_engines(service.fleet, engine_id or [])
        lives = [(one, life) for one, own in engines for life in own if len(life.rows)]
        marks = [pair for _, own in engines for pair in _sensor_events(manifest, own)]
        columns = _columns(manifest, lives) | _issued(lives)
        columns["sensor_fault"] = [cell for broken, _ in marks for cell in broken]
        columns["new_normal"] = [cell for _, relearned in marks for cell in relearned]
        outcomes = [life.failed for _, life in lives]
        part: ExportPart = {
            "table": csv_bytes(columns).decode(),
            "engines": len(engines),
            "failed": outcomes.count(True),
            "overhauled": outcomes.count(False),
            "running": outcomes.count(None),
        }
        return json_reply(part)


@router.get("/v1/predictions", response_model=PredictionsPart)
async def list_predictions(service: Running, turn: Turn, engine_id: EngineIds = None) -> Response:
    """The served model's prediction at every stored reading of these engines, and the one that was
    issued then. A large part stops early: `engines` says how many of them it holds."""
    fleet, manifest = service.fleet, service.fleet.model.manifest
    async with turn:
        engines = await _first_engines(fleet, engine_id or [])
        lives = [(one, life) for one, own in engines for life in own]
        nothing = np.empty((0, fleet.model.output_size), np.float32)
        outputs = np.concatenate([nothing, *(life.outputs for _, life in lives)])
        rul, lower, upper, anomaly = rounded(outputs[:, [RUL, LOWER, UPPER, ANOMALY]]).T.copy()
        levels = statuses(manifest, outputs, fleet.engines.warning_at, fleet.engines.critical_at)
        times = np.concatenate([np.empty(0), *(life.rows.times for _, life in lives)])
        columns = {
            "engine_id": [one for one, life in lives for _ in range(len(life.rows))],
            "life": [life.number for _, life in lives for _ in range(len(life.rows))],
            "cycle": [cycle for _, life in lives for cycle in life.rows.cycles.tolist()],
            "time": [cell or None for cell in time_cells(times)],
            "rul": rul,
            "lower": lower,
            "upper": upper,
            "status": [STATUSES[level] for level in levels.tolist()],
            "anomaly": anomaly,
        }
        for name, cells in _issued(lives).items():
            columns[name] = [cell or None for cell in cells] if isinstance(cells, list) else cells
        return json_reply({"columns": columns, "engines": len(engines)})


async def _first_engines(fleet: Fleet, engine_ids: list[str]) -> list[tuple[str, list[LifeView]]]:
    """As many as fit in one part, and at least one, each with its lives."""
    heads = await fleet.engines.load(list(map(check_engine_id, engine_ids)))
    most_rows = CELLS_IN_A_PART // (len(fleet.model.manifest.column_names) + OTHER_COLUMNS)
    some = engine_ids[: max(1, int(heads.rows.cumsum().searchsorted(most_rows)))]
    return list(zip(some, await fleet.lives(some), strict=True)) if some else []


def _columns(manifest: Manifest, lives: Lives) -> dict[str, Cells]:
    views, width = [life for _, life in lives], len(manifest.column_names)
    lengths = np.array([len(life.rows) for life in views], np.int64)
    values = np.concatenate([np.empty((0, width), np.float32), *(one.rows.values for one in views)])
    for place, column in enumerate(manifest.settings):
        if column.levels:  # a word that the model does not know was not kept
            values[values[:, place] == UNKNOWN_LEVEL, place] = np.nan
    readings = Readings(
        [engine_id for engine_id, life in lives for _ in range(len(life.rows))],
        np.concatenate([lengths[:0], *(life.ages for life in views)]),
        values,
        np.concatenate([np.empty(0), *(life.rows.times for life in views)]),
    )
    # Only the last row is marked, so a life that is cut short never reads as a failure.
    last_rows = lengths.cumsum() - 1
    failed, ended = np.zeros(len(readings), np.int64), np.full(len(readings), np.nan)
    failed[last_rows] = [bool(life.failed) for life in views]
    ended[last_rows] = [life.ended_time for life in views]
    columns = reading_columns(manifest, readings)
    # A counted model's dates go last, so that its other columns lie where they do without any.
    dates = [] if manifest.timing else list(columns)[2:3]
    return {name: cells for name, cells in columns.items() if name not in dates} | {
        "life": np.repeat(np.array([life.number for life in views], np.int64), lengths),
        "failed": failed,
        **{name: columns[name] for name in dates},
        "overhauled_at": time_cells(ended),
    }


def _issued(lives: Lives) -> dict[str, Cells]:
    issued = [one for _, life in lives for one in life.issued]
    return {
        "issued_rul": np.array([one and one["rul"] for one in issued], float),
        "issued_lower": np.array([one and one["lower"] for one in issued], float),
        "issued_upper": np.array([one and one["upper"] for one in issued], float),
        "issued_status": [one["status"] if one else "" for one in issued],
        "issued_model": [one["model"] if one else "" for one in issued],
    }


def _sensor_events(
    manifest: Manifest, lives: list[LifeView]
) -> Iterator[tuple[list[str], list[str]]]:
    """For each of an engine's lives: at each row, the sensors that are ignored from there on, and
    those learned afresh there. A fault is repeated at a life's start, so a life reads alone."""
    events = [event for life in lives for event in life.events]
    ignored_before = np.zeros(len(manifest.sensors), bool)
    for life in lives:
        rows = life.rows
        answers = answers_for(manifest.sensors, events, life.number, rows.cycles, rows.times)
        if answers is None or not len(rows):
            yield [""] * len(rows), [""] * len(rows)
            continue
        ignored, relearned = answers == Answer.IGNORE, answers == Answer.RELEARN
        relearned[0] |= ignored_before & ~ignored[0]  # it was mended between the two lives
        ignored_before = ignored[-1]
        broken = ignored & np.diff(ignored, axis=0, prepend=False)
        yield _named(manifest, broken), _named(manifest, relearned)


def _named(manifest: Manifest, marks: Flags) -> list[str]:
    cells = [""] * len(marks)
    for row in np.flatnonzero(marks.any(axis=1)):
        cells[row] = "|".join(manifest.sensors[n].name for n in np.flatnonzero(marks[row]))
    return cells
