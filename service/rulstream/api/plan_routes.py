"""Which engines to overhaul, and when."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from rulstream.api.fleet_routes import Download
from rulstream.api.parameters import Running, Turn
from rulstream.api.replies import encode
from rulstream.fleet.plan import FleetPlan, plan_fleet
from rulstream.plan_schemas import MaintenancePlan, Visit
from rulstream.planning.terms import FAILURE_COST, MOST_FAILURE_COST, Terms
from rulstream.tables.writing import Cells, csv_bytes

router = APIRouter(tags=["plan"])

ROWS_AT_ONCE = 250
MOST_SLOTS = 10**9
_NUMBERS = {name for name, kind in Visit.__annotations__.items() if kind in (int, float)}
_WORDS: dict[object, Any] = {None: "", True: "true", False: "false"}

FailureCost = Annotated[
    float,
    Query(ge=1, le=MOST_FAILURE_COST, description="What a failure costs, in planned overhauls."),
]
ReviewEvery = Annotated[
    int | None,
    Query(ge=1, description="Cycles from one review to the next: 10, or less for a cap below 60."),
]
Lead = Annotated[int, Query(ge=0, description="Cycles from ordering a visit to the visit.")]
Slots = Annotated[
    int | None,
    Query(ge=0, le=MOST_SLOTS, description="The most visits at one review; else any number."),
]
Limit = Annotated[
    int | None, Query(ge=0, description="List only so many of `engines`, and of `unplanned`.")
]


async def _asked_plan(
    service: Running,
    turn: Turn,
    failure_cost: FailureCost = FAILURE_COST,
    review_every: ReviewEvery = None,
    lead: Lead = 0,
    slots: Slots = None,
) -> FleetPlan:
    terms = Terms.of(service.fleet.model.manifest.cap, failure_cost, review_every, lead)
    async with turn:
        return await plan_fleet(service.fleet.engines, terms, slots, service.options.silent_after)


AskedPlan = Annotated[FleetPlan, Depends(_asked_plan)]
Slicer = Callable[[int, int], Sequence[Mapping[str, Any]]]


@router.get("/v1/plan", response_model=MaintenancePlan)
async def get_plan(plan: AskedPlan, limit: Limit = None) -> Response:
    """The visits with the lowest expected cost per running cycle, soonest first."""

    async def chunks() -> AsyncIterator[bytes]:
        yield encode(plan.summary).removesuffix(b"}")
        for name, (rows, count) in _lists(plan).items():
            yield b',"%b":[' % name.encode()
            comma = b""
            async for some in _slices(rows, count if limit is None else min(count, limit)):
                yield comma + encode(some)[1:-1]
                comma = b","
            yield b"]"
        yield b"}"

    return StreamingResponse(chunks(), media_type="application/json")


@router.get("/v1/plan.csv", response_class=Download)
async def download_plan(plan: AskedPlan) -> Response:
    """The visits, and after them the unplanned engines with their reasons, for a spreadsheet."""

    async def chunks() -> AsyncIterator[bytes]:
        yield codecs.BOM_UTF8 + csv_bytes(_columns([]))  # Excel takes UTF-8 only with a BOM
        for rows, count in _lists(plan).values():
            async for some in _slices(rows, count):
                yield csv_bytes(_columns(some), header=False)

    return Download(chunks(), headers={"content-disposition": 'attachment; filename="plan.csv"'})


def _lists(plan: FleetPlan) -> dict[str, tuple[Slicer, int]]:
    return {
        "engines": (plan.visits, plan.visit_count),
        "unplanned": (plan.unplanned, plan.unplanned_count),
    }


async def _slices(rows: Slicer, count: int) -> AsyncIterator[Sequence[Mapping[str, Any]]]:
    for first in range(0, count, ROWS_AT_ONCE):
        yield rows(first, min(first + ROWS_AT_ONCE, count))
        await asyncio.sleep(0)


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, Cells]:
    columns: dict[str, Cells] = {}
    for name in [*Visit.__annotations__, "reason"]:
        cells: list[Any] = [row.get(name) for row in rows]
        if name in _NUMBERS and None not in cells:
            columns[name] = np.array(cells)
        else:
            columns[name] = [_WORDS.get(cell, cell) for cell in cells]
    return columns
