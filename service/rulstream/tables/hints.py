"""What a user can say about a file, and how much of one the service will take."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ROW_ORDER = "rows"
"""As `Hints.cycle`: there is no cycle column, and each engine's rows count from 1."""


@dataclass(frozen=True)
class Hints:
    id: str | None = None
    cycle: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's column for each of the model's that is not found by name."""
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


NO_HINTS = Hints()


@dataclass(frozen=True)
class Limits:
    """For a request's body, which unlike a file may be hostile and may hold part of a life."""

    rows: int = 100_000
    columns: int = 1_000
    size: int = 32 * 2**20
    """Bytes, once unpacked."""
