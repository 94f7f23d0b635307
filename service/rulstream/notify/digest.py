"""Any number of concerns, as one message of bounded size."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, get_args

from rulstream.notify.concerns import Concern, Key, Kind

ORDER: tuple[Kind, ...] = get_args(Kind)
LONGEST_TEXT = 600
COUNTED = {"departure": "fleet-wide", "alert": "from Prometheus"}
# Apprise escapes a body for each service's markup, but not always a title.
_PLAIN_NAME = re.compile(r"[\w ().-]{1,60}")


class Digest(NamedTuple):
    title: str
    body: str


def digest(news: Sequence[Concern], back: Sequence[Key], page: str, size: int) -> Digest:
    """The worst come first, each with its reason and link. The next are only named, and the rest
    counted. `back` are the sources that answer again, and `size` is in bytes."""
    news = sorted(news, key=lambda one: ORDER.index(one.key.kind))
    keys = {one.key for one in news}
    # Half is kept for names, if reasons can't be given for all.
    whole = [_paragraph(one) for one in news if one.part_of not in keys]
    room = size if _size(whole) <= size and len(whole) == len(news) else size // 2
    paragraphs, unexplained = list[str](), list[Concern]()
    for one in news:
        paragraph = _paragraph(one)
        fits = not paragraphs or _size([*paragraphs, paragraph]) <= room
        if fits and one.part_of not in keys:
            paragraphs.append(paragraph)
        else:
            unexplained.append(one)
            if not fits:
                room = 0
    paragraphs += [f"{key.subject} answers again." for key in back]
    if unexplained:
        paragraphs.append(_names(unexplained, keys, page, size - _size(paragraphs)))
    return Digest(_title(news), "\n\n".join(paragraphs))


def _paragraph(concern: Concern) -> str:
    text = " ".join(concern.text.split())
    if len(text) > LONGEST_TEXT:
        text = text[:LONGEST_TEXT] + "…"
    return f"{concern.name} {text}\n{concern.link}".strip()


def _names(concerns: list[Concern], told: set[Key], page: str, room: int) -> str:
    named: dict[str, list[str]] = defaultdict(list)
    room -= len(page.encode()) + 30 * (len({one.key.kind for one in concerns}) + 2)
    left = len(concerns)
    for one in concerns:
        room -= len(one.name.encode()) + 2
        if room < 0:
            break
        label = "With the fleet's departure" if one.part_of in told else f"Also {one.key.kind}"
        named[label].append(one.name)
        left -= 1
    lines = [f"{label}: {', '.join(names)}" for label, names in named.items()]
    if left:
        lines.append(f"And {left:,} more.")
    return "\n".join([*lines, f"{page}/"])


def _title(news: Sequence[Concern]) -> str:
    if not news:
        return "rulstream answers again"
    first = news[0]
    if len(news) == 1 and _PLAIN_NAME.fullmatch(first.name):
        return f"{first.name} {re.split('[:,]', first.text)[0]}"
    counts = Counter(one.key.kind for one in news)
    parts = [f"{count:,} {COUNTED.get(kind, kind)}" for kind, count in counts.items()]
    return f"rulstream: {', '.join(parts)}"


def _size(paragraphs: Sequence[str]) -> int:
    return sum(len(one.encode()) + 2 for one in paragraphs)
