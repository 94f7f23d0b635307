"""What was read from one message. A value that can't be read costs only itself."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rulstream.errors import TooLarge
from rulstream.messages.scalars import shown

MOST_ROWS = 100_000
MOST_NOTED, NAMES_SHOWN, CAUSES_SHOWN = 100, 8, 3

Row = dict[str, Any]
"""A reading as `POST /v1/readings` takes it, not yet validated."""


class Metric(NamedTuple):
    """One value of a message that is not JSON."""

    name: str
    short_name: str | None
    """Without its folder, where that leaves no doubt."""
    value: object
    time: int | None
    good: bool


class Message:
    __slots__ = ("_by_key", "all_unknown", "causes", "rows", "unknown")

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.unknown: dict[str, object] = {}
        """The tags that the model does not know, each with a value that it had."""
        self.causes: list[str] = []
        """Why values of the model's were left out."""
        self.all_unknown = False
        self._by_key: dict[tuple[object, ...], Row] = {}

    @property
    def cause(self) -> str:
        return "; ".join(self.causes)

    def refuse(self, cause: str) -> None:
        if len(self.causes) < CAUSES_SHOWN and cause not in self.causes:
            self.causes.append(cause)

    def pass_over(self, tag: str, value: object) -> None:
        if len(self.unknown) < MOST_NOTED:
            self.unknown[tag] = value

    def row(self, engine: str, time: object, cycle: object, life: object) -> Row:
        """Values of one engine and one time share a row."""
        if (row := self._by_key.get(key := (engine, time, cycle, life))) is None:
            if len(self.rows) >= MOST_ROWS:
                raise TooLarge(f"readings: over the limit of {MOST_ROWS:,} in one message")
            row = self._by_key[key] = {"engine_id": engine, "settings": {}, "sensors": {}}
            for name, fact in (("time", time), ("cycle", cycle), ("life", life)):
                if fact is not None:
                    row[name] = fact
            self.rows.append(row)
        return row


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(shown, names[:NAMES_SHOWN])) + (" and more" if names[NAMES_SHOWN:] else "")


def unknown_text(names: Iterable[str]) -> str:
    return f"The model does not know {listed(names)}, so only the other values were stored."
