"""The service's routes, each written once as a plan that either client carries out."""

import itertools
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal, NotRequired, Protocol, TypedDict, cast
from urllib.parse import quote

import orjson
from pydantic import ValidationError

from rulstream.client.batches import send_batches, send_body
from rulstream.client.exchange import Exchange, Plan
from rulstream.errors import InvalidInput, RulstreamError
from rulstream.model.bundle import Manifest
from rulstream.plan_schemas import MaintenancePlan
from rulstream.readings import check_engine_id
from rulstream.schemas import (
    BulkReply,
    ClosedLife,
    EngineIds,
    EnginePage,
    Event,
    EventKind,
    Explanation,
    FleetSummary,
    History,
    Prediction,
    RecordedEvent,
    Sample,
    Status,
)

BATCH_ROWS = 5_000
PAGE = 1_000

Values = Sequence[float | str | None] | Mapping[str, float | str | None]
"""A list or array in the model's order, or a mapping by name. None or NaN is a missing value."""


Time = datetime | str
"""A datetime that has a time zone, or RFC 3339 text."""


class Frame(Protocol):
    """A table of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


class Reading(TypedDict):
    """A counted model needs `cycle` and every value; a timed one, `time` and any of them."""

    engine_id: str
    cycle: NotRequired[int]
    time: NotRequired[Time]
    settings: NotRequired[Values]
    sensors: NotRequired[Values]


def send(
    service: Exchange,
    engine_id: str,
    cycle: int | None = None,
    *,
    time: Time | None = None,
    sensors: Values | None = None,
    settings: Values | None = None,
    replace: bool = False,
) -> Plan[Prediction]:
    """Store one reading, and return the engine's current prediction."""
    body = _json(_given(cycle=cycle, time=time, settings=settings, sensors=sensors))
    path, query = _engine(engine_id, "/readings"), {"replace": replace or None}
    return cast(Prediction, (yield from service.request("POST", path, query, body)))


def send_many(
    service: Exchange,
    /,
    readings: Iterable[Reading] | Frame,
    *,
    replace: bool = False,
    batch_size: int = BATCH_ROWS,
    **options: Any,
) -> Plan[BulkReply]:
    """Store any number of readings, in batches. Each of `rejected` has its index in `readings`.

    A table is read as `rulstream replay` reads a file, and `options` are that command's.
    """
    if hasattr(readings, "columns"):
        from rulstream.client import replay  # loads Arrow and the table reader

        if not (nested := replay.nested_readings(readings)):
            return (yield from replay.send_frame(service, readings, replace, options))
        readings = nested
    if options:
        raise InvalidInput(f"{', '.join(options)}: only a table takes this option")
    if batch_size < 1:
        raise InvalidInput("batch_size: use 1 or more")
    source, unsent, unsent_from = iter(readings), list[Reading](), 0

    def batch(first: int, most: int) -> tuple[bytes, int]:
        nonlocal unsent, unsent_from
        unsent, unsent_from = unsent[first - unsent_from :], first
        unsent += itertools.islice(source, max(0, most - len(unsent)))
        return _json({"readings": unsent[:most]}), min(most, len(unsent))

    return (yield from send_batches(service, batch, batch_size, "application/json", replace))


def send_csv(
    service: Exchange, /, table: bytes, *, replace: bool = False, **options: str
) -> Plan[BulkReply]:
    """Store the rows of one CSV table, in one request. `options` go in the route's query."""
    return (yield from send_body(service, table, "text/csv", replace, **options))


def rul(service: Exchange, engine_id: str, *, horizon: int | None = None) -> Plan[Prediction]:
    """The current prediction; with a `horizon`, also the chance of failure within it."""
    plan = service.request("GET", _engine(engine_id, "/rul"), {"horizon": horizon})
    return cast(Prediction, (yield from plan))


