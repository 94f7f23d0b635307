"""A simulated fleet that wears out for as long as `rulstream serve --demo` runs."""

import asyncio
import logging
import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Floats
from rulstream.demo.lives import add_departure, lose_a_sensor, made_up_life
from rulstream.demo.pumps import BUNDLE_ID
from rulstream.errors import Conflict, InvalidInput, NotFound, Unavailable
from rulstream.fleet.fleet import Fleet
from rulstream.lives.events import Event
from rulstream.lives.grid import step_numbers
from rulstream.lives.steps import sample_columns
from rulstream.readings import Readings

logger = logging.getLogger(__name__)

ENGINE_IDS = [f"SIM-{number:03}" for number in range(1, 49)]
PUMP_IDS = [f"P-{number:02}" for number in range(1, 17)]
# Places among the ids. The first is the example in the docs: an engine has no RUL between lives,
# so that one is never overhauled.
EXAMPLE, ABNORMAL, DEAD_SENSOR, IN_HAND, SILENT = 0, 3, 6, 8, 12
SHARES_OF_LIFE = {EXAMPLE: 0.72, ABNORMAL: 0.4, DEAD_SENSOR: 0.84, IN_HAND: 0.97, SILENT: 0.9}
VETERAN_SHARE = 1 / 8  # these have failed once already, so live error is known from the start
FAULTY_FOR = 8  # cycles, when the demo starts
SILENT_SECONDS = 3 * 3600
TICK_SECONDS, SAMPLE_SECONDS = 3.0, 30.0
TICKS_IN_A_LIFE = 200


@dataclass
class DemoLife:
    engine_id: str
    values: Floats
    born: int = 0
    """For a timed bundle, the step at which its age is 0. The demo starts in step 0."""
    sent: int = 0


class Demo:
    """Counted engines live a life in ten minutes. Timed ones keep to the clock, as they must."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._manifest = manifest = fleet.model.manifest
        self._rng = np.random.default_rng(0)
        self._ids = PUMP_IDS if manifest.id == BUNDLE_ID else ENGINE_IDS
        self._lives = {engine_id: self._new_life(engine_id) for engine_id in self._ids}
        self._step = manifest.timing.step_seconds if manifest.timing else 1
        self._started = self._sampled = time.time()
        lengths = [len(life.values) for life in self._lives.values()]
        self._pace = max(1, round(float(np.median(lengths)) / TICKS_IN_A_LIFE))

    async def fill(self) -> None:
        """Bring every engine to its age, from nearly new to nearly failed."""
        ids, present, timed = self._ids, self._lives, self._manifest.timing
        shares = dict(enumerate(self._rng.permutation(np.geomspace(0.12, 0.97, len(ids)))))
        shares |= SHARES_OF_LIFE
        ages = {name: int(shares[n] * len(present[name].values)) for n, name in enumerate(ids)}
        dead, abnormal, silent = ids[DEAD_SENSOR], ids[ABNORMAL], ids[SILENT]
        lose_a_sensor(self._manifest, present[dead].values, ages[dead] - FAULTY_FOR)
        add_departure(self._fleet.model, present[abnormal].values, ages[abnormal] - FAULTY_FOR)
        for name, life in present.items():
            life.born = -ages[name]
        present[silent].born -= math.ceil(SILENT_SECONDS / self._step)

        veterans = {name: self._new_life(name) for name in ids[-int(VETERAN_SHARE * len(ids)) :]}
        for name, life in veterans.items():
            life.born = present[name].born - len(life.values)
        self._lives = present | veterans
        for name, life in self._lives.items():
            if timed:  # or the age would be unknown
                await self._fleet.overhaul(name, failed=False, time=self._time_of(life.born))
        await self._run_to({name: len(life.values) for name, life in veterans.items()})
        for name in veterans:
            await self._overhaul(name, present[name])
        await self._run_to(ages)
        await self._fleet.add_event(ids[IN_HAND], Event("work_order", note="A made-up order"))
        del self._lives[silent]
        if not timed:
            await self._backdate(silent)

    async def tick(self) -> None:
        for engine_id, life in self._lives.items():
            if life.sent == len(life.values) and engine_id != self._ids[EXAMPLE]:
                await self._overhaul(engine_id, self._new_life(engine_id))
        if not (timing := self._manifest.timing):
            await self._run_to({name: life.sent + self._pace for name, life in self._lives.items()})
        elif time.time() - self._sampled >= min(self._step, SAMPLE_SECONDS):
            self._sampled = time.time()
            first, present = step_numbers(timing, np.array([self._started, self._sampled])).tolist()
            ages = {name: present - first - life.born for name, life in self._lives.items()}
            for name, life in self._lives.items():
                life.sent = max(0, min(life.sent, ages[name] - 1))  # one more sample of this step
            await self._run_to(ages)

    def _new_life(self, engine_id: str) -> DemoLife:
        return DemoLife(engine_id, made_up_life(self._manifest, self._rng))

    async def _run_to(self, ages: dict[str, int]) -> None:
        parts = {name: self._readings(self._lives[name], age) for name, age in ages.items()}
        await self._fleet.ingest(Readings.join(list(parts.values())))
        for engine_id, readings in parts.items():
            self._lives[engine_id].sent += len(readings)

    def _readings(self, life: DemoLife, until: int) -> Readings:
        values = life.values[life.sent : max(0, until)]
        cycles, engine_ids = np.arange(len(values)) + life.sent + 1, [life.engine_id] * len(values)
        if not self._manifest.timing:
            return Readings(engine_ids, cycles, values)
        # The running rule's column may not be the model's. Without it, a machine counts as running.
        lacking = len(sample_columns(self._manifest)) - values.shape[1]
        samples = np.pad(values, ((0, 0), (0, lacking)), constant_values=np.nan)
        times = np.array([self._time_of(life.born + cycle) for cycle in cycles.tolist()])
        if self._sampled > self._started and len(times):
            times[-1] = self._sampled
        return Readings(engine_ids, 0 * cycles, samples, times)

    def _time_of(self, step: int) -> float:
        return min(self._started + step * self._step, self._sampled)

    async def _overhaul(self, engine_id: str, following: DemoLife) -> None:
        following.born = self._lives[engine_id].born + self._lives[engine_id].sent
        with suppress(NotFound, Conflict, InvalidInput):  # a visitor has deleted or overhauled it
            await self._fleet.overhaul(engine_id, failed=self._manifest.has_rul)
        self._lives[engine_id] = following

    async def _backdate(self, engine_id: str) -> None:
        engines = self._fleet.engines
        heads = await engines.load([engine_id])
        heads.updated_at[:] -= SILENT_SECONDS
        await engines.commit(heads, [[]])


async def run_demo(fleet: Fleet) -> None:
    """Never returns in the one worker that plays the fleet; returns at once in the others."""
    worker = str(os.getpid()).encode()
    if await fleet.store.swap_note("demo", b"", worker) != worker:
        return
    demo = Demo(fleet)
    await demo.fill()
    while True:
        await asyncio.sleep(TICK_SECONDS)
        try:
            await demo.tick()
        except Unavailable as error:
            logger.warning("The simulated fleet is waiting: %s", error)
