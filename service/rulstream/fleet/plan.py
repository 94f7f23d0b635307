"""The plan for the stored fleet, in the API's words."""

import asyncio
import itertools
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.fleet.engines import Engines, window_groups
from rulstream.fleet.heads import Heads
from rulstream.fleet.rescoring import rescored
from rulstream.model.bundle import STATUSES, Manifest
from rulstream.model.risk import estimates
from rulstream.plan_schemas import PlanSummary, Review, Unplanned, UnplannedReason, Visit
from rulstream.planning.schedule import schedule
from rulstream.planning.terms import Terms
from rulstream.readings import timestamp

# One plan replays at most about this many engines that another model scored. The rest must wait
# for the rescoring in the background.
MOST_RESCORED = 500
LAST_TIME = 253_402_300_799  # the end of the year 9999

_FACTS = np.dtype(
    [("cycle", "i8"), ("status", "i8"), ("silent", "?"), ("time", "f8"), ("pace", "f8")]
)
_NOTICES: dict[UnplannedReason, str] = {
    "no_slot": "Engines that need a visit and get no slot",
    "unknown": "Engines with no visit, whose readings can't show that they are healthy",
    "silent": "Engines with no visit, which may have run on since they fell silent",
    "rescoring": "Engines left out until this model has rescored them",
    "unreadable": "Engines left out, as their stored readings can't be read",
}


@dataclass
class _Gathered:
    """The running engines that this model has scored, and those that can't be planned."""

    places: dict[str, int] = field(default_factory=dict)
    """Each engine's row in the arrays, once they are joined. A scan may meet an engine twice."""
    outputs: list[Floats] = field(default_factory=list)
    facts: list[np.ndarray] = field(default_factory=list)
    left_out: dict[str, UnplannedReason] = field(default_factory=dict)


async def plan_fleet(
    engines: Engines, terms: Terms, slots: int | None, silent_after: float
) -> "FleetPlan":
    now = time.time()
    gathered = await _gather(engines, now - silent_after)
    return await asyncio.to_thread(FleetPlan, gathered, engines.model.manifest, terms, slots, now)


async def _gather(engines: Engines, silent_before: float) -> _Gathered:
    width, may_rescore = engines.model.manifest.quantiles.stop, MOST_RESCORED
    gathered, rows = _Gathered(), itertools.count()
    async for heads in engines.walk():
        for some in window_groups(heads, ~heads.current & heads.readable):
            if may_rescore > 0:
                fresh = await rescored(engines, [heads.engine_ids[n] for n in some])
                heads.put(some, fresh)
                may_rescore -= len(some)
        for n in np.flatnonzero(~heads.current).tolist():
            if not heads.readable[n]:
                gathered.left_out[heads.engine_ids[n]] = "unreadable"
            elif heads.running[n] or (heads.blank[n] and may_rescore <= 0):
                gathered.left_out[heads.engine_ids[n]] = "rescoring"
        heads = heads.only(heads.running & heads.current)
        gathered.places.update(zip(heads.engine_ids, rows, strict=False))
        gathered.outputs.append(heads.outputs[:, :width].copy())
        gathered.facts.append(_facts(engines, heads, silent_before))
    return gathered


def _facts(engines: Engines, heads: Heads, silent_before: float) -> np.ndarray:
    facts = np.empty(len(heads), _FACTS)
    facts["cycle"], facts["status"] = heads.last.cycles, engines.scorer.statuses(heads)
    facts["silent"] = heads.silent(silent_before)
    facts["time"], facts["pace"] = heads.times, heads.pace
    return facts


