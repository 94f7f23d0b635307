"""What an object says of the values in it: their engine, their time and their quality."""

from dataclasses import dataclass
from datetime import UTC
from enum import IntEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rulstream.errors import InvalidInput
from rulstream.messages.fields import Fields, Role
from rulstream.messages.options import MessageOptions
from rulstream.messages.scalars import shown, time_text, unquoted
from rulstream.quality import LONGEST_CODE, is_good

# What OPC UA's JSON calls `Status` is a StatusCode, in which 0 is good.
UA_MARKS = frozenset(("Payload", "SourceTimestamp", "ServerTimestamp", "UaType"))
SHAPES_REMEMBERED, LONGEST_SHAPE = 1000, 10_000
_is_good = lru_cache(1024, typed=True)(is_good)


class NamedBy(IntEnum):
    NOTHING, DEVICE_FIELD, ENGINE_FIELD, TOPIC = range(4)


@dataclass(slots=True)
class Facts:
    engine: str | None = None
    named_by: NamedBy = NamedBy.NOTHING
    sender: str | None = None
    """Stands in for the engine of a tag that names none."""
    time: str | None = None
    cycle: object = None
    life: object = None
    good: bool = True
    is_ua: bool = False
    # Why no value here can be taken. These count only if one of the values is the model's.
    doubt: str | None = None
    time_doubt: str | None = None

    def copy(self) -> "Facts":
        return Facts(*_parts(self))


_parts = attrgetter(*Facts.__slots__)


class FactFinder:
    def __init__(self, fields: Fields, options: MessageOptions) -> None:
        self._fields, self._options = fields, options
        named = {options.id: Role.ENGINE, options.time: Role.TIME if fields.timed else Role.CYCLE}
        self._named = {name: role for name, role in named.items() if name}
        self._replaced = {*self._named.values(), *([Role.DEVICE] if options.id else [])}
        self._shapes: dict[object, tuple[dict[Role, str], list[str]]] = {}
        self._zone_option = options.named("timezone")
        try:
            self._zone = ZoneInfo(options.timezone) if options.timezone else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidInput(f"{self._zone_option}: use a name such as Europe/Berlin") from None

    def roles(self, sent: dict[str, Any], has_tag: bool) -> tuple[dict[Role, str], list[str]]:
        """The field for each role, and the fields that have none. Don't change either."""
        names = tuple(sent)
        nulls = frozenset(n for n in names if sent[n] is None) if None in sent.values() else None
        # A gateway repeats a few shapes.
        if (found := self._shapes.get((names, nulls, has_tag))) is None:
            found = self._find_roles(names, nulls or frozenset(), has_tag)
            if len(self._shapes) < SHAPES_REMEMBERED and sum(map(len, names)) < LONGEST_SHAPE:
                self._shapes[names, nulls, has_tag] = found
        return found

    def _find_roles(
        self, names: tuple[str, ...], nulls: frozenset[str], has_tag: bool
    ) -> tuple[dict[Role, str], list[str]]:
        found = list(map(self._fields.of, names))
        present = [one.role for one in found if one.role or one.target]
        is_one_value = (
            Role.VALUE in present and (has_tag or Role.TAG in present) and None not in present
        )
        roles: dict[Role, str] = {}
        ranks: dict[Role, int] = {}
        others = []
        for name, (target, role, rank, _) in zip(names, found, strict=True):
            if name in self._named:
                role, rank = self._named[name], -1
            elif (
                role is None
                or role is Role.GROUP
                or role in self._replaced
                # A lone value may have a `unit`, and a model may have a column `q`, `t` or `v`.
                or (name == "unit" if is_one_value else target or role is Role.VALUE)
            ):
                others.append(name)
                continue
            is_given = name not in nulls or role is Role.VALUE
            if is_given and rank < ranks.get(role, rank + 1):
                roles[role], ranks[role] = name, rank
        return roles, others

    def within(self, outer: Facts, sent: dict[str, Any], roles: dict[Role, str]) -> Facts:
        facts = outer.copy()
        facts.is_ua = outer.is_ua or not UA_MARKS.isdisjoint(sent)
        for role, name in roles.items():
            value = sent[name]
            if role is Role.TIME:
                self.date(facts, name, value)
            elif role is Role.ENGINE or role is Role.DEVICE:
                _name_engine(facts, role, name, value)
            elif role is Role.STATUS and facts.is_ua:
                self.judge(facts, "StatusCode", value)
            elif role is Role.QUALITY or (role is Role.STATUS and Role.VALUE in roles):
                self.judge(facts, name, value)
            elif role is Role.STATUS and type(value) is str and value[:1].isalpha():
                facts.good &= _is_good("status", value[:LONGEST_CODE]) is not False
            elif role in (Role.CYCLE, Role.LIFE) and not self._fields.timed:
                if isinstance(value, list | dict):
                    facts.doubt = f"{name[:40]}: should be a whole number"
                elif role is Role.CYCLE:
                    facts.cycle = unquoted(value)
                else:
                    facts.life = unquoted(value)
        return facts

    def time(self, name: str, sent: object) -> str:
        return time_text(sent, UTC if "utc" in name.lower() else self._zone, self._zone_option)

    def date(self, facts: Facts, name: str, sent: object) -> None:
        try:
            facts.time, facts.time_doubt = self.time(name, sent), None
        except InvalidInput as error:
            facts.time_doubt = str(error)

    def judge(self, facts: Facts, name: str, code: Any) -> None:
        if type(code) is dict and code.keys() <= {"Code", "Symbol"}:  # as OPC UA writes it
            name, code = "StatusCode", code.get("Code", code.get("Symbol", 0))
        good = None
        if not isinstance(code, list | dict):
            short = code[:LONGEST_CODE] if type(code) is str else code
            good = _is_good(name[:LONGEST_CODE], short, self._options.good)
        if good is None:
            facts.doubt = (
                f"{name[:40]}: it is unclear whether {shown(code)} means good or bad. "
                f"Name the good codes with {self._options.named('good')}"
            )
        facts.good &= bool(good)


def _name_engine(facts: Facts, role: Role, name: str, sent: object) -> None:
    named_by = NamedBy.ENGINE_FIELD if role is Role.ENGINE else NamedBy.DEVICE_FIELD
    if type(sent) not in (str, int):
        if role is Role.ENGINE:
            facts.doubt = f"{name[:40]}: should be a text or a whole number"
    elif name == "DataSetWriterName" and role is Role.DEVICE:
        facts.sender = str(sent)
    elif named_by >= facts.named_by:
        facts.engine, facts.named_by = str(sent), named_by
    elif role is Role.ENGINE and str(sent) != facts.engine:
        facts.doubt = f"{name[:40]}: not the engine that the topic or the path names"
