"""Everything that can be asked of the fleet or done to it, in the API's words but with no HTTP."""

import time as clock

import numpy as np

from rulstream import schemas
from rulstream.fleet import event_edits
from rulstream.fleet.engines import Engines
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.ingest import Ingest, Outcome
from rulstream.fleet.queries import Queries
from rulstream.fleet.reading_edits import withdraw_reading
from rulstream.fleet.renaming import rename
from rulstream.fleet.revision import Edit, Result, revise
from rulstream.lives.clock import wrong_times
from rulstream.lives.events import Event
from rulstream.metrics import ReadingCounts
from rulstream.readings import Readings
from rulstream.schemas import ClosedLife, RecordedEvent


class Fleet(Queries):
    def __init__(self, engines: Engines, name: str = "") -> None:
        super().__init__(engines)
        self.counts = ReadingCounts(name)

    async def ingest(self, readings: Readings, *, replace: bool = False) -> Outcome:
        outcome = await Ingest(self.engines, readings, replace).run()
        self.counts.add(outcome.accepted, outcome.duplicates, outcome.rejected.values())
        return outcome

    async def _edit(self, engine_id: str, edit: Edit[Result]) -> tuple[EngineHistory, Result]:
        async def if_readable(history: EngineHistory) -> Result:
            if not history.head.readable[0]:
                raise history.head.refusal(0)
            return await edit(history)

        ((history, result),) = await revise(self.engines, [engine_id], if_readable)
        if not history.changed:  # a retry
            await self.store.confirm([engine_id])
        return history, result

    async def add_event(self, engine_id: str, event: Event) -> RecordedEvent:
        times = np.array([event.time], np.float64)
        for error in wrong_times(self.model.manifest, times, clock.time()).values():
            raise error
        history, (stored, notices) = await self._edit(
            engine_id, lambda one: event_edits.record(one, event_edits.checked(one, event))
        )
        return {**event_edits.shown(history, stored), "engine_id": engine_id, "notices": notices}

    async def overhaul(
        self,
        engine_id: str,
        failed: bool,
        cycle: int | None = None,
        time: float | None = None,
        *,
        id: str = "",
        note: str | None = None,
        by: str | None = None,
    ) -> ClosedLife:
        """End a life at a cycle or time, or else at its last reading."""
        event = Event("overhaul", id, cycle, time, failed=failed, note=note, by=by)
        stored = await self.add_event(engine_id, event)
        return {
            "engine_id": engine_id,
            "life": stored["life"],
            "cycle": stored["cycle"] or 0,
            "time": stored["time"],
            "failed": failed,
            "id": stored["id"],
            "notices": stored["notices"],
        }

    async def correct_overhaul(self, engine_id: str, event_id: str, failed: bool) -> schemas.Event:
        return event_edits.shown(
            *await self._edit(
                engine_id, lambda one: event_edits.correct_overhaul(one, event_id, failed)
            )
        )

    async def withdraw_event(self, engine_id: str, event_id: str) -> schemas.Event:
        """Withdrawing an overhaul joins its life and the next."""
        _, was = await self._edit(
            engine_id, lambda one: event_edits.withdraw(one, event_edits.find(one, event_id))
        )
        return was

    async def withdraw_overhaul(self, engine_id: str, life: int) -> schemas.Event:
        _, was = await self._edit(
            engine_id, lambda one: event_edits.withdraw(one, event_edits.overhaul_of(one, life))
        )
        return was

    async def withdraw_reading(
        self,
        engine_id: str,
        cycle: int | None = None,
        time: float | None = None,
        life: int | None = None,
    ) -> None:
        async def withdraw(history: EngineHistory) -> None:
            if await withdraw_reading(history, cycle, time, life):
                await event_edits.withdraw_unfounded(history)

        await self._edit(engine_id, withdraw)

    async def rename(self, engine_id: str, to: str) -> None:
        await rename(self.engines, engine_id, to)

    async def delete(self, engine_id: str) -> None:
        await self.store.delete(engine_id)
