"""An engine's catalogue: its events, its lives, and where their pages are.

It is the first item of the window, as JSON, and a copy is the numbered record 0. A changed page is
written under a free number, and the one that it replaces is blanked only by a later commit. So if
Redis replays just the start of a commit, the catalogue that it leaves still finds its pages.
"""

import math
from dataclasses import dataclass, field

import orjson

from rulstream.lives.events import Event
from rulstream.stores.pages import CATALOGUE_TAG, Contents

COPY = 0
# JSON has no infinity, and this lies before every cycle and time.
EARLIEST = -1e18


@dataclass(slots=True)
class Page:
    first: float = EARLIEST
    """The position of its first record."""
    readings: int = 0
    """How many the life had before it."""
    size: int = 0
    """The bytes of its records."""
    model: int = 0
    """The key of the model that made its checkpoint."""
    number: int = 0
    """Among the store's records; 0 for the window, and for a page that is yet to be written."""
    checksum: int = 0
    _contents: Contents | None = None  # orjson leaves out a name with an underscore

    @property
    def is_loaded(self) -> bool:
        return self._contents is not None

    @property
    def contents(self) -> Contents:
        assert self._contents
        return self._contents

    @contents.setter
    def contents(self, contents: Contents) -> None:
        self._contents = contents


@dataclass(slots=True)
class Life:
    pages: list[Page]
    end: str | None = None
    """The id of the overhaul that closed it."""
    fixed_until: float = EARLIEST
    """Up to this position its records are condensed or dropped, so they can't be changed."""
    origin: int = 0
    """The cycle at which the age is 0, if the counter ran on from the life before."""
    readings: int = 0
    last_cycle: int = 0
    first_time: float | None = None
    last_time: float | None = None
    """These four are of its readings as last replayed, so the open life's may trail."""
    issuers: list[int] = field(default_factory=list)
    """The models that gave answers in it."""
    scores: dict[str, list[float]] = field(default_factory=dict)
    """The `LiveScores` that have been worked out for its failure, by issuer."""

    @property
    def has_past(self) -> bool:
        """Whether its first readings were dropped."""
        return self.pages[0].readings > 0


@dataclass(slots=True)
class Catalogue:
    lives: list[Life]
    """Oldest first. The last is open."""
    events: list[Event] = field(default_factory=list)
    """In the order of their recording."""
    renumbered: list[str] = field(default_factory=list)
    """The overhauls whose life has had another number since one before it was withdrawn."""
    replaced: list[int] = field(default_factory=list)
    """The numbers of records that are no longer used, and are yet to be blanked."""

    def encode(self) -> bytes:
        return CATALOGUE_TAG + orjson.dumps(self, option=orjson.OPT_SERIALIZE_NUMPY)

    def numbers(self) -> set[int]:
        return {page.number for life in self.lives for page in life.pages} - {0}

    def event(self, event_id: str | None) -> Event | None:
        return next((event for event in self.events if event.id == event_id), None)


def decode_catalogue(blob: bytes | None) -> Catalogue | None:
    if not blob or not blob.startswith(CATALOGUE_TAG):
        return None
    try:
        found = orjson.loads(blob[len(CATALOGUE_TAG) :])
        for life in found["lives"]:
            life["pages"] = [Page(**page) for page in life["pages"]]
        found["lives"] = [Life(**life) for life in found["lives"]]
        found["events"] = [Event(**event) for event in found["events"]]
        return Catalogue(**found)
    except (ValueError, KeyError, TypeError):
        return None


def known(number: float) -> float | None:
    return None if math.isnan(number) else float(number)
