"""Finding and removing a wrong reading, and renaming or forgetting an engine."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from rulstream.api.changes import By, ByQuery, log_change, parse_body
from rulstream.api.examples import json_body
from rulstream.api.parameters import EngineId, Running, Turn
from rulstream.api.replies import json_reply
from rulstream.api.times import seconds_of
from rulstream.errors import InvalidInput
from rulstream.readings import ENGINE_ID_RULE, MAX_CYCLE, check_engine_id, timestamp
from rulstream.schemas import Samples

router = APIRouter(tags=["engines"], prefix="/v1/engines/{engine_id}")
timed_router = APIRouter(tags=["engines"], prefix="/v1/engines/{engine_id}")


class Renaming(BaseModel, strict=True, extra="forbid"):
    to: str = Field(description="The engine's new id.")
    by: By = None


@timed_router.get("/samples", response_model=Samples)
async def get_samples(
    service: Running,
    turn: Turn,
    engine_id: EngineId,
    time: Annotated[str | None, Query(max_length=64, description="An RFC 3339 time.")] = None,
) -> Response:
    """A timed engine's samples in the step that holds `time`; by default in its latest step."""
    seconds = None if time is None else _seconds(time, "time:")
    async with turn:
        found = await service.fleet.samples(engine_id, seconds)
        return json_reply(
            {"samples": [{"time": timestamp(at), "values": one} for at, one in found]}
        )


@router.delete("/readings/{when}", status_code=204)
async def withdraw_reading(
    service: Running,
    engine_id: EngineId,
    when: Annotated[
        str, Path(max_length=64, description="A cycle, or an RFC 3339 time.", examples=["1"])
    ],
    request: Request,
    life: Annotated[int | None, Query(ge=1, description="Look only in this life.")] = None,
    by: ByQuery = None,
) -> None:
    """Take back the reading at a cycle, or the samples of that time alone."""
    if when.isascii() and when.isdecimal() and 1 <= int(when) <= MAX_CYCLE:
        await service.fleet.withdraw_reading(engine_id, cycle=int(when), life=life)
    else:
        time = _seconds(when, f"{when!r} is not a cycle, and as a time it")
        await service.fleet.withdraw_reading(engine_id, time=time, life=life)
    log_change("Withdrew a reading", request, by, when=when, life=life)


@router.post(
    "/rename", status_code=204, openapi_extra=json_body(Renaming.model_json_schema(), {"to": "B-2"})
)
async def rename_engine(service: Running, engine_id: EngineId, request: Request) -> None:
    """Move the engine's lives and events to another id. What has already been sent under that id
    is joined to them."""
    renaming = await parse_body(request, Renaming)
    try:
        check_engine_id(renaming.to)
    except InvalidInput:
        raise InvalidInput(f"to: {ENGINE_ID_RULE}") from None
    await service.fleet.rename(engine_id, renaming.to)
    log_change("Renamed an engine", request, renaming.by, to=renaming.to)


@router.delete("", status_code=204)
async def delete_engine(
    service: Running, engine_id: EngineId, request: Request, by: ByQuery = None
) -> None:
    """Forget the engine, with all its lives and events."""
    await service.fleet.delete(engine_id)
    log_change("Deleted an engine", request, by)


def _seconds(text: str, subject: str) -> float:
    try:
        return seconds_of(text)
    except ValueError as error:
        raise InvalidInput(f"{subject} {error}") from None
