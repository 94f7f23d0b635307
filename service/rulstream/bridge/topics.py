"""Topics with `{engine}` and `{sensor}` in them: what to subscribe to, and what a topic names."""

import re

from rulstream.errors import InvalidInput

PLACEHOLDERS = ("{engine}", "{sensor}")
_BRACED = re.compile(r"(\{[^{}]*\})")
_SHARE = re.compile(r"^\$share/[^/]+/")
# Sparkplug's data can't be read without its births, whichever kind of message a topic names.
_SPARKPLUG_KIND = re.compile(r"^(spBv1\.0/[^/]+/)[ND](?:DATA|BIRTH)(?=/)")
DEAD_LETTERS = "rulstream/dead-letters"


class TopicPattern:
    def __init__(self, text: str) -> None:
        _check(text)
        self.text = text
        self.shared_filter = _filter(text) if _SHARE.match(text) else None
        # A broker holds a stopped member's share of the messages back from the others, and drops
        # it with the session. So each bridge takes them all, and the service stores each once.
        own = _SPARKPLUG_KIND.sub(r"\1+", _SHARE.sub("", text))
        self.single_values = "{sensor}" in own or own.startswith("spBv1.0/")
        self.filter = _filter(own)
        pattern = "/".join(map(_level_pattern, own.split("/")))
        # `plant/#` also matches `plant` itself.
        self._pattern = re.compile(pattern.replace("/.*", "(?:/.*)?"), re.DOTALL)

    def names(self, topic: str) -> dict[str, str] | None:
        """The `engine` and the `sensor`, as far as this has them; None for another topic."""
        found = self._pattern.fullmatch(topic)
        return found.groupdict() if found else None


def _filter(text: str) -> str:
    return "/".join("+" if "{" in level else level for level in text.split("/"))


def _level_pattern(level: str) -> str:
    if wildcard := {"+": "[^/]*", "#": ".*"}.get(level):
        return wildcard
    return "".join(
        f"(?P<{part[1:-1]}>[^/]+)" if part in PLACEHOLDERS else re.escape(part)
        for part in _BRACED.split(level)
    )


def _check(text: str) -> None:
    named, levels = _BRACED.findall(text), text.split("/")
    faults = {
        "is empty": not text,
        "may name only {engine} and {sensor}, each once": (
            len(set(named) & set(PLACEHOLDERS)) < len(named)
            or bool({"{", "}"} & set(_BRACED.sub("", text)))
        ),
        "needs {engine} beside {sensor}": named == ["{sensor}"],
        "needs some text between {engine} and {sensor}": "}{" in text,
        "may have + only as a whole level, and # only as the last": (
            any(len(level) > 1 and {"+", "#"} & set(level) for level in levels)
            or "#" in levels[:-1]
        ),
    }
    for fault, applies in faults.items():
        if applies:
            raise InvalidInput(f"the topic {text!r} {fault}")
