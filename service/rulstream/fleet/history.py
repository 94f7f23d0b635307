"""One engine's catalogue in memory, with those of its pages that have been needed.

An edit *reopens* a life from some position on, and changes the records that it then finds there.
`replay` takes all that was reopened through the model, and cuts it into pages again.
"""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from rulstream import metrics
from rulstream.fleet.engines import Engines
from rulstream.fleet.heads import Heads
from rulstream.lives.events import Event
from rulstream.lives.samples import Records, joined
from rulstream.stores.catalogue import EARLIEST, Catalogue, Life, Page
from rulstream.stores.pages import NO_ISSUED, Contents, checksum_of, decode_page

logger = logging.getLogger(__name__)

PAGES_AT_ONCE = 8


class Overtaken(Exception):
    """Another writer has changed the engine since it was loaded."""


class EngineHistory:
    def __init__(self, engines: Engines, head: Heads, held: int, records: int) -> None:
        """The stored window has `held` items, and the highest numbered record is `records`."""
        self.engines, self.head, self.held, self.records = engines, head, held, records
        self.engine_id, self.advancer = head.engine_ids[0], head.advancer
        self.catalogue = Catalogue([self.new_life()])
        self.used: set[int] = set()
        """The numbered records that the stored catalogue needs."""
        self.unreadable: list[bytes] = []
        """To be set aside before anything is written over them."""
        self.reopened: int | None = None
        """The index of the first life that awaits a replay."""
        self.changed = self.must_refile = self.is_answered = False

    @property
    def lives(self) -> list[Life]:
        return self.catalogue.lives

    @property
    def events(self) -> list[Event]:
        return self.catalogue.events

    @property
    def last(self) -> int:
        """The index of the open life."""
        return len(self.lives) - 1

    @property
    def is_empty(self) -> bool:
        return not self.events and not any(page.size for page in self.lives[0].pages)

    def nothing(self) -> Contents:
        return Contents(np.empty(0, self.advancer.record_type), NO_ISSUED)

    def new_life(self) -> Life:
        return Life([Page(_contents=self.nothing())])

    def ends(self) -> list[Event]:
        """The overhaul of each closed life."""
        by_id = {event.id: event for event in self.events}
        return [by_id[life.end] for life in self.lives if life.end]

    def end_cycle(self, index: int) -> int:
        """A life ends at its overhaul's cycle or its last reading, whichever is later."""
        life = self.lives[index]
        end = self.catalogue.event(life.end)
        return max(life.last_cycle, (end and end.cycle) or 0) or life.origin

    def end_times(self) -> list[float]:
        """For each closed life, the latest time that is known to lie in it or before it."""
        pairs = zip(self.ends(), self.lives, strict=False)
        return list(
            accumulate((end.time or life.last_time or EARLIEST for end, life in pairs), max)
        )

    def life_at(self, time: float) -> int:
        """The index of the life that a time falls in."""
        return bisect_left(self.end_times(), time)

    async def load(self, pages: Sequence[Page]) -> None:
        wanted = [page for page in pages if not page.is_loaded]
        for first in range(0, len(wanted), PAGES_AT_ONCE):
            some = wanted[first : first + PAGES_AT_ONCE]
            named = [(self.engine_id, page.number) for page in some]
            blobs = await self.engines.store.load_closed_lives(named)
            for page, blob in zip(some, blobs, strict=True):
                contents = decode_page(blob)
                if blob and contents and checksum_of(blob) == page.checksum:
                    page.contents = contents
                    continue
                if (await self.engines.load([self.engine_id])).tokens != self.head.tokens:
                    raise Overtaken
                page.contents, page.model = self.nothing(), 0
                self.note_damage([blob] if blob else [])

    def note_damage(self, unreadable: list[bytes]) -> None:
        self.unreadable += unreadable
        details = {"engine_id": self.engine_id, "unreadable_rows": len(unreadable)}
        logger.warning("Mended a damaged record", extra=details)
        metrics.REPAIRS.inc()

    def _page_before(self, index: int, position: float) -> int:
        """The last page that starts before a position, and so keeps its start through an edit."""
        firsts = [page.first for page in self.lives[index].pages]
        return max(0, bisect_left(firsts, position) - 1)

    async def records_from(self, index: int, position: float = EARLIEST) -> Records:
        """A life's records from a position on, and some before it."""
        pages = self.lives[index].pages[self._page_before(index, position) :]
        await self.load(pages)
        return joined(*(page.contents.records for page in pages))

    async def reopen(self, index: int, position: float = EARLIEST) -> Contents:
        """Make `records_from` one page that can be changed, and so too each later life."""
        self.reopened = index if self.reopened is None else min(index, self.reopened)
        for life in self.lives[index + 1 :]:
            await self._merge(life, 0)
        await self._merge(self.lives[index], self._page_before(index, position))
        return self.lives[index].pages[-1].contents

    async def _merge(self, life: Life, first: int) -> None:
        pages = life.pages[first:]
        await self.load(pages)
        parts = [page.contents for page in pages]
        if len(parts) > 1:
            records = joined(*(part.records for part in parts))
            issued = joined(*(part.issued for part in parts))
            pages[0].contents = replace(parts[0], records=records, issued=issued)
        pages[0].number, life.scores = 0, {}
        del life.pages[first + 1 :]

    def usable_page(self, index: int, page: int) -> int:
        """The last page up to `page` whose checkpoint is this model's, or else the first."""
        pages, key = self.lives[index].pages, self.engines.format.key
        return next((n for n in range(page, 0, -1) if pages[n].model == key), 0)
