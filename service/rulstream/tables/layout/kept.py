"""A layout as the options that would give it: what `train` prints and a bundle keeps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rulstream.tables.columns.header import Header
from rulstream.tables.hints import Hints
from rulstream.tables.questions import option

# A manifest has the id and the clock by name, and a kept pattern is only the first one tried.
_NOT_APPLIED = ("id", "cycle", "tag_pattern", "component")
_NAMING_COLUMNS = ("tag", "failed", "quality", "log_id", "log_date", "log_kind")


def with_kept(hints: Hints, kept: Mapping[str, Any], header: Header) -> Hints:
    """Where the user says nothing, a bundle's answers hold, for the columns that a table has."""
    found: dict[str, Any] = {}
    for name, value in kept.items():
        given = getattr(hints, name, None)
        if name in ("ignore", "keep"):
            named = Header([*hints.ignore, *hints.keep, hints.failed or "", hints.quality or ""])
            found[name] = (
                *(given or ()),
                *(n for n in value if header.has(n) and not named.has(n)),
            )
        elif name == "event":
            found[name] = {**value, **hints.event}
        elif not given and hasattr(hints, name) and name not in _NOT_APPLIED:
            columns = [value] if name in _NAMING_COLUMNS else []
            columns = value if name in ("value", "log_where") else columns
            columns = [kept["quality"]] if name == "good" and "quality" in kept else columns
            if all(header.has(one) and not Header(hints.ignore).has(one) for one in columns):
                found[name] = value
    return replace(hints, **found)


def answered(hints: Hints, *names: str) -> dict[str, Any]:
    """Those of these options that were given."""
    return {name: getattr(hints, name) for name in names if getattr(hints, name)}


def described(layout: Mapping[str, Any]) -> str:
    def values(name: str, value: Any) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{word}={meaning}" for word, meaning in value.items()]
        if isinstance(value, list | tuple):
            return list(value) if name == "component" else [",".join(value)]
        return [] if value is True else [f"{value:.0f}s" if name == "same_repair" else value]

    return f"Layout: {' '.join(option(name, *values(name, one)) for name, one in layout.items())}"
