"""What each entry of a log means: a failure, a planned overhaul, a sensor's event, or nothing."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from rulstream.lives.events import ABOUT_A_SENSOR, TAKING_IN_HAND
from rulstream.names import key, name_words
from rulstream.tables.columns.header import THINGS, Header
from rulstream.tables.hints import EVENT_KINDS, Hints
from rulstream.tables.parsing.table import Table, listed, quote
from rulstream.tables.questions import Question, option

FAILED, PLANNED, IGNORED = EVENT_KINDS
MOST_ASKED = 30
_TYPE = re.compile(
    r"(event|work|wo|order|job|maintenance|maint|notification|activity)?(type|kind|category)|"
    r"event|reason|outcome|failure|(auftrags)?art"
)
_TEXT = re.compile(
    r"descr?(iption)?|text|job|work|task|activity|action|summary|title|details|done|performed|notes?|"
    r"comments?|remarks?|kurztext|beschreibung"
)
_WORDS = {
    FAILED: re.compile(
        r"fail(ed|ures?)?|breakdown|broken?|corrective|cm|unplanned|unscheduled|emergency|"
        r"reactive|fault|seized"
    ),
    PLANNED: re.compile(r"planned|prevent(at)?ive|pm|scheduled|predictive|pdm|proactive"),
}
_UPKEEP = re.compile(r"inspect|check|lub|greas|clean|calibrat|adjust")
_ROUTINE = re.compile(rf"{_UPKEEP.pattern}|\boil|\btest|routine|\bno[nt]?\b")
_RENEWAL = re.compile(r"renew|replac|overhaul|rebuil|refurbish|chang|swap|repair|\bnew\b")
_EXACT = {kind: kind for kind in ABOUT_A_SENSOR} | {"overhaul": PLANNED}
_EXACT |= dict.fromkeys(("note", *TAKING_IN_HAND), IGNORED)
YES, NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n", ""}


class Meaning(NamedTuple):
    kind: str
    words: tuple[str, str]
    """The entry's description and type, or empty if the user has said what it means."""


def meanings(table: Table, header: Header, hints: Hints, name: str) -> list[Meaning]:
    """`name` is the log's own, which stands for the type where no column has one."""
    cells = {n: table.texts(n) for n in header.free() if not _is_of_the_machine(table.names[n])}
    flags = {n: kind for n in cells if (kind := _flag_kind(table.names[n], cells[n]))}
    others = [n for n in cells if n not in flags and table.numbers(n).is_text]
    texts = [n for n in others if any(map(_TEXT.fullmatch, name_words(table.names[n])[-1:]))]
    understood = {n: sum(bool(_kind(cell)) for cell in cells[n]) for n in cells}
    types = [n for n in cells if n not in flags and _TYPE.fullmatch(key(table.names[n]))]
    if hints.log_kind:
        types = [header.take_given(hints.log_kind, "--log-kind", table)]
    elif not types and not flags:
        types = [n for n in others if understood[n]] or texts
    column = max(types, key=lambda one: understood.get(one, 0), default=None)
    words = [name] * len(table) if column is None else table.texts(column)
    # An answer about a type says nothing of a description in which that word happens to stand.
    of_types = set() if column in texts else {word.casefold() for word in words}
    phrases = sorted(hints.event.keys() - of_types - {""}, key=len, reverse=True)
    asked: Counter[tuple[str, str]] = Counter()

    def meaning(row: int, word: str) -> Meaning:
        said = {kind for n, kind in flags.items() if cells[n][row].casefold() in YES}
        is_failure = FAILED in said or (PLANNED in flags.values() and PLANNED not in said)
        if column is None and flags:
            word = FAILED if is_failure else PLANNED
        given = hints.event.get(word.casefold()) or (hints.event.get("") if word == name else None)
        kind = FAILED if is_failure and (given or _kind(word)) in (None, PLANNED) else None
        kind = kind or given or _kind(word)
        notes = {cells[n][row].casefold(): cells[n][row] for n in others if n != column}
        text = next((cells[n][row] for n in texts if n != column and cells[n][row]), "")
        # Only its whole description overrules a failure.
        if own := hints.event.get(text.casefold() or "\0"):
            return Meaning(FAILED if (own, kind) == (PLANNED, FAILED) else own, ("", ""))
        if kind in (None, PLANNED) and (own := _phrase([word.casefold(), *notes], phrases)):
            return Meaning(hints.event[own], ("", ""))
        routine = [one for one in notes if _ROUTINE.search(one)]
        renews = any(map(_RENEWAL.search, {word.casefold(), *notes} - {*routine}))
        if not kind:
            asked[word, IGNORED if _ROUTINE.search(word.casefold()) else ""] += 1
        elif kind == PLANNED and not renews and (routine or (text and not given)):
            asked[notes[routine[0]] if routine else text, IGNORED] += 1
        elif kind == FAILED and _UPKEEP.match(text.casefold()):
            asked[text, IGNORED] += 1
        return Meaning(kind or IGNORED, (text, "" if given else word))

    found = [meaning(row, word) for row, word in enumerate(words)]
    if unclear := sorted(one for one, _ in asked.most_common(MOST_ASKED)):
        raise kinds_question(
            f"it is unclear what {listed([quote(word) for word, _ in unclear])} means",
            (f"{a}={b or (PLANNED if n else FAILED)}" for n, (a, b) in enumerate(unclear)),
        )
    return found


def kinds_question(doubt: str, answers: Iterable[str]) -> Question:
    return Question(
        f"{doubt}. Only a repair ends a life: give each as {FAILED} or {PLANNED} if it renews the "
        f"engine, and else as {IGNORED}",
        option("event", *answers) + ", once you have checked each",
        option("log_where", "COLUMN=A,B") + " to choose the entries that count",
    )


def _phrase(texts: list[str], phrases: list[str]) -> str | None:
    """The first that stands in one of the texts, as whole words."""
    text = "\n".join(texts)
    found = (one for one in phrases if one in text)
    return next((one for one in found if re.search(rf"(?<!\w){re.escape(one)}(?!\w)", text)), None)


def _is_of_the_machine(name: str) -> bool:
    words = set(name_words(name))
    return bool({*THINGS, "location", "model"} & words) and not _kind(" ".join(words))


def _flag_kind(name: str, cells: list[str]) -> str | None:
    """What a yes means, in a column such as `Breakdown` or `preventive`."""
    return _kind(" ".join(name_words(name))) if set(map(str.casefold, cells)) <= YES | NO else None


@functools.lru_cache(maxsize=1024)
def _kind(cell: str) -> str | None:
    """A code such as PM01 means what each site wants it to, so it is never understood."""
    words = name_words(cell)
    kinds = [kind for kind, pattern in _WORDS.items() if any(map(pattern.fullmatch, words))]
    is_plain = len(kinds) == 1 and not re.search(rf"\d|sensor|{_ROUTINE.pattern}", cell.casefold())
    return _EXACT.get("_".join(words), kinds[0] if is_plain else None)
