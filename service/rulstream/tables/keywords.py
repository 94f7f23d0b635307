"""A command's options as a function's keywords, in what is given and in what is said."""

import difflib
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from rulstream.errors import InvalidInput, RulstreamError
from rulstream.tables.frames import as_arrow, is_frame
from rulstream.tables.hints import Hints, Source

HINTS = [field.name for field in fields(Hints)]
SWITCHES = {
    *("healthy", "all_failed", "overwrite", "all_cycles"),
    *(field.name for field in fields(Hints) if field.default is False),
}
_VALUE = r"'(?:[^']|'\\'')*'(?![\w\\])"
# An option, with any value in a shell's quotes, and its repeats.
_OPTION = re.compile(rf"(?<![\w'-])(--[a-z]+(?:-[a-z]+)*)(?: {_VALUE}(?: \1 {_VALUE})*)?")


def sources_of(data: Any) -> list[Source]:
    """From a path or a DataFrame, or a list of them."""
    given = list(data) if isinstance(data, list | tuple) else [data]
    for one in given:
        if not (is_frame(one) or isinstance(one, str) or hasattr(one, "__fspath__")):
            raise InvalidInput(f"give a path or a DataFrame, not {type(one).__name__}")
    return [as_arrow(one) if is_frame(one) else one for one in given]


def split(keywords: Mapping[str, Any], own: Collection[str]) -> tuple[Hints, dict[str, Any]]:
    """Those that say how to read a table, and the caller's `own`. None means the default."""
    for name in keywords.keys() - {*HINTS, *own}:
        close = difflib.get_close_matches(name, [*HINTS, *own], 1)
        guess = f"; did you mean {close[0]}?" if close else ""
        raise TypeError(f"unexpected keyword argument {name!r}{guess}")
    given = {name: value for name, value in keywords.items() if value is not None}
    if "events" in given:
        given["events"] = sources_of(given["events"])
    hints = Hints.of(**{name: value for name, value in given.items() if name in HINTS})
    return hints, {name: value for name, value in given.items() if name in own}


def in_keywords(message: str) -> str:
    """`--date-format '%d/%m'` becomes `date_format='%d/%m'`."""

    def keyword(found: re.Match[str]) -> str:
        name, values = found[1][2:].replace("-", "_"), shlex.split(found[0])[1::2]
        if values:
            return f"{name}={values[0] if len(values) == 1 else values!r}"
        return f"{name}=True" if name in SWITCHES else f"`{name}`"

    return _OPTION.sub(keyword, message)


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    try:
        yield
    except RulstreamError as error:
        error.args = (in_keywords(str(error)),)
        raise error from None
