"""One engine: its past, and the reasons for its estimate."""

import math
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from rulstream.api.parameters import EngineId, Running, Turn
from rulstream.api.replies import json_reply
from rulstream.api.words import with_words
from rulstream.model.risk import estimates
from rulstream.readings import MAX_CYCLE, timestamp
from rulstream.schemas import Explanation, History
from rulstream.worker.service import Service

router = APIRouter(tags=["engines"])


@router.get("/v1/engines/{engine_id}/history", response_model=History)
async def get_history(
    service: Running,
    turn: Turn,
    engine_id: EngineId,
    life: Annotated[int | None, Query(ge=1, le=MAX_CYCLE, description="An earlier life.")] = None,
) -> Response:
    """The window's readings, each with the served model's prediction, and the one `issued`."""
    async with turn:
        return json_reply(await _history(service, engine_id, life))


async def _history(service: Service, engine_id: str, life: int | None) -> dict[str, object]:
    found = await service.fleet.life(engine_id, life)
    window = found.rows
    conditions, values = service.fleet.model.conditions, np.ascontiguousarray(window.values)
    settings = service.fleet.model.manifest.settings
    count, has_words = len(settings), any(column.levels for column in settings)
    healthy, spread = conditions.healthy_at(values)
    readings = [
        {
            "cycle": cycle,
            "age": age,
            "time": _written(time),
            "settings": with_words(settings, row[:count]) if has_words else row[:count],
            "sensors": row[count:],
            "rul": rul,
            "lower": lower,
            "upper": upper,
            "drift": drift,
            "doubted": doubted,
            "issued": issued,
        }
        for cycle, age, time, row, (rul, lower, upper), drift, doubted, issued in zip(
            window.cycles.tolist(),
            found.ages.tolist(),
            window.times.tolist(),
            values,
            estimates(window.estimates).tolist(),
            np.ascontiguousarray(((values[:, count:] - healthy) / spread).round(2)),
            np.ascontiguousarray(service.fleet.model.doubted(found.outputs)),
            found.issued,
            strict=True,
        )
    ]
    return {
        "engine_id": engine_id,
        "life": found.number,
        "failed": found.failed,
        "ended_cycle": found.ended_cycle,
        "ended_at": _written(found.ended_time),
        "readings": readings,
    }


def _written(time: float) -> str | None:
    return None if math.isnan(time) else timestamp(time)


@router.get("/v1/engines/{engine_id}/explanation", response_model=Explanation)
async def get_explanation(service: Running, turn: Turn, engine_id: EngineId) -> Response:
    """Which sensors have moved from healthy, and what each costs in cycles."""
    async with turn:
        return json_reply(await service.fleet.explanation(engine_id))
