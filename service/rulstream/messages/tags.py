"""The engine and the column that a tag names, such as `Line1.P-06.flow`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from rulstream.errors import InvalidInput
from rulstream.messages.fields import Fields, Target
from rulstream.messages.options import MessageOptions
from rulstream.names import LONGEST_NAME

SEPARATOR = re.compile(r"[./\\:|]")
TAGS_REMEMBERED, SOURCES_REMEMBERED = 2**15, 2**18

Path = tuple[str, ...]
"""The names of the objects around a value, and last its own tag."""


def is_numbered(name: str) -> bool:
    """Whether a part of a tag can be an engine, as `P-06` can, and a folder `Inputs` can't."""
    return any(map(str.isdigit, name))


class Tags:
    def __init__(self, fields: Fields, options: MessageOptions) -> None:
        self._fields, self._option = fields, options.named("tag_pattern")
        self._patterns = [one for text in options.tags for one in _compiled(text, self._option)]
        self._remembered = lru_cache(TAGS_REMEMBERED)(self._find)
        self._sources: dict[tuple[str, str], tuple[str | None, Path]] = {}

    def place(
        self, path: Path, engine: str | None, sender: str | None
    ) -> tuple[str | None, Target] | None:
        """None for a tag that is none of the model's. `sender` stands in for a missing engine."""
        if sum(map(len, path)) > LONGEST_NAME:
            return None
        # A name that is cut is still too long for an engine's, and is refused as such.
        engine, sender = engine and engine[:LONGEST_NAME], sender and sender[:LONGEST_NAME]
        return self._remembered(path, engine, sender)

    def _find(
        self, path: Path, engine: str | None, sender: str | None
    ) -> tuple[str | None, Target] | None:
        tag = ".".join(path)
        for pattern in self._patterns:
            if (found := pattern.fullmatch(tag)) and (
                to := self._fields.of(found["sensor"]).target
            ):
                named = found.groupdict().get("engine", "").replace("/", ".")
                return named or engine or sender, to
        if target := self._fields.of(tag).target:
            return engine or sender, target
        parts: list[str] = [*path[:-1], *SEPARATOR.split(path[-1])]
        *folders, last = parts
        if self._patterns or not folders or not (target := self._fields.of(last).target):
            return None
        if engine:
            # `motor.temp` need not be the model's `temp`, but `Line1.P-06.temp` is P-06's.
            return (engine, target) if engine == folders[-1] else None
        if not is_numbered(folders[-1]):
            return None
        self._check_source(folders[-1], target, (sender, path))
        return folders[-1], target

    def advice(self, tags: list[str]) -> str:
        """For the first of these tags that has a column's name within it."""
        for tag in tags:
            parts = re.split(r"([./\\:|_ ])", tag)
            for place, part in enumerate(parts):
                if len(parts) > 1 and (target := self._fields.of(part).target):
                    pattern = "".join([*parts[:place], "{sensor}", *parts[place + 1 :]])
                    return (
                        f". If {tag!r} is {target.name}, give {self._option} {pattern!r}, with "
                        "{engine} for the part that names the engine, if one does"
                    )
        return ""

    def _check_source(self, engine: str, target: Target, source: tuple[str | None, Path]) -> None:
        """`Line1.Pump1.flow` and `Line2.Pump1.flow` must not be taken for one pump's."""
        if len(self._sources) > SOURCES_REMEMBERED:
            self._sources.clear()
        first = self._sources.setdefault((engine, target.name), source)
        if first != source:
            one, other = ("/".join(filter(None, (by, *path))) for by, path in (first, source))
            raise InvalidInput(
                f"both {one!r} and {other!r} look like the {target.name} of engine {engine!r}. "
                f"Say which part is the engine, as in {self._option} '{{engine}}.{{sensor}}'"
            )


def _compiled(text: str, option: str) -> Iterator[re.Pattern[str]]:
    if text.count("{sensor}") != 1 or text.count("{engine}") > 1 or text.count("*") > 3:
        raise InvalidInput(
            f"{option}: {text[:60]!r} needs {{sensor}} once, and may have {{engine}} and three *"
        )
    parts = re.split(r"(\{engine\}|\{sensor\}|\*)", text)
    # Either name may hold the separator: `P06_motor_temp`, or `Line1.P-06.flow`.
    for engine in ("(?P<engine>.+?)", "(?P<engine>.+)"):
        groups = {"{engine}": engine, "{sensor}": "(?P<sensor>.+?)", "*": "[^./]*"}
        yield re.compile("".join(groups.get(part) or re.escape(part) for part in parts))
