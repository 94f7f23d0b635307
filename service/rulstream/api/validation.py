"""Readings as JSON: the pydantic types for one bundle's columns, and errors that name the field."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic_core import ErrorDetails, from_json
from typing_extensions import TypedDict

from rulstream.api.named_values import NameOrder
from rulstream.api.times import Time
from rulstream.api.words import SettingCoder
from rulstream.errors import InvalidInput
from rulstream.lives.steps import sample_columns
from rulstream.messages.fields import Fields
from rulstream.messages.message import Message, unknown_text
from rulstream.messages.options import MessageOptions
from rulstream.messages.reader import OWN_FIELDS, Reader
from rulstream.model.bundle import Column, Manifest
from rulstream.readings import (
    ENGINE_ID_PATTERN,
    ENGINE_ID_RULE,
    MAX_CLOSED_LIVES,
    MAX_CYCLE,
    MAX_ID_LENGTH,
    MAX_VALUE,
    JsonReading,
)

Number = Annotated[float, Field(allow_inf_nan=False, ge=-MAX_VALUE, le=MAX_VALUE)]
_CYCLE_RANGE = Field(ge=1, le=MAX_CYCLE)
Cycle = Annotated[
    Annotated[int, _CYCLE_RANGE]
    | Annotated[
        float, _CYCLE_RANGE, Field(allow_inf_nan=False), AfterValidator(lambda n: _whole(n))
    ],
    Field(union_mode="left_to_right"),
    WithJsonSchema({"type": "integer", "minimum": 1, "maximum": MAX_CYCLE}),
]
# An id may come as a number. Past this range, a float has already lost some of its digits.
_ID_RANGE = Field(gt=-(2**53), lt=2**53)
EngineId = Annotated[
    Annotated[str, Field(max_length=MAX_ID_LENGTH, pattern=ENGINE_ID_PATTERN)]
    | Annotated[int, Field(gt=-(10**38), lt=10**38), AfterValidator(lambda n: str(n))]
    | Annotated[float, _ID_RANGE, AfterValidator(lambda n: str(_whole(n)))],
    Field(union_mode="left_to_right"),
    WithJsonSchema({"type": ["string", "integer"], "description": ENGINE_ID_RULE}),
]
Word = Annotated[Any, WithJsonSchema({"type": ["number", "string", "boolean", "null"]})]
Life = Annotated[
    int,
    Field(ge=1, le=MAX_CLOSED_LIVES + 1, description="Which of the engine's lives it belongs to."),
]
ERRORS_SHOWN = 5
# pydantic makes an error of every wrong part, so a reading with many too many is refused unread.
SPARE_PARTS = 8


def _whole(number: float) -> int:
    if not number.is_integer():
        raise ValueError("should be a whole number")
    return int(number)


def _list_or_object(columns: Sequence[Column], value: Any, whole: bool, optional: int = 0) -> Any:
    """The last `optional` columns may be left off a list."""
    count, names = len(columns), ", ".join(column.name for column in columns)
    length = Field(min_length=count - optional, max_length=count, fail_fast=True)
    listed: Any = Annotated[list[value], length]
    if optional:
        listed = Annotated[listed, AfterValidator(lambda some: (some + [None] * optional)[:count])]
    arrange = AfterValidator(NameOrder(columns, whole).arrange)
    named = Annotated[dict[str, value], Field(fail_fast=True), arrange]
    meaning = f"A list in this order, or an object of {'all' if whole else 'any'} by name: {names}"
    meaning += "".join(f". {one.name}: {' | '.join(one.levels)}" for one in columns if one.levels)
    return Annotated[listed | named, Field(union_mode="left_to_right", description=meaning)]


def _fields(manifest: Manifest) -> dict[str, Any]:
    """A counted reading has a cycle and every value. A timed one has a time and any of them."""
    counted = manifest.timing is None
    if any(column.levels for column in manifest.settings):
        encode = AfterValidator(SettingCoder(manifest.settings).encode)
        settings: Any = Annotated[_list_or_object(manifest.settings, Word, counted), encode]
    else:
        settings = _list_or_object(manifest.settings, Number | None, counted)
    extra = [Column(name=name) for name in sample_columns(manifest)[len(manifest.column_names) :]]
    sensors = _list_or_object(manifest.sensors + extra, Number | None, counted, len(extra))
    if not counted:
        return {"time": Time, "settings": NotRequired[settings], "sensors": NotRequired[sensors]}
    return {
        "cycle": Cycle,
        "life": NotRequired[Life | None],
        "time": NotRequired[Time | None],
        "settings": settings if manifest.settings else NotRequired[settings],
        "sensors": sensors,
    }


class Validator:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest, fields = manifest, _fields(manifest)
        width, settings = len(sample_columns(manifest)), len(manifest.settings)
        self.names = Fields(manifest)
        self._reader = Reader(self.names, MessageOptions(in_query=True))
        self._most_values = width + SPARE_PARTS
        self._blank = {"settings": [None] * settings, "sensors": [None] * (width - settings)}
        strict = with_config(ConfigDict(strict=True, extra="forbid"))
        typed_dict: Any = TypedDict
        self.one: TypeAdapter[JsonReading] = TypeAdapter(strict(typed_dict("Reading", fields)))
        row = strict(typed_dict("EngineReading", {"engine_id": EngineId, **fields}))
        self.row: TypeAdapter[JsonReading] = TypeAdapter(row)

    def parse_one(self, body: bytes | bytearray, engine_id: str = "-") -> JsonReading:
        """If tags were left out of a timed reading, it has a `warning` that names them."""
        try:
            reading: JsonReading = self.one.validator.validate_json(body)
        except ValidationError as error:
            if self._manifest.timing and (known := self._known_part(body, engine_id)):
                return known
            if error.error_count() > 2 * SPARE_PARTS:
                self._check_width(from_json(body))
            raise InvalidInput(self._explain(error)) from None
        return self._completed(reading) if self._manifest.timing else reading

    def _known_part(self, body: bytes | bytearray, engine_id: str) -> JsonReading | None:
        try:
            sent = from_json(body)
        except ValueError:
            return None
        if not isinstance(sent, dict) or not sent.keys().isdisjoint(("cycle", "life")):
            return None
        message = self._reader.read(sent, engine_id)
        if len(message.rows) != 1 or message.causes:
            return None
        reading = self.parse_row(message.rows[0])
        return reading | {"warning": unknown_text(message.unknown)} if message.unknown else reading

    def parse_message(self, sent: object, reader: Reader) -> tuple[list[JsonReading], Message]:
        """The readings in anything that a gateway may send, and what was left out of them."""
        message, readings = reader.read(sent), []
        for row in message.rows:
            reader.unquote_numbers(row)
            try:
                readings.append(self.parse_row(row))
            except InvalidInput as error:
                message.refuse(str(error))
        if not readings and not message.causes:
            message.refuse("it holds no value")
        return readings, message

    def parse_row(self, row: object) -> JsonReading:
        """One reading of a bulk request."""
        self._check_width(row)
        try:
            reading: JsonReading = self.row.validator.validate_python(row)
        except ValidationError as error:
            raise InvalidInput(self._explain(error)) from None
        return self._completed(reading) if self._manifest.timing else reading

    def _completed(self, sample: JsonReading) -> JsonReading:
        if not (sample.get("sensors") or sample.get("settings")):
            raise InvalidInput("sensors: a reading needs sensors, settings or both")
        return self._blank | sample

    def _check_width(self, row: object) -> None:
        if not isinstance(row, dict):
            return
        if ("sensors" not in row or len(row) > SPARE_PARTS) and not row.keys() <= OWN_FIELDS:
            stray = next(name for name in row if name not in OWN_FIELDS)
            raise InvalidInput(
                f"{stray[:60]}: not a field of a reading; values go under settings and sensors"
            )
        for group in ("settings", "sensors"):
            if type(named := row.get(group)) is dict and len(named) > self._most_values:
                known = len(getattr(self._manifest, group))
                raise InvalidInput(f"{group}: has {len(named):,} names; /v1/model lists {known}")

    def _explain(self, error: ValidationError) -> str:
        """One complaint a field: of a union's, the one from the form that was meant."""
        complaints: dict[str, str] = {}
        errors = error.errors(include_url=False, include_context=False, include_input=False)
        for one in sorted(errors, key=lambda one: one["type"] in ("list_type", "dict_type")):
            where = self._field(one)
            if one["type"] in ("list_type", "dict_type") and len(one["loc"]) == 2:
                if any(name.startswith(where) for name in complaints):
                    continue
                one["msg"] = "should be a list of values, or an object of them by name"
            elif where == "engine_id" and len(one["loc"]) > 1:
                one["msg"] = f"{ENGINE_ID_RULE}; or a whole number"
            elif where == "cycle" and one["type"] == "extra_forbidden":
                one["msg"] = "this model counts its cycles from times, so send only `time`"
            elif where == "life" and one["type"] == "extra_forbidden":
                one["msg"] = "this model tells a reading's life by its time, so send only `time`"
            complaints.setdefault(where, one["msg"].removeprefix("Value error, "))
        shown = itertools.islice(complaints.items(), ERRORS_SHOWN)
        return "; ".join(f"{where}: {complaint}" for where, complaint in shown)

    def _field(self, error: ErrorDetails) -> str:
        match error["loc"]:
            case ("settings" | "sensors" as group, _, int(place)):
                columns = getattr(self._manifest, group)
                name = f" ({columns[place].name})" if place < len(columns) else ""
                return f"{group}[{place}]{name}"
            case (group, _, name):
                return f"{group}.{name}"[:60]
            case (name, *_):
                return str(name)[:60]
        return "reading"
