"""What can be asked about the fleet. No question changes the store."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulstream import schemas
from rulstream.arrays import Floats, Ints
from rulstream.errors import InvalidInput, NotFound, RulstreamError
from rulstream.fleet import event_edits
from rulstream.fleet.engines import Engines, window_groups
from rulstream.fleet.heads import Heads
from rulstream.fleet.history import EngineHistory
from rulstream.fleet.predictions import describe
from rulstream.fleet.replay import latest_issued, readings_of, steps_of
from rulstream.fleet.rescoring import rescored
from rulstream.fleet.revision import Edit, Result, revise
from rulstream.lives.advance import Scored
from rulstream.lives.events import Event, answers_for
from rulstream.lives.samples import Records
from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import STATUSES
from rulstream.model.explanation import explain
from rulstream.model.outputs import LOWER, RUL
from rulstream.model.risk import estimates, failure_probability
from rulstream.schemas import Explanation, Issued, Prediction
from rulstream.stores.earlier_formats import NO_STATUS

UNKNOWN_MODEL = "unknown"


class LifeView(NamedTuple):
    """`failed` is None while the life is open, and `ended_time` NaN unless its overhaul has one."""

    number: int
    failed: bool | None
    ended_cycle: int | None
    ended_time: float
    rows: Scored
    """Its last readings, with the served model's outputs."""
    ages: Ints
    issued: list[Issued | None]
    events: list[Event]

    @property
    def outputs(self) -> Floats:
        return self.rows.outputs


