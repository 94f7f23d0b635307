"""A message's JSON as readings.

No shape is known by its maker's name. Telegraf's, ThingsBoard's, Kepware's and OPC UA PubSub's
all follow from three rules:

- An object's engine, time and quality hold for all that is in it.
- An object with a `value` is one value, of the tag that it names or stands under.
- Any other field is a value under its own name, or a list or object of more.
"""

from collections.abc import Iterable
from typing import Any

from rulstream.errors import InvalidInput
from rulstream.messages.facts import FactFinder, Facts, NamedBy
from rulstream.messages.fields import Fields, Role, Target
from rulstream.messages.message import Message, Metric, Row, listed
from rulstream.messages.options import MessageOptions
from rulstream.messages.scalars import looks_like_a_time, unquoted, value_for
from rulstream.messages.tags import Path, Tags
from rulstream.names import LONGEST_NAME

OWN_FIELDS = frozenset(("engine_id", "cycle", "life", "time", "settings", "sensors"))
_NUMBERS, _SCALARS = frozenset((float, int)), frozenset((float, int, str))


class Reader:
    def __init__(self, fields: Fields, options: MessageOptions) -> None:
        self._fields, self._options = fields, options
        self._facts, self._tags = FactFinder(fields, options), Tags(fields, options)

    def read(
        self, sent: object, engine: str | None = None, tag: str | None = None, now: float = 0
    ) -> Message:
        """`engine` and `tag` are those that its topic names.

        Give `now` if rows with no time will be dated by it.
        """
        message = Message()
        if type(sent) is dict and not tag and self._is_own(sent):
            try:
                message.rows.append(self._own(sent, engine))
            except InvalidInput as error:
                message.refuse(str(error))
            return message
        path: Path = (tag,) if tag else ()
        if type(sent) is dict and not self._is_column(path):
            # Unless one value follows, the topic's last level only says what kind of message it is.
            path = path if any(self._fields.of(one).role is Role.VALUE for one in sent) else ()
        facts = Facts() if engine is None else Facts(engine, NamedBy.TOPIC)
        self._take(sent, path, facts, message)
        if now and message.unknown and not self._options.time:
            self._check_for_a_time(message, now)
        return self._finished(message)

    def read_metrics(self, metrics: Iterable[Metric], engine: str | None, sender: str) -> Message:
        message = Message()
        for name, short_name, value, time, good in metrics:
            facts = Facts(engine, sender=sender, good=good)
            if time is not None:
                self._facts.date(facts, "timestamp", time)
            if short_name and not self._options.tags and not self._is_column((name,)):
                name = short_name
            self._add(value, (name,), facts, message)
        return self._finished(message)

    def _finished(self, message: Message) -> Message:
        if message.unknown and not (message.rows or message.causes):
            names, message.all_unknown = list(message.unknown), True
            message.refuse(f"the model does not know {listed(names)}{self._tags.advice(names)}")
        return message

    def _is_own(self, sent: Row) -> bool:
        """Whether it is a reading of rulstream's own, which needs no search for its values."""
        sensors, settings = sent.get("sensors"), sent.get("settings", [])
        if not sent.keys() <= OWN_FIELDS:
            return not self._fields.timed and "cycle" in sent and sensors is not None
        if type(sensors) is list and sensors and type(sensors[0]) is dict:
            return False
        return not self._fields.timed or (
            _is_plain(sensors, self._fields.sensors, _NUMBERS)
            and _is_plain(settings, self._fields.settings, _SCALARS)
        )

    def _own(self, sent: Row, engine: str | None) -> Row:
        """Its values are left to the service's validation."""
        row = sent.copy()
        if engine is not None and str(row.setdefault("engine_id", engine)) != engine:
            raise InvalidInput("engine_id: not the engine that the topic or the path names")
        time = row.get("time")
        if time is not None and not (type(time) is str and time.endswith("Z")):
            row["time"] = self._facts.time("time", time)
        return row

    def unquote_numbers(self, row: Row) -> None:
        """In place, for a reading of rulstream's own whose numbers may be text."""
        if type(row.get("cycle")) is str:
            row["cycle"] = unquoted(row["cycle"])
        # Among words, "02" is not the number 2.
        for group in ("sensors",) if self._fields.has_words else ("sensors", "settings"):
            values = row.get(group)
            if type(values) is list and str in map(type, values):
                row[group] = list(map(unquoted, values))
            elif type(values) is dict and str in map(type, values.values()):
                row[group] = {name: unquoted(one) for name, one in values.items()}

    def _take(self, sent: object, path: Path, facts: Facts, message: Message) -> None:
        if type(sent) is dict:
            self._object(sent, path, facts, message)
        elif type(sent) is list and dict in map(type, sent):
            for one in sent:
                self._take(one, path, facts, message)
        elif path:
            self._add(sent, path, facts, message)
        else:
            message.refuse("it has a value with no name")

    def _object(self, sent: Row, path: Path, outer: Facts, message: Message) -> None:
        if type(sent.get("fields")) is dict:
            sent = _flat_metric(sent)
        roles, others = self._facts.roles(sent, bool(path))
        facts = self._facts.within(outer, sent, roles)
        if facts.engine != outer.engine and not self._is_column(path):
            path = ()
        # OPC UA leaves out a value that is null.
        if Role.VALUE in roles or (not others and self._is_column(path)):
            if Role.TAG in roles and not self._is_column(path):
                path = (*path, str(sent[roles[Role.TAG]]))
            if facts.time is None:
                for name in others:
                    message.pass_over(_tag((name,)), sent[name])
            self._take(
                sent[roles[Role.VALUE]] if Role.VALUE in roles else None, path, facts, message
            )
        else:
            self._members(sent, others, path, facts, message)

    def _members(
        self, sent: Row, names: list[str], path: Path, shared: Facts, message: Message
    ) -> None:
        found = list(map(self._fields.of, names))
        qualities = {one.quality_of: n for n, one in enumerate(found) if one.quality_of}
        for name, (target, role, _, quality_of) in zip(names, found, strict=True):
            value, facts = sent[name], shared
            if quality_of:
                continue
            if qualities and target and target in qualities:
                facts, beside = shared.copy(), names[qualities[target]]
                self._facts.judge(facts, beside, sent[beside])
            if target and not path and type(value) in _NUMBERS and not self._options.tags:
                self._put(facts.engine or facts.sender, target, value, facts, message)
            elif (
                name in self._fields.order and type(value) is list and dict not in map(type, value)
            ):
                self._in_order(name, value, facts, message)
            elif role is Role.GROUP and not target and _holds_objects(value):
                self._take(value, path, facts, message)
            elif not (path or target or facts.engine) and _is_telemetry(value):
                self._take(value, (), Facts(name, NamedBy.ENGINE_FIELD), message)
            else:
                self._take(value, path if path == (name,) else (*path, name), facts, message)

    def _in_order(self, group: str, values: list[Any], facts: Facts, message: Message) -> None:
        names, fewest = self._fields.order[group]
        if fewest <= len(values) <= len(names):
            self._members(
                dict(zip(names, values, strict=False)), names[: len(values)], (), facts, message
            )
        elif values:
            message.refuse(f"{group}: has {len(values):,} values; /v1/model lists {fewest}")

    def _is_column(self, path: Path) -> bool:
        return bool(path and self._fields.of(path[-1]).target)

    def _add(self, sent: object, path: Path, facts: Facts, message: Message) -> None:
        try:
            place = self._tags.place(path, facts.engine, facts.sender)
        except InvalidInput as error:
            message.refuse(str(error))
            return
        if place:
            self._put(*place, sent, facts, message)
        else:
            message.pass_over(_tag(path), sent)

    def _put(
        self, engine: str | None, target: Target, sent: object, facts: Facts, message: Message
    ) -> None:
        try:
            if doubt := facts.doubt or facts.time_doubt:
                raise InvalidInput(doubt)
            if engine is None:
                option = self._options.named("id")
                raise InvalidInput(
                    f"engine_id: nothing names the engine. Give its field as {option}"
                )
            value = value_for(target, sent) if facts.good else None
            values = message.row(engine, facts.time, facts.cycle, facts.life)[target.group]
            if values.setdefault(target.name, value) != value:
                raise InvalidInput(f"{target.name} is given twice for one time")
        except InvalidInput as error:
            message.refuse(str(error))

    def _check_for_a_time(self, message: Message, now: float) -> None:
        """A time under an unusual name must not be passed over for the time of arrival."""
        dated = [row for row in message.rows if "time" in row]
        if len(dated) == len(message.rows):
            return
        for name, value in message.unknown.items():
            if looks_like_a_time(value, now):
                option = self._options.named("time")
                message.rows = dated
                message.refuse(f"time: there is none, unless it is {name[:40]!r}. Give {option}")
                return


def _tag(path: Path) -> str:
    return ".".join(part[:LONGEST_NAME] for part in path)[:LONGEST_NAME]


def _flat_metric(sent: Row) -> Row:
    """Telegraf keeps a metric's engine among its `tags`, and a quality among its `fields`."""
    tags = sent.get("tags")
    flat = {**(tags if type(tags) is dict else {}), **sent, **sent["fields"]}
    return {name: one for name, one in flat.items() if name not in ("tags", "fields")}


def _is_plain(group: object, names: frozenset[str], kinds: frozenset[type]) -> bool:
    """Whether it has no unknown tag, and no value that has a time or quality of its own."""
    if type(group) is not dict:
        return True
    return group.keys() <= names and kinds.issuperset(map(type, group.values()))


def _holds_objects(sent: object) -> bool:
    return type(sent) is dict or (type(sent) is list and dict in map(type, sent))


def _is_telemetry(sent: Any) -> bool:
    """Whether it is what ThingsBoard's gateways put under a device's name."""
    return type(sent) is list and all(type(one) is dict and "values" in one for one in sent)
