"""What a field of a message is, by its name: a column of the model, or a fact about the values."""

import re
from collections.abc import Callable
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from rulstream.lives.steps import sample_columns
from rulstream.model.bundle import Column, Manifest
from rulstream.names import LONGEST_NAME, key, plain
from rulstream.quality import QUALITY_NAME

NAMES_REMEMBERED = 2**16


class Role(IntEnum):
    ENGINE = auto()
    DEVICE = auto()
    """May be the engine or its gateway, so it counts only where nothing else names the engine."""
    TIME = auto()
    CYCLE = auto()
    LIFE = auto()
    QUALITY = auto()
    STATUS = auto()
    """A quality beside one value. Beside several, it may be the machine's state."""
    TAG = auto()
    VALUE = auto()
    GROUP = auto()
    """Holds values, and adds nothing to their names."""


_MACHINES = ("engine", "asset", "machine", "equipment")
# Of two names for one role, the first is used: a value's own time before that of its sending.
_NAMES = {
    Role.ENGINE: [thing + end for end in ("id", "") for thing in _MACHINES],
    Role.DEVICE: [
        *(thing + end for end in ("name", "number", "no") for thing in _MACHINES),
        *("deviceid", "device", "devicename", "datasetwritername"),
    ],
    Role.TIME: [
        *("sourcetimestamp", "measuredat", "sampletime", "eventtime", "recordedat"),
        *("time", "timestamp", "ts", "t", "datetime", "date", "epoch", "unixtime"),
        *("servertimestamp", "createdat"),
    ],
    Role.CYCLE: ["cycle"],
    Role.LIFE: ["life"],
    Role.STATUS: ["status"],
    Role.TAG: ["tag", "tagname", "sensor", "metric", "key", "k", "name", "displayname", "id"],
    Role.VALUE: ["value", "val", "v", "body"],
    Role.GROUP: [
        *("sensors", "settings", "readings", "values", "fields", "tags", "metrics", "messages"),
        *("payload", "data", "d", "measurements", "samples", "telemetry", "records"),
    ],
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names)}
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, plain, key)
_TIME_UNIT = re.compile(r"(?<=..)(utc|iso|unix|ms|us|ns)$")
_OWN_QUALITY = re.compile(r"(.+?)[\W_]*(quality|[\W_]q|[\W_]status(?:code)?)", re.IGNORECASE)


class Target(NamedTuple):
    """Where a value goes in a reading."""

    group: str
    name: str
    takes_words: bool
    takes_booleans: bool


class Field(NamedTuple):
    target: Target | None
    role: Role | None
    rank: int
    quality_of: Target | None
    """For a name such as `flow_quality`."""


class Fields:
    """One model's reading of names. A name is matched to a column as a table's is."""

    def __init__(self, manifest: Manifest) -> None:
        self.timed = manifest.timing is not None
        running = manifest.timing and manifest.timing.running
        extra = [Column(name=one) for one in sample_columns(manifest)[len(manifest.column_names) :]]
        self.sensors = frozenset(column.name for column in manifest.sensors + extra)
        self.settings = frozenset(column.name for column in manifest.settings)
        self.order = {
            "settings": ([one.name for one in manifest.settings], len(manifest.settings)),
            "sensors": ([one.name for one in manifest.sensors + extra], len(manifest.sensors)),
        }
        """The names of a list's values, and how many of them it must have."""
        self.has_words = any(column.levels for column in manifest.settings)
        self._spellings: list[dict[str, set[Target]]] = [{}, {}, {}]
        for group, columns in (
            ("settings", manifest.settings),
            ("sensors", manifest.sensors + extra),
        ):
            for column in columns:
                is_switch = group == "settings" or bool(running and running.column == column.name)
                target = Target(group, column.name, bool(column.levels), is_switch)
                for spell, targets in zip(_SPELLINGS, self._spellings, strict=True):
                    for name in (column.name, *column.aliases):
                        targets.setdefault(spell(name), set()).add(target)
        clock = Role.TIME if self.timed else Role.CYCLE
        own = {
            plain(name): (role, len(_ROLES))
            for role, column in ((Role.ENGINE, manifest.engine), (clock, manifest.cycle))
            for name in (column.name, *column.aliases)
        }
        self._roles = own | _ROLES
        self._remembered = lru_cache(NAMES_REMEMBERED)(self._find)

    def of(self, name: str) -> Field:
        return self._remembered(name[: LONGEST_NAME + 1])

    def _find(self, name: str) -> Field:
        bare = plain(name)
        role, rank = self._roles.get(bare) or (None, 0)
        if role is None and QUALITY_NAME.fullmatch(bare):
            role = Role.QUALITY
        elif role is None and _ROLES.get(_TIME_UNIT.sub("", bare), [None])[0] is Role.TIME:
            role, rank = _ROLES[_TIME_UNIT.sub("", bare)]
        target = self._target(name)
        beside = None if target else _OWN_QUALITY.fullmatch(name)
        return Field(target, role, rank, self._target(beside[1]) if beside else None)

    def _target(self, name: str) -> Target | None:
        """None also for a name that could be either of two columns."""
        if len(name) > LONGEST_NAME:
            return None
        for spell, targets in zip(_SPELLINGS, self._spellings, strict=True):
            if (spelled := spell(name)) and (found := targets.get(spelled)):
                return next(iter(found)) if len(found) == 1 else None
        return None
