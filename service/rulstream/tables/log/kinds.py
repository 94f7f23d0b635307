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
_ROUTINE = re.compile(
    r"inspect|check|lub|greas|\boil|clean|calibrat|\btest|routine|\bnot?\b|\bnon\b"
)
_RENEWAL = re.compile(r"renew|replac|overhaul|rebuil|refurbish|chang|swap|repair|\bnew\b")
_EXACT = {kind: kind for kind in ABOUT_A_SENSOR} | {"overhaul": PLANNED}
_EXACT |= dict.fromkeys(("note", *TAKING_IN_HAND), IGNORED)
_YES, _NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n", ""}


class Meaning(NamedTuple):
    kind: str
    words: tuple[str, str]
    """The entry's description and type, or empty if the user has said what it means."""


def meanings(table: Table, header: Header, hints: Hints, name: str) -> list[Meaning]:
    """`name` is the log's own, which stands for the type where no column has one."""
    cells = {n: table.texts(n) for n in header.free()}
    flags = {n: kind for n in cells if (kind := _flag_kind(table.names[n], cells[n]))}
    texts = [n for n in cells if n not in flags and _is_description(table, n)]
    others = [n for n in cells if n not in flags and n not in texts]
    understood = {n: sum(bool(_kind(cell)) for cell in cells[n]) for n in others + texts}
    types = [n for n in others if _TYPE.fullmatch(key(table.names[n]))]
    types = types or ([] if flags else [n for n in others if understood[n]] or texts)
    if hints.log_kind:
        types = [header.take_given(hints.log_kind, "--log-kind", table)]
    column = max(types, key=lambda one: understood.get(one, 0), default=None)
    asked: Counter[tuple[str, str]] = Counter()
    answers = sorted(hints.event.items(), key=lambda answer: -len(answer[0]))

    def meaning(row: int) -> Meaning:
        said = {kind if cells[n][row].casefold() in _YES else "no" for n, kind in flags.items()}
        is_failure = FAILED in said or (PLANNED in flags.values() and PLANNED not in said)
        word = name if column is None else cells[column][row]
        if column is None and flags:
            word = FAILED if is_failure else PLANNED
        notes = [
            cells[n][row] for n in dict.fromkeys(texts + types) if n != column and cells[n][row]
        ]
        text = next((cells[n][row] for n in texts if n != column and cells[n][row]), "")
        given = hints.event.get(word.casefold()) or (hints.event.get("") if word == name else None)
        kind = given or (column in texts and _answer([word], answers)) or _kind(word)
        if is_failure and kind in (None, PLANNED):
            kind = FAILED
        if kind not in ABOUT_A_SENSOR and (own := _answer(notes, answers)):
            return Meaning(FAILED if (own, kind) == (PLANNED, FAILED) else own, ("", ""))
        routine = [one for one in notes if _ROUTINE.search(one.casefold())]
        renews = any(_RENEWAL.search(one.casefold()) for one in {word, *notes} - {*routine})
        if not kind:
            asked[word, IGNORED if _ROUTINE.search(word.casefold()) else ""] += 1
        elif kind == PLANNED and not renews and (routine or (text and not given)):
            asked[[*routine, text][0], IGNORED] += 1
        return Meaning(kind or IGNORED, (text, "" if given else word))

    found = [meaning(row) for row in range(len(table))]
    if asked:
        words = sorted(word for word, _ in asked.most_common(MOST_ASKED))
        kinds = [
            f"{word}={kind or (PLANNED if n else FAILED)}" for n, (word, kind) in enumerate(words)
        ]
        raise kinds_question(
            f"it is unclear what {listed([quote(w) for w, _ in words])} means", kinds
        )
    return found


def kinds_question(doubt: str, answers: Iterable[str]) -> Question:
    return Question(
        f"{doubt}. Only a repair ends a life: give each as {FAILED} or {PLANNED} if it renews the "
        f"engine, and else as {IGNORED}",
        option("event", *answers) + ", once you have checked each",
        option("log_where", "COLUMN=A,B") + " to choose the entries that count",
    )


def _answer(notes: list[str], answers: Iterable[tuple[str, str]]) -> str | None:
    """The first answer whose words stand in one of these texts."""
    text = "\n".join(notes).casefold()
    for word, kind in answers:
        if word and word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text):
            return kind
    return None


def _is_description(table: Table, column: int) -> bool:
    """Of the work, and not of the machine or its place."""
    words = name_words(table.names[column])
    is_named = any(map(_TEXT.fullmatch, words[-1:])) and not {*THINGS, "location"} & set(words)
    return is_named and table.numbers(column).is_text


def _flag_kind(name: str, cells: list[str]) -> str | None:
    """What a yes means, in a column such as `Breakdown` or `preventive`."""
    return (
        _kind(" ".join(name_words(name))) if set(map(str.casefold, cells)) <= _YES | _NO else None
    )


@functools.lru_cache(maxsize=1024)
def _kind(cell: str) -> str | None:
    """A code such as PM01 means what each site wants it to, so it is never understood."""
    words = name_words(cell)
    kinds = [kind for kind, pattern in _WORDS.items() if any(map(pattern.fullmatch, words))]
    if len(kinds) == 1 and not re.search(r"\d", cell) and not _ROUTINE.search(" ".join(words)):
        return kinds[0]
    return _EXACT.get("_".join(words))
