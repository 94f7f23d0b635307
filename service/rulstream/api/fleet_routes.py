"""All the engines at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from rulstream.api.parameters import Cursor, Running, Turn
from rulstream.api.replies import json_reply
from rulstream.fleet.listing import Filters, Listed, Listing, Order, Place
from rulstream.readings import MAX_ID_LENGTH
from rulstream.schemas import EngineIds, EnginePage, FleetSummary, Status
from rulstream.tables.writing import Cells, csv_bytes

router = APIRouter(tags=["fleet"])

MAX_PAGE = 1000


async def _filters(
    status: Status | None = None,
    search: Annotated[
        str,
        Query(
            max_length=MAX_ID_LENGTH,
            description="Keep the ids that contain this text, in any case. An exact id is first.",
        ),
    ] = "",
    silent: Annotated[
        bool | None, Query(description="Keep, or leave out, engines with no recent reading.")
    ] = None,
    in_shop: Annotated[
        bool | None, Query(description="Keep, or leave out, engines between two lives.")
    ] = None,
    in_hand: Annotated[
        bool | None, Query(description="Keep, or leave out, engines that someone has taken up.")
    ] = None,
    waiting: Annotated[
        bool | None, Query(description="The same for those silent or not healthy, and not in hand.")
    ] = None,
    order: Annotated[
        Order, Query(description="`urgency`: the worst status first, and each status by RUL.")
    ] = "rul",
) -> Filters:
    return Filters(status, search, silent, in_shop, order, in_hand, waiting)


Wanted = Annotated[Filters, Depends(_filters)]


@router.get("/v1/engines", response_model=EnginePage)
async def list_engines(
    service: Running,
    turn: Turn,
    filters: Wanted,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    cursor: Cursor = None,
) -> Response:
    """Engines by rising RUL, or with none by falling `anomaly`; after them those in the shop."""
    listing = Listing(service.fleet, filters, service.options.silent_after)
    async with turn if filters.read_every_engine else nullcontext():
        return json_reply(await listing.page(limit, cursor))


@router.get("/v1/engine-ids")
async def list_engine_ids(service: Running, cursor: Cursor = None) -> EngineIds:
    """Every id at least once, however the RULs move meanwhile, with engines between lives."""
    engine_ids, following = await service.fleet.store.scan(cursor)
    return {"engine_ids": engine_ids, "next": following}


@router.get("/v1/fleet")
async def get_fleet(service: Running) -> FleetSummary:
    """Counts by status, and how many engines are expected to fail soon."""
    return await service.surveyor.summary(simulated=service.options.demo)


class Download(StreamingResponse):
    media_type = "text/csv"


@router.get("/v1/fleet.csv", response_class=Download)
async def download_fleet(service: Running, turn: Turn, filters: Wanted) -> Response:
    """The whole list, for a spreadsheet. An engine in the shop has no RUL or status."""
    timing = service.fleet.model.manifest.timing
    zone = ZoneInfo(timing.timezone if timing else "UTC")
    lines: dict[str, tuple[Place, bytes]] = {}
    async with turn:
        async for some in Listing(service.fleet, filters, service.options.silent_after).everyone():
            written = csv_bytes(_columns(some, zone), header=False).splitlines(keepends=True)
            for one, line in zip(some, written, strict=True):
                lines[one.prediction["engine_id"]] = one.place, line
    ranked = [line for _, line in sorted(lines.values())]

    async def chunks() -> AsyncIterator[bytes]:
        yield b"\xef\xbb\xbf" + csv_bytes(_columns([], zone))  # Excel takes UTF-8 only with a BOM
        for first in range(0, len(ranked), MAX_PAGE):
            yield b"".join(ranked[first : first + MAX_PAGE])
            await asyncio.sleep(0)

    return Download(chunks(), headers={"content-disposition": 'attachment; filename="fleet.csv"'})


def _columns(listed: list[Listed], zone: ZoneInfo) -> dict[str, Cells]:
    engines = [one.prediction for one in listed]
    in_shop = np.array([not one["readings"] for one in engines], bool)

    def figures(values: list[float | None]) -> Cells:
        return np.where(in_shop, np.nan, np.array(values, float))

    return {
        "engine_id": [one["engine_id"] for one in engines],
        "cycle": np.array([one["cycle"] for one in engines]),
        "rul": figures([one["rul"] for one in engines]),
        "lower": figures([one["lower"] for one in engines]),
        "upper": figures([one["upper"] for one in engines]),
        "status": [one["status"] if one["readings"] else "" for one in engines],
        "capped": [str(one["capped"]).lower() for one in engines],
        "updated_at": [_local(one["updated_at"], zone) for one in engines],
        "warnings": [_one_line(one["warnings"]) for one in engines],
        "silent": [str(one.silent).lower() for one in listed],
        "in_shop": [str(not one["readings"]).lower() for one in engines],
        "time": [_local(one["time"], zone) for one in engines],
        "anomaly": figures([one["anomaly"] for one in engines]),
        "reasons": [_one_line([reason["text"] for reason in one["reasons"]]) for one in engines],
        "standing_since": [_local(one["standing_since"], zone) for one in engines],
        "in_hand": [one["in_hand"]["kind"] if one["in_hand"] else "" for one in engines],
    }


def _one_line(texts: list[str]) -> str:
    """A text may quote a name with a line break in it, and each engine has one line."""
    return " ".join("; ".join(texts).splitlines())


def _local(time: str | None, zone: ZoneInfo) -> str:
    if time is None or zone.key == "UTC":
        return time or ""
    return datetime.fromisoformat(time).astimezone(zone).isoformat()
