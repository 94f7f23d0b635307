"""Which engines to overhaul, and when."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from rulstream.api.fleet_routes import Download
from rulstream.api.parameters import Running, Turn
from rulstream.api.replies import encode
from rulstream.fleet.plan import plan_fleet
from rulstream.plan_schemas import MaintenancePlan
from rulstream.planning.calendar import parse_first_review, parse_term
from rulstream.planning.plan import FleetPlan
from rulstream.planning.reviews import PlanRequest, zone_of
from rulstream.planning.terms import FAILURE_COST, MOST_FAILURE_COST
from rulstream.tables.writing import Cells, csv_bytes

router = APIRouter(tags=["plan"])

ROWS_AT_ONCE = 250
MOST_SLOTS = 10**9
_NUMBERS = [
    "due_in",
    "wanted_in",
    "failure_probability",
    "saving",
    "cycle",
    "rul",
    "lower",
    "upper",
]
_COLUMNS = ["engine_id", "due_in", "due_at", "visit_at", *_NUMBERS[1:], "status", "silent"]
_COLUMNS += ["reason", "visit_id", "action", "time", "as_of", "note"]
_WORDS: dict[object, Any] = {None: "", True: "true", False: "false"}

FailureCost = Annotated[
    float,
    Query(ge=1, le=MOST_FAILURE_COST, description="What a failure costs, in planned overhauls."),
]
ReviewEvery = Annotated[
    str | None,
    Query(
        max_length=32,
        description="From one review to the next: cycles, or calendar time such as 7d. "
        "Else 10 cycles, or fewer for a cap below 60.",
    ),
]
Lead = Annotated[
    str, Query(max_length=32, description="From ordering a visit to the visit: cycles, or as 14d.")
]
FirstReview = Annotated[
    str | None,
    Query(max_length=40, description="The date of a review, as 2027-03-01. Else today."),
]
PreferCalendar = Annotated[
    bool, Query(description="With no term in cycles, plan by the calendar if engines have times.")
]
Slots = Annotated[
    int | None,
    Query(ge=0, le=MOST_SLOTS, description="The most visits at one review; else any number."),
]
Limit = Annotated[
    int | None, Query(ge=0, description="List only so many in each of the three lists.")
]


async def _asked_plan(
    request: Request,
    service: Running,
    turn: Turn,
    failure_cost: FailureCost = FAILURE_COST,
    review_every: ReviewEvery = None,
    lead: Lead = "0",
    first_review: FirstReview = None,
    slots: Slots = None,
    prefer_calendar: PreferCalendar = False,
) -> FleetPlan:
    zone = zone_of(service.fleet.model.manifest)
    asked = PlanRequest(
        failure_cost,
        None if review_every is None else parse_term("review_every", review_every),
        parse_term("lead", lead),
        None if first_review is None else parse_first_review(first_review, zone),
        slots,
        prefer_calendar,
    )
    silent_after, fleet = service.options.silent_after, request.scope["fleet"]
    async with turn:
        return await plan_fleet(service.fleet.engines, asked, silent_after, fleet)


AskedPlan = Annotated[FleetPlan, Depends(_asked_plan)]
Slicer = Callable[[int, int], Sequence[Mapping[str, Any]]]


@router.get("/v1/plan", response_model=MaintenancePlan)
async def get_plan(plan: AskedPlan, limit: Limit = None) -> Response:
    """What to inspect now, and the visits with the lowest expected cost per running cycle."""
    lists: dict[str, tuple[Slicer, int]] = {
        "inspect": (plan.inspections, plan.summary["inspections"]),
        "engines": (plan.visits, plan.summary["visits"]),
        "unplanned": (plan.unplanned, plan.summary["unplanned_total"]),
    }

    async def chunks() -> AsyncIterator[bytes]:
        yield encode(plan.summary).removesuffix(b"}")
        for name, (rows, count) in lists.items():
            yield b',"%b":[' % name.encode()
            comma = b""
            async for some in _slices(rows, 0, count if limit is None else min(count, limit)):
                yield comma + encode(some)[1:-1]
                comma = b","
            yield b"]"
        yield b"}"

    return StreamingResponse(chunks(), media_type="application/json")


@router.get("/v1/plan.csv", response_class=Download)
async def download_plan(plan: AskedPlan) -> Response:
    """Engines to stop or expedite, inspections, visits, and then the unplanned engines."""
    summary = plan.summary
    parts: list[tuple[Slicer, int, int]] = [
        (plan.visits, 0, summary["stop_or_expedite"]),
        (plan.inspections, 0, summary["inspections"]),
        (plan.visits, summary["stop_or_expedite"], summary["visits"]),
        (plan.unplanned, 0, summary["unplanned_total"]),
    ]

    async def chunks() -> AsyncIterator[bytes]:
        yield codecs.BOM_UTF8 + csv_bytes(_columns([], ""))  # Excel takes UTF-8 only with a BOM
        for part in parts:
            async for some in _slices(*part):
                yield csv_bytes(_columns(some, summary["as_of"]), header=False)

    return Download(chunks(), headers={"content-disposition": 'attachment; filename="plan.csv"'})


async def _slices(
    rows: Slicer, start: int, stop: int
) -> AsyncIterator[Sequence[Mapping[str, Any]]]:
    for first in range(start, stop, ROWS_AT_ONCE):
        yield rows(first, min(first + ROWS_AT_ONCE, stop))
        await asyncio.sleep(0)


def _columns(rows: Sequence[Mapping[str, Any]], as_of: str) -> dict[str, Cells]:
    rows = [row for row in rows if row.get("reason") != "abnormal"]  # they have an inspection's row
    columns: dict[str, Cells] = {}
    for name in _COLUMNS:
        cells: list[Any] = [row.get(name) for row in rows]
        if name in _NUMBERS:
            columns[name] = np.array([np.nan if cell is None else cell for cell in cells])
        else:
            columns[name] = [_WORDS.get(cell, cell) for cell in cells]
    columns["as_of"] = [as_of] * len(rows)
    columns["note"] = ["; ".join(one["text"] for one in row.get("reasons", ())) for row in rows]
    return columns
