"""The stored fleet, gathered for its plan."""

import asyncio
import itertools
import time

import numpy as np

from rulstream.fleet.engines import Engines, window_groups
from rulstream.fleet.heads import Heads
from rulstream.fleet.predictions import describe
from rulstream.fleet.rescoring import rescored
from rulstream.model.outputs import ABNORMAL
from rulstream.plan_schemas import UnplannedReason
from rulstream.planning.plan import FACTS, FleetPlan, RunningEngines
from rulstream.planning.reviews import PlanRequest
from rulstream.schemas import Reason

# One plan replays at most about this many engines that another model scored. The rest must wait
# for the rescoring in the background.
MOST_RESCORED = 500


async def plan_fleet(
    engines: Engines, asked: PlanRequest, silent_after: float, fleet: str = ""
) -> FleetPlan:
    now = time.time()
    running = await _gather(engines, now - silent_after, fleet)
    return await asyncio.to_thread(FleetPlan, running, engines.model.manifest, asked, now)


async def _gather(engines: Engines, silent_before: float, fleet: str) -> RunningEngines:
    width, may_rescore = engines.model.manifest.quantiles.stop, MOST_RESCORED
    places: dict[str, int] = {}  # a scan may meet an engine twice
    reasons: dict[str, list[Reason]] = {}
    left_out: dict[str, UnplannedReason] = {}
    outputs, facts, rows = [], [], itertools.count()
    async for heads in engines.walk():
        for some in window_groups(heads, ~heads.current & heads.readable):
            if may_rescore > 0:
                heads.put(some, await rescored(engines, [heads.engine_ids[n] for n in some]))
                may_rescore -= len(some)
        for n in np.flatnonzero(~heads.current).tolist():
            if not heads.readable[n]:
                left_out[heads.engine_ids[n]] = "unreadable"
            elif heads.running[n] or (heads.blank[n] and may_rescore <= 0):
                left_out[heads.engine_ids[n]] = "rescoring"
        heads = heads.only(heads.running & heads.current)
        places.update(zip(heads.engine_ids, rows, strict=False))
        outputs.append(heads.outputs[:, :width].copy())
        facts.append(_facts(engines, heads, silent_before))
        abnormal = heads.only(heads.outputs[:, width + ABNORMAL] > 0)
        reasons |= {one["engine_id"]: one["reasons"] for one in describe(engines, abnormal)}
    engine_ids = sorted(places)
    order = np.array([places[one] for one in engine_ids], np.int64)
    left_out = {one: reason for one, reason in left_out.items() if one not in places}
    joined = np.concatenate(outputs)[order], np.concatenate(facts)[order]
    return RunningEngines(fleet, engine_ids, *joined, reasons, left_out)


def _facts(engines: Engines, heads: Heads, silent_before: float) -> np.ndarray:
    facts = np.empty(len(heads), FACTS)
    facts["cycle"], facts["life"] = heads.last.cycles, heads.lives
    facts["status"], facts["silent"] = engines.scorer.statuses(heads), heads.silent(silent_before)
    facts["time"], facts["pace"] = heads.times, heads.pace
    facts["heard"] = np.where(np.isnan(heads.times), heads.updated_at, heads.times)
    return facts
