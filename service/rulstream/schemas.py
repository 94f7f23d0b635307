"""The replies of the HTTP API, shared by the service and the client."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

Status = Literal["healthy", "unknown", "warning", "critical"]


class Prediction(TypedDict):
    """An engine's RUL after its latest cycle, with a calibrated 90% interval."""

    engine_id: str
    cycle: int
    time: str | None
    rul: float
    lower: float
    upper: float
    capped: bool
    status: Status
    readings: int
    warnings: list[str]
    model: str
    updated_at: str
    failure_probability: NotRequired[float]


class Rejection(TypedDict):
    index: int
    status: int
    detail: str


class BulkReply(TypedDict):
    accepted: int
    duplicates: int
    rejected: list[Rejection]
    predictions: list[Prediction]
    notices: list[str]


class EnginePage(TypedDict):
    """`total` counts the matches on all pages. An engine in the shop has 0 `readings`."""

    engines: list[Prediction]
    next: str | None
    total: int


class EngineIds(TypedDict):
    engine_ids: list[str]
    next: str | None


class PastReading(TypedDict):
    """A stored reading, the prediction at it, and each sensor's drift from healthy in spreads."""

    cycle: int
    age: int
    time: str | None
    settings: list[float | str | None]
    sensors: list[float | None]
    rul: float
    lower: float
    upper: float
    drift: list[float | None]


class History(TypedDict):
    """One life's window. `failed` and `ended_cycle` are null while the life is open, and
    `ended_at` also if its overhaul has no time."""

    engine_id: str
    life: int
    failed: bool | None
    ended_cycle: int | None
    ended_at: str | None
    readings: list[PastReading]


class SensorEffect(TypedDict):
    """`healthy` is the sensor's value in a healthy engine at the latest settings. `change`, in its
    unit, and `drift`, in spreads, are how far the last few readings lie from healthy (null if none
    was usable). `effect` is what its drift over the life does to the RUL, in cycles."""

    name: str
    description: str
    unit: str
    healthy: float
    change: float | None
    drift: float | None
    effect: float
    ignored: bool


class Explanation(TypedDict):
    """`healthy_rul` is the RUL at this age had every sensor always read healthy. With the effects,
    costliest first, it adds up to `rul`."""

    engine_id: str
    cycle: int
    rul: float
    healthy_rul: float
    sensors: list[SensorEffect]
    model: str


class ClosedLife(TypedDict):
    engine_id: str
    life: int
    cycle: int
    time: str | None
    failed: bool


class Forecast(TypedDict):
    horizon: int
    expected_failures: float


class FleetSummary(TypedDict):
    engines: int
    in_shop: int
    counts: dict[Status, int]
    silent: int
    silent_after_seconds: float
    warning_at: float
    critical_at: float
    forecast: list[Forecast]
    simulated: bool
    now: str


class Problem(TypedDict):
    """RFC 9457 problem details."""

    type: str
    title: str
    status: int
    detail: str


class FleetName(TypedDict):
    name: str


class Fleets(TypedDict):
    fleets: list[FleetName]
    can_write: bool


class ExportPart(TypedDict):
    """`table` is CSV, of the first `engines` that were asked for. The rest count its lives."""

    table: str
    engines: int
    failed: int
    overhauled: int
    running: int
