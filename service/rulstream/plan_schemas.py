"""The plan, as the HTTP API gives it. The service and the client share these."""

from typing import Literal

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from rulstream.schemas import Reason, Status


class Visit(TypedDict):
    """Order this visit at the review `due_in` cycles from now; 0 is now. `wanted_in` is the same
    with no limit on the slots, and `review` and `wanted_review` are their places in `reviews`.
    `failure_probability` is the chance of a failure before the visit, and `saving` what the visit
    is worth, in planned overhauls. `time` is the last reading's."""

    engine_id: str
    due_in: int
    due_at: str | None
    visit_at: str | None
    wanted_in: int
    failure_probability: float | None
    saving: float
    cycle: int
    rul: float
    lower: float
    upper: float
    status: Status
    silent: bool
    visit_id: str
    action: Literal["overhaul", "stop_or_expedite"]
    time: str | None
    review: int | None
    wanted_review: int


class Inspection(TypedDict):
    """An abnormal engine, to be looked at now. It takes no slot, and may have a visit too."""

    engine_id: str
    visit_id: str
    action: Literal["inspect"]
    due_at: str
    cycle: int
    time: str | None
    status: Status
    silent: bool
    reasons: list[Reason]


UnplannedReason = Literal[
    "no_slot",
    "abnormal",
    "unknown",
    "silent",
    "out_of_sight",
    "can_wait",
    "rescoring",
    "unreadable",
]


class Unplanned(TypedDict):
    """An engine with no visit that a planner should still look at."""

    engine_id: str
    reason: UnplannedReason
    status: Status | None
    time: str | None


class Review(TypedDict):
    """It has dates in a plan by the calendar."""

    due_in: int
    visits: int
    wanted: int
    due_at: str | None
    visit_at: str | None


class PlanSummary(TypedDict):
    """The plan stands `as_of` now or, if every engine is silent, the newest reading. `dated` says
    whether it can take calendar terms. With a model that gives no RUL, it has only inspections."""

    failure_cost: float
    review_every: int | str | None
    lead: int | str | None
    slots: int | None
    horizon: int | None
    model: str
    now: str
    as_of: str
    dated: bool
    visits: int
    stop_or_expedite: int
    inspections: int
    not_due: int
    unplanned_total: int
    slots_needed: int
    too_few_slots: bool
    late: int
    expected_failures: float | None
    reviews: list[Review]
    notices: list[str]


class MaintenancePlan(PlanSummary):
    """`engines` are the visits, soonest first. The `not_due` are healthy, and are not listed."""

    inspect: list[Inspection]
    engines: list[Visit]
    unplanned: list[Unplanned]
