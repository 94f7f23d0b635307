"""The plan, as the HTTP API gives it. The service and the client share these."""

from typing import Literal

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from rulstream.schemas import Status


class Visit(TypedDict):
    """Order this visit at the review `due_in` cycles after the engine's last reading; 0 is now.
    `wanted_in` is the same with no limit on the slots. `failure_probability` is the chance of a
    failure before the visit, and `saving` what the visit is worth, in planned overhauls."""

    engine_id: str
    due_in: int
    due_at: str | None
    visit_at: str | None
    wanted_in: int
    failure_probability: float
    saving: float
    cycle: int
    rul: float
    lower: float
    upper: float
    status: Status
    silent: bool


UnplannedReason = Literal["no_slot", "unknown", "silent", "can_wait", "rescoring", "unreadable"]


class Unplanned(TypedDict):
    """An engine with no visit that a planner should still look at."""

    engine_id: str
    reason: UnplannedReason


class Review(TypedDict):
    due_in: int
    visits: int
    wanted: int


class PlanSummary(TypedDict):
    failure_cost: float
    review_every: int
    lead: int
    slots: int | None
    horizon: int
    model: str
    now: str
    visits: int
    not_due: int
    unplanned_total: int
    slots_needed: int
    too_few_slots: bool
    expected_failures: float
    reviews: list[Review]
    notices: list[str]


class MaintenancePlan(PlanSummary):
    """`engines` are the visits, soonest first. The `not_due` are healthy, and are not listed."""

    engines: list[Visit]
    unplanned: list[Unplanned]