class Queries:
    def __init__(self, engines: Engines) -> None:
        self.engines = engines
        self.store = engines.store
        self.model = engines.model

    async def predictions(
        self, engine_ids: Sequence[str], horizon: int | None = None
    ) -> Sequence[Prediction | RulstreamError]:
        heads = await self.current_heads(list(engine_ids))
        predictions = describe(self.engines, heads)
        if horizon is not None:
            chances = failure_probability(self.model.manifest, heads.outputs, horizon)
            for one, chance in zip(predictions, chances.round(4).tolist(), strict=True):
                is_known = one["rul"] is not None and one["status"] != "abnormal"
                one["failure_probability"] = chance if is_known else None
        return [
            predictions[n] if running else _why_not_running(heads, n)
            for n, running in enumerate(heads.running.tolist())
        ]

    async def current_heads(self, engine_ids: list[str]) -> Heads:
        heads = await self.engines.load(engine_ids)
        for some in window_groups(heads, ~heads.current):
            heads.put(some, await rescored(self.engines, [engine_ids[n] for n in some]))
        return heads

    async def _ask(self, engine_id: str, question: Edit[Result]) -> Result:
        async def if_known(history: EngineHistory) -> Result:
            if not history.head.known[0]:
                raise _why_not_running(history.head, 0)
            return await question(history)

        ((_, answer),) = await revise(self.engines, [engine_id], if_known, save=False)
        return answer

    async def life(self, engine_id: str, life: int | None) -> LifeView:
        """The model's window of one life, by default the open one."""

        async def view(history: EngineHistory) -> LifeView:
            if life and life > len(history.lives):
                raise NotFound(f"life {life} of engine {engine_id!r} is not stored")
            index = life - 1 if life else history.last
            events = event_edits.by_life(history)[index]
            return await self._view(history, index, events, self.model.manifest.window)

        return await self._ask(engine_id, view)

    async def lives(self, engine_ids: list[str]) -> list[list[LifeView]]:
        """All that is kept of every life of each engine, oldest first."""

        async def views(history: EngineHistory) -> list[LifeView]:
            lives = event_edits.by_life(history) if history.head.known[0] else []
            return [await self._view(history, n, events, None) for n, events in enumerate(lives)]

        return [found for _, found in await revise(self.engines, engine_ids, views, save=False)]

    async def _view(
        self, history: EngineHistory, index: int, events: list[Event], most: int | None
    ) -> LifeView:
        await asyncio.sleep(0)  # an engine may have many lives
        life, (rows, issued) = history.lives[index], await readings_of(history, index, most)
        end = events[-1] if life.end else None
        return LifeView(
            index + 1,
            bool(end.failed) if end else None,
            history.end_cycle(index) if end else None,
            end.time if end and end.time is not None else np.nan,
            rows,
            rows.cycles - life.origin,
            self._issued(history, rows, issued),
            events,
        )

    def _issued(self, history: EngineHistory, rows: Scored, issued: Records) -> list[Issued | None]:
        advancer, models = history.advancer, self.store.schema.models
        issued = latest_issued(advancer, issued)
        figures, levels = estimates(issued["estimate"]), issued["status"].astype(np.int64)
        # Earlier formats kept no status, and took it from `lower`.
        passed = sum(figures[:, LOWER] <= at for at in self.engines.scorer.thresholds)
        by_lower = np.array([STATUSES.index(one) for one in ("healthy", "warning", "critical")])
        levels = np.where(levels == NO_STATUS, by_lower[passed], levels)
        found: dict[float, Issued] = {
            step: {
                "rul": rul,
                "lower": lower,
                "upper": upper,
                "status": STATUSES[level],
                "model": models.get(str(issuer), UNKNOWN_MODEL),
            }
            for step, (rul, lower, upper), level, issuer in zip(
                steps_of(advancer, issued["at"]).tolist(),
                np.where(np.isnan(figures), None, figures).tolist(),  # type: ignore[call-overload]
                levels.tolist(),
                issued["issuer"].tolist(),
                strict=True,
            )
        }
        steps = steps_of(advancer, rows.times if advancer.rules else rows.cycles)
        return [found.get(step) for step in steps.tolist()]

    async def events(self, engine_id: str) -> list[schemas.Event]:
        async def listed(history: EngineHistory) -> list[schemas.Event]:
            lives = enumerate(event_edits.by_life(history), 1)
            return [event_edits.shown(history, one, n) for n, events in lives for one in events]

        return await self._ask(engine_id, listed)

    async def samples(
        self, engine_id: str, time: float | None = None
    ) -> list[tuple[float, dict[str, float | str]]]:
        """Those of the step that holds a time, by default the latest step, as they were sent."""
        if not (rules := self.engines.advancer.rules):
            raise InvalidInput("this model's readings carry a cycle, so its history shows them all")

        async def of_the_step(history: EngineHistory) -> Records:
            index = history.last if time is None else history.life_at(time)
            latest = (await history.records_from(index, np.inf))["at"][-1:]
            moment = time if time is not None else float(latest[0]) if len(latest) else 0.0
            # A step is longer than usual where the clocks go back.
            samples = await history.records_from(index, moment - 2 * rules.timing.step_seconds)
            return samples.compress(
                rules.numbers(samples["at"]) == rules.numbers(np.array([moment]))
            )

        manifest, found = self.model.manifest, dict[float, dict[str, float | str]]()
        names = dict(zip(self.store.columns, sample_columns(manifest), strict=True))
        levels = {setting.name: setting.levels for setting in manifest.settings}
        for at, value, column in (await self._ask(engine_id, of_the_step)).tolist():
            values = found.setdefault(at, {})
            if name := names.get(column):
                words = levels.get(name) or ()
                values[name] = (
                    words[int(value)] if 0 <= value < len(words) else float(f"{value:.7g}")
                )
        return list(found.items())

    async def explanation(self, engine_id: str) -> Explanation:
        async def window(history: EngineHistory) -> tuple[EngineHistory, Scored]:
            if not history.head.running[0]:
                raise _why_not_running(history.head, 0)
            rows, _ = await readings_of(history, history.last, self.model.manifest.window)
            return history, rows[
                : int(rows.cycles.searchsorted(history.lives[-1].last_cycle, "right"))
            ]

        history, rows = await self._ask(engine_id, window)
        head, sensors = history.head, self.model.manifest.sensors
        answers = answers_for(sensors, history.events, len(history.lives), rows.cycles, rows.times)
        ages = rows.cycles + history.advancer.shifts(head.progress)
        found = await asyncio.to_thread(explain, self.model, engine_id, ages, rows.values, answers)
        found["cycle"] = int(rows.cycles[-1])
        if found["rul"] is not None and found["healthy_rul"] is not None:
            # The effects are the window's. What came before it is part of the healthy twin.
            rul = float(estimates(head.outputs)[0, RUL])
            found["healthy_rul"] = round(found["healthy_rul"] + rul - found["rul"], 2)
            found["rul"] = rul
        return found


def _why_not_running(heads: Heads, n: int) -> RulstreamError:
    if not heads.readable[n]:
        return heads.refusal(n)
    if heads.lives[n] > 1:
        return NotFound(f"engine {heads.engine_ids[n]!r} has had no reading since its overhaul")
    if heads.known[n]:
        return NotFound(f"engine {heads.engine_ids[n]!r} has not been seen running")
    return NotFound(f"engine {heads.engine_ids[n]!r} is unknown: it has no readings")
