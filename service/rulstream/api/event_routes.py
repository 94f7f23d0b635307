"""What people record about an engine: overhauls, answers to an abnormal sensor, and notes."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request
from pydantic import AfterValidator, BaseModel, Field

from rulstream.api.changes import By, ByQuery, log_change, parse_body
from rulstream.api.examples import json_body
from rulstream.api.parameters import EngineId, Running, example
from rulstream.api.times import Time
from rulstream.errors import InvalidInput
from rulstream.lives import events
from rulstream.readings import ENGINE_ID_RULE, MAX_CYCLE, check_engine_id
from rulstream.schemas import ClosedLife, Event, EventKind, Events, RecordedEvent

router = APIRouter(tags=["events"], prefix="/v1/engines/{engine_id}")

LONGEST_NOTE = 2000


def _check_event_id(event_id: str) -> str:
    """It is part of a path, as an engine's id is."""
    try:
        return check_engine_id(event_id)
    except InvalidInput:
        raise ValueError(ENGINE_ID_RULE) from None


EventId = Annotated[str, AfterValidator(_check_event_id)]
EXAMPLE_OVERHAUL = {"failed": False, "id": "job-1"}
EXAMPLE_NOTE = {"kind": "note", "note": "Greased.", "id": "note-1"}
OverhaulInPath = Annotated[EventId, Path(examples=["job-1"], openapi_examples=example("job-1"))]
EventInPath = Annotated[EventId, Path(examples=["note-1"], openapi_examples=example("note-1"))]


class Report(BaseModel, strict=True, extra="forbid"):
    id: EventId | None = Field(None, description="Your own id for it. A repeated id is a retry.")
    cycle: int | None = Field(None, ge=1, le=MAX_CYCLE, description="Where, for a counted model.")
    time: Time | None = Field(None, description="When. With neither, it is at the last reading.")
    note: str | None = Field(None, max_length=LONGEST_NOTE)
    by: By = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}


class Overhaul(Report):
    failed: bool = Field(description="Whether the life ended in a failure.")


class NewEvent(Report):
    kind: EventKind
    failed: bool | None = Field(None, description="For an overhaul: whether the life failed.")
    sensor: str | None = Field(None, max_length=1000, description="The sensor that it is about.")
    until: Time | None = Field(None, description="When an acknowledgement or work order lapses.")


class Correction(BaseModel, strict=True, extra="forbid"):
    failed: bool
    by: By = None


@router.post("/overhaul", openapi_extra=json_body(Overhaul.model_json_schema(), EXAMPLE_OVERHAUL))
async def post_overhaul(service: Running, engine_id: EngineId, request: Request) -> ClosedLife:
    """End a life at a `cycle` or `time`, or else at its last reading. Later readings belong to
    the next life, whenever they were sent. With an `id`, any retry is safe."""
    overhaul = await parse_body(request, Overhaul)
    return await service.fleet.overhaul(engine_id, **overhaul.given())


@router.post("/events", openapi_extra=json_body(NewEvent.model_json_schema(), EXAMPLE_NOTE))
async def post_event(service: Running, engine_id: EngineId, request: Request) -> RecordedEvent:
    """`sensor_fault` ignores `sensor` from then on, and `new_normal` learns its level afresh.
    `acknowledged` and `work_order` take the engine in hand. With an `id`, any retry is safe."""
    event = await parse_body(request, NewEvent)
    return await service.fleet.add_event(engine_id, events.Event(**event.given()))


@router.get("/events")
async def list_events(service: Running, engine_id: EngineId) -> Events:
    """Oldest first, overhauls included. Ids never change."""
    return {"events": await service.fleet.events(engine_id)}


@router.patch(
    "/events/{event_id}", openapi_extra=json_body(Correction.model_json_schema(), {"failed": True})
)
async def correct_overhaul(
    service: Running, engine_id: EngineId, event_id: OverhaulInPath, request: Request
) -> Event:
    """Change whether the life that this overhaul ended was a failure."""
    correction = await parse_body(request, Correction)
    event = await service.fleet.correct_overhaul(engine_id, event_id, correction.failed)
    log_change("Corrected an overhaul", request, correction.by, event=event)
    return event


@router.delete("/events/{event_id}", status_code=204)
async def withdraw_event(
    service: Running,
    engine_id: EngineId,
    event_id: EventInPath,
    request: Request,
    by: ByQuery = None,
) -> None:
    """Take back this event, and no other. An overhaul's life is joined to the next."""
    event = await service.fleet.withdraw_event(engine_id, event_id)
    log_change("Withdrew an event", request, by, event=event)


@router.delete("/overhauls/{life}", status_code=204)
async def withdraw_overhaul(
    service: Running,
    engine_id: EngineId,
    life: Annotated[int, Path(ge=1, le=MAX_CYCLE, examples=[1], openapi_examples=example(1))],
    request: Request,
    by: ByQuery = None,
) -> None:
    """Take back the overhaul that ended this life. Later lives then move down a number, so prefer
    to withdraw it by its id."""
    event = await service.fleet.withdraw_overhaul(engine_id, life)
    log_change("Withdrew an event", request, by, event=event)