class FleetPlan:
    """Its rows are written a slice at a time, so that a large fleet holds up no other request."""

    def __init__(
        self, gathered: _Gathered, manifest: Manifest, terms: Terms, slots: int | None, now: float
    ) -> None:
        # Ties go by id, as each store scans in its own order.
        self._engine_ids = sorted(gathered.places)
        rows = np.array([gathered.places[one] for one in self._engine_ids], np.int64)
        self._outputs = np.concatenate(gathered.outputs)[rows]
        self._facts = np.concatenate(gathered.facts)[rows]
        self._found = found = schedule(manifest, self._outputs, terms, slots)
        self._terms = terms
        horizon = int(terms.reviews[-1])
        self.visit_count = int((found.due_in < horizon).sum())
        self._reasons = self._why_no_visit()
        not_due = len(rows) - self.visit_count - len(self._reasons)
        self._reasons |= {
            one: reason for one, reason in gathered.left_out.items() if one not in gathered.places
        }
        self._unplanned_ids = list(self._reasons)
        self.unplanned_count = len(self._reasons)
        too_few = slots is not None and slots < found.slots_needed
        self.summary: PlanSummary = {
            "failure_cost": terms.failure_cost,
            "review_every": terms.review_every,
            "lead": terms.lead,
            "slots": slots,
            "horizon": horizon,
            "model": manifest.id,
            "now": timestamp(int(now)),
            "visits": self.visit_count,
            "not_due": not_due,
            "unplanned_total": self.unplanned_count,
            "slots_needed": found.slots_needed,
            "too_few_slots": too_few,
            "expected_failures": round(float(found.risks.sum()), 2),
            "reviews": self._reviews(),
            "notices": self._notices(too_few),
        }

    def _why_no_visit(self) -> dict[str, UnplannedReason]:
        """Only a healthy engine that is still heard from goes unlisted."""
        facts, wanting = self._facts, self._found.engines
        unlisted = np.ones(len(facts), bool)
        unlisted[wanting] = False
        causes: dict[UnplannedReason, Ints] = {"no_slot": wanting[self.visit_count :]}
        doubts: dict[UnplannedReason, Flags] = {
            "unknown": facts["status"] == STATUSES.index("unknown"),
            "silent": facts["silent"],
            "can_wait": facts["status"] != STATUSES.index("healthy"),
        }
        for reason, applies in doubts.items():
            causes[reason] = np.flatnonzero(unlisted & applies)
            unlisted &= ~applies
        ids = self._engine_ids
        return {ids[n]: reason for reason, rows in causes.items() for n in rows.tolist()}

    def _reviews(self) -> list[Review]:
        reviews, every = self._terms.reviews, self._terms.review_every
        booked, wanted = (
            np.bincount(cycles // every, minlength=len(reviews)).tolist()
            for cycles in (self._found.due_in, self._found.wanted_in)
        )
        return [
            {"due_in": due_in, "visits": booked[n], "wanted": wanted[n]}
            for n, due_in in enumerate(reviews[:-1].tolist())
        ]

    def _notices(self, too_few: bool) -> list[str]:
        found, visits = self._found, slice(self.visit_count)
        facts = self._facts[found.engines[visits]]
        reasons = Counter(self._reasons.values())
        counts = {
            "Visits later than their engines need": (found.due_in > found.wanted_in)[visits].sum(),
            "Visits that will probably come after the failure": (found.risks[visits] > 0.5).sum(),
            "Visits of silent engines, which are due sooner if they have run on": (
                facts["silent"].sum()
            ),
            "Visits that rest on doubtful readings, which are worth checking first": (
                facts["status"] == STATUSES.index("unknown")
            ).sum(),
        } | {text: reasons[reason] for reason, text in _NOTICES.items()}
        shortage = (
            f"The slots are too few: it takes {found.slots_needed:,} for no visit to be late."
        )
        return [shortage] * too_few + [f"{text}: {n:,}." for text, n in counts.items() if n]

    def visits(self, first: int, stop: int) -> list[Visit]:
        found, some = self._found, slice(first, min(stop, self.visit_count))
        rows, due_in = found.engines[some], found.due_in[some]
        facts = self._facts[rows]
        due_at, visit_at = (
            _dates(facts["time"] + facts["pace"] * (due_in + lead))
            for lead in (0, self._terms.lead)
        )
        rounded = estimates(self._outputs[rows]).tolist()
        due, wanted = due_in.tolist(), found.wanted_in[some].tolist()
        risks, savings = found.risks[some].round(4).tolist(), found.savings[some].round(2).tolist()
        return [
            {
                "engine_id": self._engine_ids[row],
                "due_in": due[n],
                "due_at": due_at[n],
                "visit_at": visit_at[n],
                "wanted_in": wanted[n],
                "failure_probability": risks[n],
                "saving": savings[n] + 0.0,  # not -0.0
                "cycle": cycle,
                "rul": rounded[n][0],
                "lower": rounded[n][1],
                "upper": rounded[n][2],
                "status": STATUSES[status],
                "silent": silent,
            }
            for n, (row, (cycle, status, silent, _, _)) in enumerate(
                zip(rows.tolist(), facts.tolist(), strict=True)
            )
        ]

    def unplanned(self, first: int, stop: int) -> list[Unplanned]:
        engine_ids = self._unplanned_ids[first:stop]
        return [{"engine_id": one, "reason": self._reasons[one]} for one in engine_ids]


def _dates(seconds: Doubles) -> list[str | None]:
    return [timestamp(int(one)) if one <= LAST_TIME else None for one in seconds.tolist()]