def engines(
    service: Exchange,
    *,
    status: Status | None = None,
    search: str | None = None,
    silent: bool | None = None,
    in_shop: bool | None = False,
    in_hand: bool | None = None,
    waiting: bool | None = None,
    order: Literal["rul", "urgency"] = "rul",
    limit: int | None = None,
) -> Plan[list[Prediction]]:
    """All that match, or the first `limit`. Engines in the shop are left out unless asked for."""
    filters = {"status": status, "search": search, "silent": silent, "in_shop": in_shop}
    filters |= {"in_hand": in_hand, "waiting": waiting}
    found: dict[str, Prediction] = {}
    cursor = None
    while limit is None or len(found) < limit:
        size = PAGE if limit is None else min(PAGE, limit - len(found))
        query = filters | {"order": order, "limit": size, "cursor": cursor}
        page: EnginePage = yield from service.request("GET", "/v1/engines", query)
        for one in page["engines"]:
            found.pop(one["engine_id"], None)  # one that moved meanwhile takes its later place
            found[one["engine_id"]] = one
        if not (cursor := page["next"]):
            break
    return list(found.values())


def engine_ids(service: Exchange) -> Plan[list[str]]:
    """Every engine's id, sorted; also of those between two lives."""
    found: set[str] = set()
    cursor = None
    while True:
        page: EngineIds = yield from service.request("GET", "/v1/engine-ids", {"cursor": cursor})
        found.update(page["engine_ids"])
        if not (cursor := page["next"]):
            return sorted(found)


def history(service: Exchange, engine_id: str, *, life: int | None = None) -> Plan[History]:
    """The stored readings and predictions of one life; the open one by default."""
    plan = service.request("GET", _engine(engine_id, "/history"), {"life": life})
    return cast(History, (yield from plan))


def explanation(service: Exchange, engine_id: str) -> Plan[Explanation]:
    """Which sensors have moved from healthy, and what each costs in cycles."""
    plan = service.request("GET", _engine(engine_id, "/explanation"))
    return cast(Explanation, (yield from plan))


def samples(service: Exchange, engine_id: str, time: Time | None = None) -> Plan[list[Sample]]:
    """A timed engine's samples in the step that holds `time`; by default in the latest step."""
    query = {"time": time and _text(time)}
    reply = yield from service.request("GET", _engine(engine_id, "/samples"), query)
    return cast(list[Sample], reply["samples"])


def overhaul(
    service: Exchange,
    engine_id: str,
    *,
    failed: bool,
    cycle: int | None = None,
    time: Time | None = None,
    id: str | None = None,
    note: str | None = None,
    by: str | None = None,
) -> Plan[ClosedLife]:
    """End a life at a `cycle` or `time`; by default the open one, at its last reading."""
    if cycle is None and time is None:  # a late retry could otherwise close the next life
        id = id or _new_id()
    body = _json(_given(failed=failed, cycle=cycle, time=time, id=id, note=note, by=by))
    plan = service.request("POST", _engine(engine_id, "/overhaul"), body=body)
    return cast(ClosedLife, (yield from plan))


def add_event(
    service: Exchange,
    engine_id: str,
    kind: EventKind,
    *,
    cycle: int | None = None,
    time: Time | None = None,
    sensor: str | None = None,
    until: Time | None = None,
    failed: bool | None = None,
    id: str | None = None,
    note: str | None = None,
    by: str | None = None,
) -> Plan[RecordedEvent]:
    """Record an event at a `cycle` or `time`; by default at the last reading."""
    fields = _given(kind=kind, cycle=cycle, time=time, sensor=sensor, until=until, failed=failed)
    body = _json(fields | _given(id=id or _new_id(), note=note, by=by))
    plan = service.request("POST", _engine(engine_id, "/events"), body=body)
    return cast(RecordedEvent, (yield from plan))


def _new_id() -> str:
    """By its id the service knows a retry from a second event."""
    return uuid.uuid4().hex


def events(service: Exchange, engine_id: str) -> Plan[list[Event]]:
    """Oldest first, overhauls included."""
    reply = yield from service.request("GET", _engine(engine_id, "/events"))
    return cast(list[Event], reply["events"])


def correct_overhaul(
    service: Exchange, engine_id: str, event_id: str, *, failed: bool, by: str | None = None
) -> Plan[Event]:
    """Change whether the life that this overhaul ended was a failure."""
    path, body = _event(engine_id, event_id), _json(_given(failed=failed, by=by))
    return cast(Event, (yield from service.request("PATCH", path, body=body)))


