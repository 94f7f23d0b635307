"""A fleet's plan, in the API's words."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import STATUSES, Manifest
from rulstream.model.risk import estimates
from rulstream.plan_schemas import (
    Inspection,
    PlanSummary,
    Review,
    Unplanned,
    UnplannedReason,
    Visit,
)
from rulstream.planning.reviews import PlanRequest, choose_reviews, has_dates, zone_of
from rulstream.planning.schedule import Schedule, schedule
from rulstream.readings import timestamp
from rulstream.schemas import Reason

LAST_TIME = 253_370_764_800  # the start of the year 9999

FACTS = np.dtype(
    [
        ("cycle", "i8"),
        ("life", "i8"),
        ("status", "i8"),
        ("silent", "?"),
        ("time", "f8"),  # of the last reading; NaN if it has none
        ("heard", "f8"),  # the same, or else when it arrived
        ("pace", "f8"),  # calendar seconds for each cycle; NaN if unknown
    ]
)
_NOTICES: dict[UnplannedReason, str] = {
    "no_slot": "Engines that need a visit and get no slot",
    "unknown": "Engines with no visit, whose readings can't show that they are healthy",
    "silent": "Engines with no visit, which may have run on since they fell silent",
    "out_of_sight": "Engines with no visit, which run too fast for the model to see to the next",
    "rescoring": "Engines left out until this model has rescored them",
    "unreadable": "Engines left out, as their stored readings can't be read",
}
_NO_ROWS, _NO_FIGURES = np.zeros(0, np.int64), np.zeros(0)
_NO_VISITS = Schedule(
    _NO_ROWS, np.zeros(0, bool), _NO_ROWS, _NO_ROWS, _NO_FIGURES, _NO_FIGURES, 0, 0, _NO_ROWS
)


@dataclass(frozen=True)
class RunningEngines:
    """In order of id, as ties must not go by the order in which a store scans."""

    fleet: str
    engine_ids: list[str]
    outputs: Floats
    facts: np.ndarray
    reasons: dict[str, list[Reason]]
    """Of those with an abnormal sensor, which may be critical as well."""
    left_out: dict[str, UnplannedReason]
    """Other engines, of which this model can say nothing."""


class FleetPlan:
    """Its rows are written a slice at a time, so that a large fleet holds up no other request."""

    def __init__(
        self, engines: RunningEngines, manifest: Manifest, asked: PlanRequest, now: float
    ) -> None:
        self._engines, self._facts, self._zone = engines, engines.facts, zone_of(manifest)
        facts, found, reviews = engines.facts, _NO_VISITS, None
        self._is_old = bool(len(facts) and facts["silent"].all())
        self._as_of = as_of = math.floor(facts["heard"].max() if self._is_old else now)
        if manifest.has_rul:
            reviews = choose_reviews(manifest, asked, as_of, facts)
            found = schedule(
                manifest, engines.outputs, reviews.terms, asked.slots, reviews.cycles_to_visits
            )
        self._found, self._reviews = found, reviews
        self.visit_count = int((found.booked < len(reviews.due_in) - 1).sum()) if reviews else 0
        self._abnormal = np.flatnonzero([one in engines.reasons for one in engines.engine_ids])
        self._unplanned = self._why_no_visit()
        not_due = len(facts) - self.visit_count - len(self._unplanned)
        self._unplanned += [(one, why, None) for one, why in engines.left_out.items()]
        self.summary: PlanSummary = {
            "failure_cost": asked.failure_cost,
            "review_every": reviews.review_every if reviews else None,
            "lead": reviews.lead if reviews else None,
            "slots": asked.slots,
            "horizon": int(reviews.due_in[-1]) if reviews else None,
            "model": manifest.id,
            "now": timestamp(int(now)),
            "as_of": self._written(as_of) or "",
            "dated": has_dates(manifest, facts["pace"]),
            "visits": self.visit_count,
            "stop_or_expedite": int(found.expedite.sum()),
            "inspections": len(self._abnormal),
            "not_due": not_due,
            "unplanned_total": len(self._unplanned),
            "slots_needed": found.slots_needed,
            "too_few_slots": found.late > 0,
            "late": found.late,
            "expected_failures": round(float(found.risks.sum()), 2) if reviews else None,
            "reviews": self._each_review(),
            "notices": self._notices(),
        }

    def _is(self, status: str) -> Flags:
        flags: Flags = self._facts["status"] == STATUSES.index(status)
        return flags

    def _why_no_visit(self) -> list[tuple[str, UnplannedReason, int | None]]:
        """With each one's row. Only a healthy engine that is still heard from goes unlisted."""
        wanting, rows = self._found.engines, np.arange(len(self._facts))
        unlisted = ~np.isin(rows, wanting)
        causes: dict[UnplannedReason, Ints] = {"no_slot": wanting[self.visit_count :]}
        doubts: dict[UnplannedReason, Flags] = {
            "abnormal": self._is("abnormal"),
            "unknown": self._is("unknown"),
            "silent": self._facts["silent"],
            "out_of_sight": np.isin(rows, self._found.out_of_sight),
            "can_wait": ~self._is("healthy"),
        }
        for reason, applies in doubts.items():
            causes[reason] = np.flatnonzero(unlisted & applies)
            unlisted &= ~applies
        ids = self._engines.engine_ids
        return [(ids[n], reason, n) for reason, some in causes.items() for n in some.tolist()]

    def _each_review(self) -> list[Review]:
        reviews, found = self._reviews, self._found
        if reviews is None:
            return []
        booked, wanted = (
            np.bincount(which[~found.expedite], minlength=len(reviews.due_in)).tolist()
            for which in (found.booked, found.wanted)
        )
        return [
            {
                "due_in": due_in,
                "visits": booked[n],
                "wanted": wanted[n],
                "due_at": self._written(reviews.review_times[n]),
                "visit_at": self._written(reviews.visit_times[n]),
            }
            for n, due_in in enumerate(reviews.due_in[:-1].tolist())
        ]

    def _notices(self) -> list[str]:
        found, notices = self._found, []
        if self._is_old:
            notices.append(
                f"Every engine is silent, so this plan stands as of the newest reading, at "
                f"{self._written(self._as_of)}. It knows nothing of what has happened since."
            )
        if found.late:
            notices.append(
                f"The slots are too few: it takes {found.slots_needed:,} for no visit to be late. "
                f"Engines that get a late visit or none: {found.late:,}."
            )
        if self._reviews is None:
            notices.append("This model gives no RUL, so the plan has inspections and no overhauls.")
        visited = found.engines[: self.visit_count]
        reasons = Counter(reason for _, reason, _ in self._unplanned)
        counts = {
            "Engines to stop or expedite, as no visit can reach them in time": found.expedite.sum(),
            "Abnormal engines to inspect now, whose risk is not known": (len(self._abnormal)),
            "Visits of silent engines, whose state now is not known": (
                0 if self._is_old else self._facts["silent"][visited].sum()
            ),
            "Visits that rest on doubtful readings, which are worth checking first": (
                self._is("unknown")[visited].sum()
            ),
            "Engines whose pace is not known, and is taken to be the fleet's": (
                self._reviews.unpaced if self._reviews else 0
            ),
        } | {text: reasons[reason] for reason, text in _NOTICES.items()}
        return notices + [f"{text}: {count:,}." for text, count in counts.items() if count]

    def inspections(self, first: int, stop: int) -> list[Inspection]:
        rows, ids = self._abnormal[first:stop], self._engines.engine_ids
        return [
            {
                "engine_id": ids[row],
                "visit_id": self._inspection_id(ids[row], life),
                "action": "inspect",
                "due_at": self.summary["as_of"],
                "cycle": cycle,
                "time": self._written(time),
                "status": STATUSES[status],
                "silent": silent,
                "reasons": self._engines.reasons[ids[row]],
            }
            for row, (cycle, life, status, silent, time, _, _) in zip(
                rows.tolist(), self._facts[rows].tolist(), strict=True
            )
        ]

    def visits(self, first: int, stop: int) -> list[Visit]:
        found, reviews, some = self._found, self._reviews, slice(first, min(stop, self.visit_count))
        if reviews is None:
            return []
        rows, ids = found.engines[some], self._engines.engine_ids
        due_at, visit_at = map(self._all_written, reviews.times_of(rows, found.booked[some]))
        rounded, due_in = estimates(self._engines.outputs[rows]).tolist(), reviews.due_in.tolist()
        booked, wanted = found.booked[some].tolist(), found.wanted[some].tolist()
        risks, savings = found.risks[some].round(4).tolist(), found.savings[some].round(2).tolist()
        visits: list[Visit] = [
            {
                "engine_id": ids[row],
                "due_in": due_in[booked[n]],
                "due_at": due_at[n],
                "visit_at": visit_at[n],
                "wanted_in": due_in[wanted[n]],
                "failure_probability": None if STATUSES[status] == "abnormal" else risks[n],
                "saving": savings[n] + 0.0,  # not -0.0
                "cycle": cycle,
                "rul": rounded[n][0],
                "lower": rounded[n][1],
                "upper": rounded[n][2],
                "status": STATUSES[status],
                "silent": silent,
                "visit_id": self._visit_id(ids[row], "overhaul", life),
                "action": "overhaul",
                "time": self._written(time),
                "review": booked[n],
                "wanted_review": wanted[n],
            }
            for n, (row, (cycle, life, status, silent, time, _, _)) in enumerate(
                zip(rows.tolist(), self._facts[rows].tolist(), strict=True)
            )
        ]
        for n in np.flatnonzero(found.expedite[some]).tolist():
            visit = visits[n]
            visit["action"], visit["review"], visit["visit_at"] = "stop_or_expedite", None, None
            visit["due_in"] = visit["wanted_in"] = 0
            visit["due_at"] = visit["due_at"] and self.summary["as_of"]
        return visits

    def unplanned(self, first: int, stop: int) -> list[Unplanned]:
        return [
            {
                "engine_id": engine_id,
                "reason": reason,
                "status": None if row is None else STATUSES[self._facts["status"][row]],
                "time": None if row is None else self._written(self._facts["time"][row]),
            }
            for engine_id, reason, row in self._unplanned[first:stop]
        ]

    def _visit_id(self, engine_id: str, kind: str, life: int) -> str:
        """A life has one overhaul, so its id holds when the visit moves. No id has a slash."""
        return f"{self._engines.fleet}/{engine_id}/{kind}-{life}".removeprefix("/")

    def _inspection_id(self, engine_id: str, life: int) -> str:
        """A later departure in the same life is another job."""
        reasons = self._engines.reasons[engine_id]
        since = min((one["since"] or 0 for one in reasons if one["kind"] == "departure"), default=0)
        return f"{self._visit_id(engine_id, 'inspection', life)}-{since}"

    def _all_written(self, times: Doubles) -> list[str | None]:
        return [self._written(one) for one in times.tolist()]

    def _written(self, seconds: float) -> str | None:
        """RFC 3339, in the fleet's zone."""
        if not seconds <= LAST_TIME:  # or NaN
            return None
        moment = datetime.fromtimestamp(math.floor(seconds), self._zone)
        return moment.isoformat().replace("+00:00", "Z")
