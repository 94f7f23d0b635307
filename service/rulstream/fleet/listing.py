"""The fleet as a list: filtered, ordered, counted and cut into pages."""

import time
import unicodedata
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rulstream.arrays import Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.fleet.heads import Heads
from rulstream.fleet.predictions import describe
from rulstream.fleet.queries import Queries
from rulstream.model.bundle import STATUSES
from rulstream.schemas import EnginePage, Prediction, Status
from rulstream.stores.ranks import BAND_SIZE, BETWEEN_LIVES, STATUS_BANDS

Order = Literal["rul", "urgency"]
Place = tuple[int, int, str]
"""Where an engine is in a list: its group, a number that rises with its RUL, and its id."""

EXACT = 0  # the group of the engine whose id is the text searched for
# Engines can share a place in the index, so a page reads a few past its end.
TIES = 8


def waiting(heads: Heads, bands: Ints, silent_before: float, now: float) -> Flags:
    """The running engines that are silent or not healthy, and that nobody has taken up."""
    silent = heads.silent(silent_before)
    found: Flags = silent | (heads.running & (bands != STATUS_BANDS["healthy"]))
    for n, event in heads.takers(now).items():
        # Otherwise an acknowledgement that never runs out would hide any later silence for good.
        was_reporting = (event.recorded_at or 0) <= heads.updated_at[n]
        found[n] = silent[n] and was_reporting and event.until is None
    return found


@dataclass(frozen=True)
class Filters:
    status: Status | None = None
    search: str = ""
    silent: bool | None = None
    in_shop: bool | None = None
    order: Order = "rul"
    in_hand: bool | None = None
    waiting: bool | None = None

    @property
    def read_every_engine(self) -> bool:
        return bool(self.search) or {self.silent, self.in_hand, self.waiting} != {None}

    def groups(self) -> dict[int, int]:
        """For each band of the index that holds matches, the group that it is listed in."""
        groups = {}
        for status, band in STATUS_BANDS.items():
            if self.status in (None, status) and not self.in_shop:
                urgent = len(STATUSES) - STATUSES.index(status)
                groups[band] = urgent if self.order == "urgency" else 1
        if self.in_shop is not False and not self.status:
            groups[BETWEEN_LIVES] = len(STATUSES) + 1
        return groups


class Listed(NamedTuple):
    place: Place
    prediction: Prediction
    silent: bool


class Listing:
    def __init__(self, fleet: Queries, filters: Filters, silent_after: float = np.inf) -> None:
        self._fleet, self._store, self._filters = fleet, fleet.store, filters
        self._groups, self._needle = filters.groups(), _folded(filters.search)
        self._now = time.time()
        self._silent_before = self._now - silent_after

    async def page(self, limit: int, cursor: str | None = None) -> EnginePage:
        after = _parse_cursor(cursor)
        if self._filters.read_every_engine:
            matches = {one[2]: one async for _, some in self._scan() for one in some}
            total, places = len(matches), sorted(one for one in matches.values() if one > after)
        else:
            counts = await self._store.counts()
            total = sum(counts[band] for band in self._groups)
            places = await self._next_in_index(after, limit)
        following = None
        if len(places) > limit:
            group, place, engine_id = places[limit - 1]
            following = f"{group}-{place}-{engine_id.encode().hex()}"
        found = self._listed(*await self._matching([one[2] for one in places[:limit]]))
        engines = [one.prediction for one in sorted(found, key=lambda one: one.place)]
        return {"engines": engines, "next": following, "total": total}

    async def everyone(self) -> AsyncIterator[list[Listed]]:
        """Each match at least once. Pages would miss an engine whose RUL fell meanwhile."""
        async for heads, places in self._scan():
            yield self._listed(heads, places)

    async def _scan(self) -> AsyncIterator[tuple[Heads, list[Place]]]:
        cursor = None
        while True:
            engine_ids, cursor = await self._store.scan(cursor)
            if wanted := [one for one in engine_ids if self._needle in _folded(one)]:
                yield await self._matching(wanted)
            if cursor is None:
                return

    async def _next_in_index(self, after: Place, limit: int) -> list[Place]:
        """More than `limit`, if there are that many."""
        places: list[Place] = []
        for group in sorted(set(self._groups.values())):
            if group >= after[0] and len(places) <= limit:
                bands = [band for band, its_group in self._groups.items() if its_group == group]
                start = after[1] if group == after[0] else 0
                ranked = await self._store.ranked(bands, start, limit + TIES)
                places += [(group, *entry) for entry in ranked if (group, *entry) > after]
        return places

    async def _matching(self, engine_ids: list[str]) -> tuple[Heads, list[Place]]:
        """The index trails while a new model rescores the fleet; the heads never do."""
        filters, heads = self._filters, await self._fleet.current_heads(engine_ids)
        bands = self._fleet.engines.scorer.bands(heads)
        kept = heads.known & np.isin(bands, list(self._groups))
        if filters.silent is not None:
            kept &= heads.silent(self._silent_before) == filters.silent
        if filters.in_hand is not None:
            kept &= heads.in_hand(self._now) == filters.in_hand
        if filters.waiting is not None:
            kept &= waiting(heads, bands, self._silent_before, self._now) == filters.waiting
        heads = heads.only(kept)
        ranks = zip(bands[kept].tolist(), heads.places().tolist(), heads.engine_ids, strict=True)
        return heads, [(self._group(band, name), place, name) for band, place, name in ranks]

    def _group(self, band: int, engine_id: str) -> int:
        return EXACT if self._needle and _folded(engine_id) == self._needle else self._groups[band]

    def _listed(self, heads: Heads, places: list[Place]) -> list[Listed]:
        silence = heads.silent(self._silent_before).tolist()
        return list(map(Listed, places, describe(self._fleet.engines, heads), silence))


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).lower()


def _parse_cursor(cursor: str | None) -> Place:
    if not cursor:
        return EXACT, 0, ""
    try:
        group, place, name = cursor.split("-")
        return int(group), int(place) % BAND_SIZE, bytes.fromhex(name).decode()
    except ValueError as error:
        raise InvalidInput("cursor: use the `next` of an earlier reply") from error
