"""One worker's parts, wired together, and their start and stop."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from rulstream import metrics
from rulstream.errors import CannotStart, RulstreamError, Unavailable
from rulstream.fleet.engines import Engines
from rulstream.fleet.fleet import Fleet
from rulstream.fleet.rescoring import Rescorer
from rulstream.model.bundle import Manifest
from rulstream.model.risk import check_thresholds
from rulstream.model.runtime import Model
from rulstream.monitoring.survey import Surveyor
from rulstream.readings import JsonReading, as_readings
from rulstream.schemas import Prediction
from rulstream.stores import open_store
from rulstream.stores.checked import CheckedStore, WrongStore
from rulstream.worker.batcher import Batcher, delivered
from rulstream.worker.options import ServeOptions

logger = logging.getLogger(__name__)

UPKEEP_SECONDS = 5


class Service:
    def __init__(self, options: ServeOptions, model: Model, store: CheckedStore, name: str) -> None:
        manifest = model.manifest
        warning_at = manifest.warning_at if options.warning_at is None else options.warning_at
        critical_at = manifest.critical_at if options.critical_at is None else options.critical_at
        check_thresholds(warning_at, critical_at, manifest.cap)
        self.options = options
        self.fleet = Fleet(Engines(store, model, warning_at, critical_at), name)
        self.surveyor = Surveyor(self.fleet.engines, options.silent_after)
        self.posts = Batcher("post", partial(self._ingest, replace=False), options.queue, name)
        self.corrections = Batcher(
            "replace", partial(self._ingest, replace=True), options.queue, name
        )
        self.gets = Batcher("get", self.fleet.predictions, options.queue, name)
        # Readiness needs no key: however many ask at once, the store gets one write.
        self._probes = Batcher("ready", self._probe, options.queue, name)

    async def check_ready(self) -> None:
        await delivered(partial(self._probes.submit, "store", None))

    async def _probe(self, askers: Sequence[None]) -> Sequence[None]:
        await self.fleet.store.check()
        return askers

    async def _ingest(
        self, given: Sequence[JsonReading], replace: bool
    ) -> Sequence[Prediction | RulstreamError]:
        readings = as_readings(given)
        outcome = await self.fleet.ingest(readings, replace=replace)
        return [
            outcome.rejected.get(row) or outcome.predictions[engine_id]
            for row, engine_id in enumerate(readings.engine_ids)
        ]


@asynccontextmanager
async def opened(options: ServeOptions, model: Model, fleet: str = "") -> AsyncIterator[Service]:
    """One fleet's service on a store that has been checked, with nothing running yet."""
    _add_aliases(model.manifest, options.renamed_tags.items())
    store = await open_store(options.redis, options.data_dir, options.wait_replicas, fleet)
    try:
        service = Service(options, model, CheckedStore(store, model.manifest), fleet)
        try:
            await service.fleet.store.claim()
        except WrongStore as error:
            raise CannotStart(str(error)) from None
        # The store remembers a column's names, so its events and senders may use any of them.
        schema = service.fleet.store.schema
        pairs = [(name, alias) for name, aliases in schema.aliases.items() for alias in aliases]
        _add_aliases(model.manifest, pairs)
        yield service
    finally:
        await store.close()


def _add_aliases(manifest: Manifest, renamings: Iterable[tuple[str, str]]) -> None:
    """A column that has one name of a pair answers to the other too."""
    for pair in renamings:
        for column in manifest.settings + manifest.sensors:
            names = [column.name, *column.aliases]
            if not set(pair).isdisjoint(names):
                column.aliases += [one for one in pair if one not in names + manifest.column_names]


@asynccontextmanager
async def upkeep(service: Service) -> AsyncIterator[None]:
    metrics.forget_dead_workers()
    chores: list[Callable[[], Awaitable[object]]] = [
        Rescorer(service.fleet.engines).sweep_when_due,
        service.surveyor.refresh_when_due,
    ]
    if service.options.demo:
        from rulstream.demo.feed import run_demo

        chores.append(partial(run_demo, service.fleet))
    tasks = [asyncio.create_task(_repeat(chore)) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await service.surveyor.stop()


async def _repeat(chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await chore()
        except Unavailable as error:
            logger.warning("Background work is waiting: %s", error)
        except Exception:
            logger.exception("Background work failed")
        await asyncio.sleep(UPKEEP_SECONDS)
