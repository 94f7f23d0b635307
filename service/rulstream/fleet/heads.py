"""Some engines' heads, side by side. `stores.records` has their bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.errors import Conflict
from rulstream.lives.advance import Advancer, Scored
from rulstream.lives.doubts import FIRST_CYCLES
from rulstream.lives.events import Event, taken_in_hand
from rulstream.lives.samples import Records
from rulstream.lives.scores import LiveScores
from rulstream.model.outputs import ANOMALY, RUL
from rulstream.model.verdict import doubt
from rulstream.stores import ranks
from rulstream.stores.records import FORMAT, decode_events

# Stands for the format of an engine whose rows are other equipment's. It is never stored.
FOREIGN = 2**32 - 1


@dataclass(slots=True)
class Heads:
    engine_ids: list[str]
    current: Flags
    """Whose progress can be carried on: whole, by this model, and true to the window."""
    tokens: list[bytes]
    """The revision that a commit must find in the store."""
    event_texts: list[bytes]
    records: Records
    advancer: Advancer

    def __len__(self) -> int:
        return len(self.engine_ids)

    def take(self, places: Sequence[int]) -> "Heads":
        """A copy of some; `put` brings its changes back."""
        index = np.array(places, np.int64)
        return Heads(
            [self.engine_ids[n] for n in places],
            self.current[index],
            [self.tokens[n] for n in places],
            [self.event_texts[n] for n in places],
            self.records.take(index),
            self.advancer,
        )

    def only(self, wanted: Flags | list[bool]) -> "Heads":
        return self.take(np.flatnonzero(wanted).tolist())

    def put(self, places: list[int], changed: "Heads") -> None:
        self.records.put(places, changed.records)
        self.current[places] = changed.current
        for n, token, text in zip(places, changed.tokens, changed.event_texts, strict=True):
            self.tokens[n], self.event_texts[n] = token, text

    @property
    def progress(self) -> Records:
        return self.records["progress"]

    @property
    def shown(self) -> Records:
        """The reading that each prediction is about. It means nothing in the shop, and of another
        model's head only its count, cycle, time and estimate do."""
        return self.records["progress"][self.advancer.shown]

    @property
    def last(self) -> Scored:
        return self.advancer.shown_readings(self.progress)

    @property
    def outputs(self) -> Floats:
        return self.shown["outputs"]

    @property
    def readings(self) -> Ints:
        """How many the open life has had."""
        return self.shown["count"]

    @property
    def rows(self) -> Ints:
        """How many readings all of its lives have had."""
        rows: Ints = self.records["closed_rows"] + self.readings
        return rows

    @property
    def lives(self) -> Ints:
        """The number of each open life, from 1."""
        return self.progress["life"]

    @property
    def times(self) -> Doubles:
        """The time of each engine's last reading or sample; NaN if it has none."""
        return self.progress["heard"]

    @property
    def updated_at(self) -> Doubles:
        return self.records["updated_at"]

    @property
    def pace(self) -> Doubles:
        return self.advancer.pace(self.progress)

    @property
    def events(self) -> dict[int, Sequence[Event]]:
        """Those in force, by the place of each engine that has any."""
        if not any(self.event_texts):
            return {}
        return {n: decode_events(text) for n, text in enumerate(self.event_texts) if text}

    @property
    def blank(self) -> Flags:
        """Whose head is missing or damaged. It reads as that of an engine never seen."""
        blank: Flags = self.records["format"] == 0
        return blank

    @property
    def readable(self) -> Flags:
        """The other engines are neither shown nor changed; `refusal` says why."""
        readable: Flags = self.records["format"] <= FORMAT
        return readable

    @property
    def known(self) -> Flags:
        """Running, or in the shop."""
        return self.readable & ~self.blank

    @property
    def running(self) -> Flags:
        return self.readable & (self.readings > 0)

    def silent(self, before: float) -> Flags:
        """Running engines last heard of earlier: by the reading's own time, or else its arrival."""
        heard = np.where(np.isnan(self.times), self.updated_at, self.times)
        silent: Flags = self.running & (heard < before)
        return silent

    def takers(self, now: float) -> dict[int, Event]:
        """The acknowledgement or work order that holds, for each engine that is in hand."""
        lapsed = self.records["in_hand_at"] < 0
        found = {n: taken_in_hand(events, now) for n, events in self.events.items()}
        return {n: event for n, event in found.items() if event and not lapsed[n]}

    def in_hand(self, now: float) -> Flags:
        flags = np.zeros(len(self), bool)
        flags[list(self.takers(now))] = True
        return flags

    def doubt_unreported(self) -> None:
        for n, events in self.events.items():
            is_dated_from_its_start = 0 < self.progress["first_cycle"][n] <= FIRST_CYCLES
            if events[0].is_unreported and not is_dated_from_its_start:
                doubt(self.advancer.manifest, self.outputs, np.array([n]))

    def note_statuses(self, statuses: Ints) -> None:
        """An engine is in hand until its status gets worse than the best that it has had since."""
        best = self.records["in_hand_at"]
        best[:] = np.where(statuses > best, -1, statuses)

    def places(self) -> Ints:
        """Each engine's place in its band of the fleet index."""
        outputs = self.outputs
        return ranks.places(outputs[:, RUL], outputs[:, ANOMALY])

    def live_scores(self) -> LiveScores:
        """This model's, added up over these engines."""
        totals = (self.records[name][self.current].sum().item() for name in LiveScores._fields)
        return LiveScores(*totals)

    def refusal(self, n: int) -> Conflict:
        if self.records["format"][n] == FOREIGN:
            return Conflict(
                f"the stored readings of engine {self.engine_ids[n]!r} don't have this model's "
                "columns, and are left as they are: serve the model that stored them, or delete "
                "the engine"
            )
        return Conflict("this engine was stored by a newer rulstream: upgrade this replica")
