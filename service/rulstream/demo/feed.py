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
from rulstream.errors import Conflict, NotFound, Unavailable
from rulstream.fleet.fleet import Fleet
from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import Manifest
from rulstream.model.simulator import simulate_life
from rulstream.readings import Readings

logger = logging.getLogger(__name__)

ENGINE_IDS = [f"SIM-{number:03}" for number in range(1, 49)]
# The example in the docs. An engine has no RUL between lives, so this one is never overhauled.
EXAMPLE = "SIM-001"
SILENT, DEAD_SENSOR = "SIM-013", "SIM-007"
SILENT_SECONDS = 3 * 3600
VETERANS = ENGINE_IDS[-6:]  # these have failed once already, so live error is known from the start
TICK_SECONDS = 3.0
TICKS_IN_A_LIFE = 200


@dataclass
class Life:
    engine_id: str
    values: Floats
    born: int = 0
    """For a timed bundle, the step at which its age is 0. The demo starts in step 0."""
    sent: int = 0


class Demo:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._manifest = manifest = fleet.model.manifest
        self._rng = np.random.default_rng(0)
        self._lives = {engine_id: self._new_life(engine_id) for engine_id in ENGINE_IDS}
        self._step = manifest.timing.step_seconds if manifest.timing else 1
        self._started = time.time()
        self._silent_steps = math.ceil(SILENT_SECONDS / self._step)
        self._pace = max(1, round(float(np.median(manifest.wear.life_lengths)) / TICKS_IN_A_LIFE))

    async def fill(self) -> None:
        """Bring every engine to its age, from nearly new to nearly failed."""
        ages = self._rng.permutation(np.linspace(0.04, 0.97, len(ENGINE_IDS)))
        shares = dict(zip(ENGINE_IDS, ages.tolist(), strict=True))
        shares |= {EXAMPLE: 0.72, SILENT: 0.9, DEAD_SENSOR: 0.84}
        reached = {name: shares[name] * len(life.values) for name, life in self._lives.items()}
        _kill_a_sensor(self._manifest, self._lives[DEAD_SENSOR].values)
        for name, life in self._lives.items():
            life.born = -int(reached[name]) - self._silent_steps * (name == SILENT)
        present = self._lives
        self._lives = present | {name: self._new_life(name) for name in VETERANS}
        for name, life in self._lives.items():
            life.born = present[name].born - len(life.values) * (name in VETERANS)
            if self._manifest.timing:  # or the age would be unknown
                await self._fleet.overhaul(name, failed=False, time=self._time_of(life.born))
        await self._run_to({name: len(self._lives[name].values) for name in VETERANS})
        for name in VETERANS:
            await self._overhaul(name, present[name])
        await self._run_to(reached)
        await self._backdate(self._lives.pop(SILENT).engine_id)

    async def tick(self) -> None:
        for engine_id, life in self._lives.items():
            if life.sent == len(life.values) and engine_id != EXAMPLE:
                await self._overhaul(engine_id, self._new_life(engine_id))
        await self._run_to({name: life.sent + self._pace for name, life in self._lives.items()})

    def _new_life(self, engine_id: str) -> Life:
        return Life(engine_id, simulate_life(self._manifest, self._rng))

    async def _run_to(self, cycles: dict[str, float]) -> None:
        parts = {
            name: self._readings(self._lives[name], max(1, int(end)))
            for name, end in cycles.items()
        }
        await self._fleet.ingest(Readings.join(list(parts.values())))
        for engine_id, readings in parts.items():
            self._lives[engine_id].sent += len(readings)

    def _readings(self, life: Life, until: int) -> Readings:
        """A timed bundle gets one sample a step, so its clock runs far ahead of ours."""
        values = life.values[life.sent : until]
        cycles, engine_ids = np.arange(len(values)) + life.sent + 1, [life.engine_id] * len(values)
        if not self._manifest.timing:
            return Readings(engine_ids, cycles, values)
        # The running rule's column may not be the model's. Without it, a machine counts as running.
        lacking = len(sample_columns(self._manifest)) - values.shape[1]
        samples = np.pad(values, ((0, 0), (0, lacking)), constant_values=np.nan)
        times = np.array([self._time_of(life.born + cycle) for cycle in cycles.tolist()])
        return Readings(engine_ids, 0 * cycles, samples, times)

    def _time_of(self, step: int) -> float:
        return self._started + step * self._step

    async def _overhaul(self, engine_id: str, following: Life) -> None:
        following.born = self._lives[engine_id].born + self._lives[engine_id].sent
        moment = self._time_of(following.born) if self._manifest.timing else None
        with suppress(NotFound, Conflict):  # a visitor has deleted or overhauled it
            await self._fleet.overhaul(engine_id, failed=True, time=moment)
        self._lives[engine_id] = following

    async def _backdate(self, engine_id: str) -> None:
        engines = self._fleet.engines
        heads = await engines.load([engine_id])
        heads.updated_at[:] -= SILENT_SECONDS
        await engines.commit(heads, [[]])


def _kill_a_sensor(manifest: Manifest, values: Floats) -> None:
    """Late in life, lose the noisiest sensor, unless too few would be left."""
    if len(manifest.sensors) >= 3:
        column = len(manifest.settings) + int(np.argmax(manifest.wear.noise))
        values[len(values) * 3 // 4 :, column] = np.nan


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
