"""The replies of the HTTP API, shared by the service and the client."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

Status = Literal["healthy", "unknown", "warning", "abnormal", "critical"]
"""From the best to the worst."""
ReasonKind = Literal["departure", "limit", "wear", "missing", "frozen", "setting", "uncertain"]
Direction = Literal["high", "low"]
EventKind = Literal["overhaul", "sensor_fault", "new_normal", "note", "acknowledged", "work_order"]


class Reason(TypedDict):
    """Why an engine is not healthy. `since` is a cycle."""

    kind: ReasonKind
    sensor: str | None
    value: float | None
    expected: float | None
    since: int | None
    text: str


class InHand(TypedDict):
    """The acknowledgement or work order by which someone has taken an engine up. It lapses at
    `until`, when the engine's status gets worse, and at the next overhaul."""

    id: str
    kind: Literal["acknowledged", "work_order"]
    by: str | None
    until: str | None
    note: str | None


class Prediction(TypedDict):
    """An engine's status and RUL after its latest cycle, with a calibrated 90% interval. The RUL
    is null if the model has neither a wear model nor limits. An `anomaly` over 1 is abnormal."""

    engine_id: str
    cycle: int
    time: str | None
    rul: float | None
    lower: float | None
    upper: float | None
    capped: bool
    status: Status
    readings: int
    warnings: list[str]
    model: str
    updated_at: str
    life: int
    anomaly: float
    reasons: list[Reason]
    standing_since: str | None
    in_hand: InHand | None
    failure_probability: NotRequired[float | None]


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


class Issued(TypedDict):
    """The last answer that was given while a reading was its engine's latest."""

    rul: float | None
    lower: float | None
    upper: float | None
    status: Status
    model: str


class PastReading(TypedDict):
    """A stored reading and the served model's prediction at it. For each sensor, `drift` is its
    distance from healthy in spreads, and `doubted` whether its value was not believed."""

    cycle: int
    age: int
    time: str | None
    settings: list[float | str | None]
    sensors: list[float | None]
    rul: float | None
    lower: float | None
    upper: float | None
    drift: list[float | None]
    doubted: list[bool]
    issued: Issued | None


class History(TypedDict):
    """One life's window. `failed` and `ended_cycle` are null while the life is open, and
    `ended_at` also if its overhaul has no time."""

    engine_id: str
    life: int
    failed: bool | None
    ended_cycle: int | None
    ended_at: str | None
    readings: list[PastReading]


class Sample(TypedDict):
    time: str
    values: dict[str, float | str]


class Samples(TypedDict):
    """The samples of one step, as they were sent."""

    samples: list[Sample]


class SensorEffect(TypedDict):
    """`healthy` is the sensor's value in a healthy engine at the latest settings. `change`, in its
    unit, and `drift`, in spreads, are how far the last few readings lie from healthy (null if none
    was usable). `effect` is what its drift over the life does to the RUL, in cycles."""

    name: str
    description: str
    unit: str
    healthy: float | None
    change: float | None
    drift: float | None
    effect: float
    ignored: bool


class LimitForecast(TypedDict):
    """`level` is the sensor's smoothed value now. `rul` is the cycles until it passes `value`."""

    sensor: str
    comparison: Literal[">", "<"]
    value: float
    level: float | None
    rul: float | None
    lower: float | None
    upper: float | None


class Explanation(TypedDict):
    """`healthy_rul` is the RUL at this age had every sensor always read healthy. With the effects,
    costliest first, it adds up to `rul`."""

    engine_id: str
    cycle: int
    rul: float | None
    healthy_rul: float | None
    sensors: list[SensorEffect]
    limits: list[LimitForecast]
    model: str


class Event(TypedDict):
    """What a person reported of an engine. `life` is the life that it lies in, or that it ended."""

    id: str
    kind: EventKind
    life: int
    cycle: int | None
    time: str | None
    failed: bool | None
    sensor: str | None
    until: str | None
    note: str | None
    by: str | None
    recorded_at: str | None


class Events(TypedDict):
    events: list[Event]


class RecordedEvent(Event):
    """`notices` tell what the sender may not expect: a closed life split, or an engine created."""

    engine_id: str
    notices: list[str]


class ClosedLife(TypedDict):
    """`id` is the overhaul's, among the engine's events."""

    engine_id: str
    life: int
    cycle: int
    time: str | None
    failed: bool
    id: str
    notices: list[str]


class Forecast(TypedDict):
    horizon: int
    expected_failures: float


class Departure(TypedDict):
    """A sensor that reads too high, or too low, on much of the fleet at once."""

    sensor: str
    direction: Direction
    engines: int
    text: str


class FleetSummary(TypedDict):
    """Of the running engines that are silent or not healthy, `waiting` counts those that nobody
    has taken up. `forecast` is empty if the model gives no RUL."""

    engines: int
    in_shop: int
    counts: dict[Status, int]
    silent: int
    waiting: int
    in_hand: int
    departures: list[Departure]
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


class PredictionsPart(TypedDict):
    """A table by its columns, with a row for each stored reading of the first `engines`."""

    columns: dict[str, list[float | str | None]]
    engines: int
