"""What a user can say about a file, and how large one may be."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Union

from rulstream.errors import InvalidInput, TooLarge

if TYPE_CHECKING:
    import pyarrow as pa

Source = Union[Path, str, bytes, "pa.Table"]
"""A path, "-" for standard input, a file's content, or a table in memory."""

ROW_ORDER = "rows"
"""As `Hints.cycle`: there is no cycle column, and each engine's rows count from 1."""
EVENT_KINDS = ("failed", "planned", "ignore")
SECONDS_IN = {"s": 1, "min": 60, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
BYTES_PER_CELL = 4  # Arrow needs this much even for an empty cell.
CHOICES = {"decimal": (".", ","), "strays": ("drop", "keep"), "log_blank_id": ("above", "ignore")}


@dataclass(frozen=True)
class Hints:
    """Each field is the option of its name, which `cli/file_options.py` explains."""

    id: str | None = None
    engine: str | None = None
    cycle: str | None = None
    column: Mapping[str, str] = field(default_factory=dict)
    by_position: bool = False
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    failed: str | None = None
    restarts: bool = False
    strays: str | None = None
    tag: str | None = None
    value: Sequence[str] = ()
    tag_pattern: str | None = None
    quality: str | None = None
    good: Sequence[str] = ()
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    step: float | None = None
    """In seconds, as is `same_repair`."""
    running: tuple[str, str, float] | None = None
    """A column, a comparison and a number."""
    events: Sequence[Source] = ()
    event: Mapping[str, str] = field(default_factory=dict)
    component: Sequence[str] = ()
    log_id: str | None = None
    log_date: str | None = None
    log_kind: str | None = None
    log_where: Mapping[str, str] = field(default_factory=dict)
    log_blank_id: str | None = None
    same_repair: float | None = None

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From options as a command line has them, or as lists, dicts and numbers."""
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            try:
                given[name] = _PARSERS[name](value) if name in _PARSERS else value
                if name in CHOICES and value not in CHOICES[name]:
                    raise ValueError(f"write {' or '.join(map(repr, CHOICES[name]))}")
            except ValueError as error:
                raise InvalidInput(f"--{name.replace('_', '-')}: {error}") from None
        return cls(**given)


def _several(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple | set) else (given,)


def _names(given: Any) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else map(str, _several(given))
    return tuple(name.strip() for name in names if name.strip())


def _pairs(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(name): ",".join(map(str, _several(one))) for name, one in given.items()}
    if not all("=" in pair[1:-1] for pair in _several(given)):
        raise ValueError("write a name, = and its value, as in sensor_2=inlet or status=closed")
    return dict(pair.split("=", 1) for pair in _several(given))


def _kinds(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping):
        given = dict(pair.rpartition("=")[::2] for pair in _several(given))
    if not set(given.values()) <= set(EVENT_KINDS):
        raise ValueError("write WORD=failed, WORD=planned or WORD=ignore")
    return {str(word).strip().casefold(): kind for word, kind in given.items()}


def _seconds(given: Any) -> float:
    text = f"{given}s" if isinstance(given, int | float) else str(given)
    found = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*(s|min|m|h|d|w|H|D|W)\s*", text)
    if not found or not float(found[1]):
        raise ValueError("write a number and s, min, h, d or w, as in 15min or 1d")
    return float(found[1]) * SECONDS_IN[found[2].lower()]


def _rule(given: Any) -> tuple[str, str, float]:
    text = "".join(map(str, _several(given)))
    found = re.fullmatch(r"(.+?)(>=|<=|!=|==?|>|<)\s*([+-]?\d*\.?\d+(?:[eE][+-]?\d\d?)?)\s*", text)
    if not found:
        raise ValueError("write a column, a comparison and a number, as in 'flow>10'")
    return found[1].strip(), found[2].replace("==", "="), float(found[3])


_PARSERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("ignore", "keep", "value", "good"), _names),
    **dict.fromkeys(("events", "component"), _several),
    **dict.fromkeys(("column", "log_where"), _pairs),
    **dict.fromkeys(("step", "same_repair"), _seconds),
    "event": _kinds,
    "running": _rule,
}
NO_HINTS = Hints()


@dataclass(frozen=True)
class Limits:
    """The defaults are for a request's body, which shares its worker with other requests."""

    rows: int = 100_000
    columns: int = 1_000
    size: int = 32 * 2**20
    """Bytes, once unpacked."""
    holder: str = "request"

    def check_size(self, size: int) -> None:
        if size > self.size:
            raise TooLarge(f"a table may have {self.size:,} bytes at most, once unpacked")

    def check_shape(self, rows: int, columns: int) -> None:
        if columns > self.columns:
            raise TooLarge(f"a table may have {self.columns:,} columns at most")
        most = min(self.rows, self.size // BYTES_PER_CELL // max(columns, 1))
        if rows > most:
            width = f" of {columns:,} columns" if most < self.rows else ""
            raise TooLarge(f"a {self.holder} may have {most:,} rows{width} at most")


FILE_LIMITS = Limits(rows=30_000_000, columns=10_000, size=2 * 2**30, holder="file")