def withdraw_event(
    service: Exchange, engine_id: str, event_id: str, *, by: str | None = None
) -> Plan[None]:
    """Take back that event, and no other."""
    yield from service.request("DELETE", _event(engine_id, event_id), {"by": by}, once=True)


def withdraw_overhaul(
    service: Exchange, engine_id: str, life: int, *, by: str | None = None
) -> Plan[None]:
    """Take back the overhaul that ended a life. Prefer `withdraw_event`, as later lives move."""
    path = _engine(engine_id, f"/overhauls/{life:d}")
    yield from service.request("DELETE", path, {"by": by}, once=True)


def withdraw_reading(
    service: Exchange,
    engine_id: str,
    when: int | Time,
    *,
    life: int | None = None,
    by: str | None = None,
) -> Plan[None]:
    """Take back the reading at a cycle, or the samples of one time."""
    path = _engine(engine_id, f"/readings/{quote(_text(when), safe='')}")
    yield from service.request("DELETE", path, {"life": life, "by": by}, once=True)


def rename(service: Exchange, engine_id: str, to: str, *, by: str | None = None) -> Plan[None]:
    """Move an engine's lives and events to another id."""
    body = _json(_given(to=str(to), by=by))
    yield from service.request("POST", _engine(engine_id, "/rename"), body=body, once=True)


def delete(service: Exchange, engine_id: str, *, by: str | None = None) -> Plan[None]:
    """Forget an engine and all its lives."""
    yield from service.request("DELETE", _engine(engine_id), {"by": by})


def fleet(service: Exchange) -> Plan[FleetSummary]:
    """Counts by status, and the forecast of shop visits."""
    return cast(FleetSummary, (yield from service.request("GET", "/v1/fleet")))


def check_ready(service: Exchange) -> Plan[None]:
    """Raises `Unavailable`, with the cause, unless the store takes writes."""
    yield from service.request("GET", "/readyz")


def fleets(service: Exchange) -> Plan[list[str]]:
    """The names of the service's fleets; the one at its root has an empty name."""
    return [one["name"] for one in (yield from service.request("GET", "/v1/fleets"))["fleets"]]


def maintenance_plan(
    service: Exchange,
    *,
    failure_cost: float | None = None,
    review_every: int | str | None = None,
    lead: int | str | None = None,
    first_review: date | str | None = None,
    slots: int | None = None,
    limit: int | None = None,
) -> Plan[MaintenancePlan]:
    """The visits with the lowest expected cost per running cycle, soonest first. A number
    of `review_every` or `lead` counts cycles, and text such as "7d" calendar time."""
    query = _given(failure_cost=failure_cost, review_every=review_every, lead=lead)
    query |= _given(first_review=first_review, slots=slots, limit=limit)
    return cast(MaintenancePlan, (yield from service.request("GET", "/v1/plan", query)))


def model(service: Exchange) -> Plan[dict[str, Any]]:
    """The served bundle's manifest, its `cautions`, and the `device` in use."""
    return cast(dict[str, Any], (yield from service.request("GET", "/v1/model")))


def manifest(service: Exchange) -> Plan[Manifest]:
    """The served bundle's manifest, checked: its columns, cap and ranges."""
    try:
        return Manifest.model_validate((yield from model(service)))
    except ValidationError as error:
        raise RulstreamError("the service's model is of another version of rulstream") from error


def _engine(engine_id: str, rest: str = "") -> str:
    return f"/v1/engines/{quote(check_engine_id(str(engine_id)), safe='')}{rest}"


def _event(engine_id: str, event_id: str) -> str:
    return _engine(engine_id, f"/events/{quote(event_id, safe='')}")


def _text(when: int | Time) -> str:
    return when.isoformat() if isinstance(when, datetime) else str(when)


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _json(body: object) -> bytes:
    try:
        return orjson.dumps(body, _plain, orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"a reading can't be sent as JSON: {error}") from error


def _plain(value: Any) -> Any:
    """Converts what orjson can't write: a strided or text array, a pandas row, any mapping."""
    if isinstance(value, datetime):  # a subclass, such as pandas' Timestamp
        return value.isoformat()
    return dict(value) if hasattr(value, "keys") else value.tolist()
