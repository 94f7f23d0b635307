"""The one way forward through a life: from its progress and the next records to new progress.

The service calls it for new readings, from the progress in each engine's head, and for a replay,
from a checkpoint. So both give the same answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.lives import folding
from rulstream.lives.doubts import far_out
from rulstream.lives.events import Event, answers_for
from rulstream.lives.jumps import BEYOND_BELIEF_CAPS
from rulstream.lives.samples import SAMPLE, Records, as_counted, counted_type, widened
from rulstream.lives.steps import StepRules, mark_overruled, sample_columns, unwatched_rule
from rulstream.lives.timeline import model_cycles
from rulstream.model.outputs import EVIDENCE, LOWER, RUL, UPPER
from rulstream.model.runtime import Model
from rulstream.model.verdict import doubt
from rulstream.readings import Readings

Events = Mapping[int, Sequence[Event]]
"""By an engine's place, for those that have any."""
Who = Ints | slice
Given = tuple[Ints, Doubles, Floats, Ints]
"""The cycles, times and values of some engines' readings, and how many each engine has."""
EVERYONE = slice(None)


@dataclass(slots=True)
class Scored:
    """Readings, with the model's outputs at each. A timed reading's cycle is its age."""

    cycles: Ints
    times: Doubles
    values: Floats
    outputs: Floats

    @classmethod
    def join(cls, parts: Sequence["Scored"]) -> "Scored":
        fields = ((part.cycles, part.times, part.values, part.outputs) for part in parts)
        return cls(*map(np.concatenate, zip(*fields, strict=True)))

    def __len__(self) -> int:
        return len(self.cycles)

    def __getitem__(self, rows: slice | Ints) -> "Scored":
        return Scored(self.cycles[rows], self.times[rows], self.values[rows], self.outputs[rows])

    @property
    def estimates(self) -> Floats:
        """[readings, 3]: rul, lower and upper, not rounded."""
        return self.outputs[:, :3]


class Advanced(NamedTuple):
    readings: Scored | None
    """Those that were closed, if any were."""
    out_of_order: Flags | None = None
    """The engines whose progress is spoiled, as one of their samples did not come next."""


class Advancer:
    """`columns` are the places that records have for the model's `sample_columns`."""

    def __init__(self, model: Model, columns: Ints | None = None) -> None:
        self.model, self.manifest = model, (manifest := model.manifest)
        own = np.arange(len(sample_columns(manifest)))
        self.columns = own if columns is None else columns
        self.width, self._inputs = int(self.columns.max()) + 1, len(manifest.column_names)
        self._is_as_stored = self.columns.tolist() == list(range(self.width))
        self.rules = StepRules.of(manifest, self.columns) if manifest.timing else None
        self.unwatched_rule = unwatched_rule(manifest)
        self.far = BEYOND_BELIEF_CAPS * manifest.cap
        self.record_type = SAMPLE if self.rules else counted_type(self.width)
        self.shown = "shown" if self.rules else "last"
        """The field of the reading that a prediction is about: the last, or else the open step."""
        reading = [
            ("count", "<i8"),
            ("cycle", "<i8"),
            ("time", "<f8"),
            ("outputs", "<f4", (model.output_size,)),
            ("values", "<f4", (len(own),)),
        ]
        timed = (
            [("shown", reading), ("fold", "<f8", (self.rules.state_size,))] if self.rules else []
        )
        # Up to the first outputs of the reading that is shown, every model has the same layout.
        self.progress_type = np.dtype(
            [
                ("life", "<i8"),
                ("origin", "<i8"),  # the cycle at which the age is 0
                ("heard", "<f8"),  # the time of the latest sample or reading
                ("ahead", "<f8"),  # the position of a reading that is set aside
                ("standing_since", "<f8"),
                ("first_time", "<f8"),  # of the life's first dated reading, for the pace
                ("first_cycle", "<i8"),
                ("earlier_pace", "<f8"),
                *timed,
                ("last", reading),
                ("state", "<f4", (model.state_size,)),  # the model's, after `last`
                ("far_sensor", "<i4"),  # from 1: one that is far out in a step that is not shown
                ("far_value", "<f4"),
            ]
        )

    def records(self, readings: Readings) -> tuple[Records, Ints | None]:
        """With the row of each, unless each row is one record."""
        if self.rules:
            return self.rules.samples(readings.dates, readings.values)
        values = readings.values
        if not self._is_as_stored:
            values = np.full((len(values), self.width), np.nan, np.float32)
            values[:, self.columns] = readings.values
        return as_counted(readings.cycles, readings.times, values), None

    def shown_readings(self, progress: Records) -> Scored:
        shown = progress[self.shown]
        values = shown["values"][:, : self._inputs]
        return Scored(shown["cycle"], shown["time"], values, shown["outputs"])

    def values(self, readings: Records) -> Floats:
        """Those of counted records, in the model's order."""
        if self._is_as_stored and readings.dtype == self.record_type:
            return readings["values"]
        return widened(readings, self.width)["values"][:, self.columns]

    def begin(self, life: int, start: float, held: Records | None = None) -> Records:
        """A life's progress before its first record. `start` is its origin; for a timed life, the
        time of the overhaul before it, or NaN."""
        progress = np.zeros(1, self.progress_type)
        for name in ("heard", "ahead", "standing_since", "first_time", "earlier_pace"):
            progress[name] = np.nan
        progress["life"] = life
        progress["last"]["time"] = progress[self.shown]["time"] = np.nan
        # With no reading, there is no evidence of wear.
        manifest, estimate = (
            self.manifest,
            [RUL, LOWER, UPPER, self.manifest.quantiles.stop + EVIDENCE],
        )
        for name in {"last", self.shown}:
            progress[name]["outputs"][0, estimate] = manifest.cap if manifest.has_rul else np.nan
        if self.rules:
            progress["fold"] = self.rules.begin(start, held)
        else:
            progress["origin"] = start
        return progress

    def advance(
        self,
        progress: Records,
        records: Records,
        lengths: Ints,
        events: Events,
        *,
        closing: bool = False,
        checks_order: bool = False,
    ) -> Advanced:
        """Carry each engine's progress, in place, through its `lengths` records."""
        if self.rules:
            return self._advance_timed(progress, records, lengths, events, closing, checks_order)
        if not len(records):
            return Advanced(None)
        given = records["at"].astype(np.int64), records["time"], self.values(records), lengths
        scored = self._settle(progress, EVERYONE, given, events)
        progress["heard"] = progress["last"]["time"]
        return Advanced(scored)

    def _advance_timed(
        self,
        progress: Records,
        samples: Records,
        lengths: Ints,
        events: Events,
        closing: bool,
        checks_order: bool,
    ) -> Advanced:
        assert self.rules
        count, states, scored = len(lengths), progress["fold"].copy(), None
        ends = np.full(count, closing)
        facts, means = self.rules.fold(states, lengths, samples, ends, checks_order)
        progress["fold"] = states
        kinds, ages = facts[:, folding.KIND], facts[:, folding.AGE].astype(np.int64)
        times = facts[:, folding.END_TIME]
        if len(closed := count + (kinds[count:] == folding.RAN).nonzero()[0]):
            counts = np.bincount(facts[closed, folding.OWNER].astype(np.int64), minlength=count)
            who: Who = EVERYONE if counts.all() else counts.nonzero()[0]
            given = ages[closed], times[closed], means[closed], counts[who]
            scored = self._settle(progress, who, given, events)

        # The open step is scored from the state before it, which stays as it is.
        kinds, shown, last = kinds[:count], progress["shown"], progress["last"]
        seen = set(kinds.tolist())
        if seen != {folding.RAN}:
            shown[:] = last
        if folding.RAN in seen:
            who = slice(count) if len(seen) == 1 else (kinds == folding.RAN).nonzero()[0]
            given = ages[who], times[who], means[who], np.ones(count, np.int64)[who]
            outputs, _ = self._score(progress, who, given, events)
            _note(shown, who, last["count"][who] + 1, Scored(*given[:3], outputs))
        progress["heard"], progress["ahead"], progress["far_sensor"] = times[:count], np.nan, 0
        if folding.FILLING in seen:
            filling = (kinds == folding.FILLING).nonzero()[0]
            self._look_ahead(progress, filling, ages, times, means, events)
        progress["standing_since"] = facts[:count, folding.STANDS_SINCE]
        if folding.FAR_AHEAD in seen:
            far = (kinds == folding.FAR_AHEAD).nonzero()[0]
            self.set_aside(progress, far, times[far])
        return Advanced(
            scored, kinds == folding.OUT_OF_ORDER if folding.OUT_OF_ORDER in seen else None
        )

    def _look_ahead(
        self,
        progress: Records,
        who: Ints,
        ages: Ints,
        times: Doubles,
        means: Floats,
        events: Events,
    ) -> None:
        """A step that is too thin to be shown may still keep its engine from being healthy."""

        def score(steps: Ints) -> Floats:
            own = who[steps]
            given = ages[own], times[own], means[own], np.ones(len(own), np.int64)
            return self._score(progress, own, given, events)[0]

        before = progress["last"]["values"][who]
        steps, places, values = far_out(self.model, means[who], before, score)
        if len(far := who[steps]):
            progress["far_sensor"][far], progress["far_value"][far] = places + 1, values
            doubt(self.manifest, progress["shown"]["outputs"], far)

    def set_aside(self, progress: Records, who: Ints, positions: Doubles) -> None:
        """Note that these engines have a reading that lies too far ahead to be believed."""
        progress["ahead"][who] = positions
        progress["heard"][who] = progress["last"]["time"][who]
        doubt(self.manifest, progress[self.shown]["outputs"], who)

    def _settle(self, progress: Records, who: Who, given: Given, events: Events) -> Scored:
        """Take in readings that are closed."""
        outputs, progress["state"][who] = self._score(progress, who, given, events)
        last, (cycles, times, values, lengths) = progress["last"], given
        ends: Who = EVERYONE if len(cycles) == len(lengths) else lengths.cumsum() - 1
        _note(last, who, last["count"][who] + lengths, Scored(cycles, times, values, outputs)[ends])
        if len(dated := (times == times).nonzero()[0]) and np.isnan(progress["first_time"]).any():
            owners = np.arange(len(progress))[who].repeat(lengths)[dated]
            owners, firsts = np.unique(owners, return_index=True)
            unset = np.isnan(progress["first_time"][owners])
            owners, firsts = owners[unset], dated[firsts[unset]]
            progress["first_time"][owners] = times[firsts]
            progress["first_cycle"][owners] = cycles[firsts]
        return Scored(cycles, times, values[:, : self._inputs], outputs)

    def _score(
        self, progress: Records, who: Who, given: Given, events: Events
    ) -> tuple[Floats, Floats]:
        cycles, _, values, lengths = given
        before, shifts = progress["last"]["cycle"][who], self.shifts(progress)[who]
        answers = self._answers(progress, who, given, events) if events else None
        ages = cycles + (shifts if len(cycles) == len(lengths) else shifts.repeat(lengths))
        previous, states = np.where(before, before + shifts, 0), progress["state"][who]
        inputs = values[:, : self._inputs]
        outputs, states = self.model.advance(ages, inputs, lengths, previous, states, answers)
        if self.unwatched_rule:
            mark_overruled(self.manifest, values, outputs)
        return outputs, states

    def shifts(self, progress: Records) -> Ints:
        """What to add to each engine's cycles to get the ages that the model takes."""
        if self.rules:
            return model_cycles(self.manifest, progress["origin"], progress["life"] == 1)
        shifts: Ints = -progress["origin"]
        return shifts

    def _answers(
        self, progress: Records, who: Who, given: Given, events: Events
    ) -> np.ndarray | None:
        cycles, times, _, lengths = given
        answers, last, ends = None, progress["last"], lengths.cumsum().tolist()
        for place, engine in enumerate(np.arange(len(progress))[who].tolist()):
            if engine not in events:
                continue
            rows = slice(ends[place - 1] if place else 0, ends[place])
            life, before = progress["life"][engine], (last["cycle"][engine], last["time"][engine])
            own = answers_for(
                self.manifest.sensors, events[engine], life, cycles[rows], times[rows], before
            )
            if own is not None:
                if answers is None:
                    answers = np.zeros((len(cycles), own.shape[1]), np.int8)
                answers[rows] = own
        return answers

    def pace(self, progress: Records) -> Doubles:
        """Calendar seconds for each cycle of age, stops included; NaN if unknown."""
        shown, pace = progress[self.shown], progress["earlier_pace"].copy()
        cycles = shown["cycle"] - progress["first_cycle"]
        known = (cycles > 0) & (shown["time"] > progress["first_time"])
        first, latest = progress["first_time"][known], shown["time"][known]
        if self.rules:
            step = self.rules.timing.step_seconds
            first, latest = self.rules.numbers(first) * step, self.rules.numbers(latest) * step
            pace[np.isnan(pace)] = step
        pace[known] = (latest - first) / cycles[known]
        return pace


def _note(reading: Records, who: Who, counts: Ints, latest: Scored) -> None:
    reading["count"][who], reading["cycle"][who] = counts, latest.cycles
    reading["time"][who], reading["values"][who] = latest.times, latest.values
    reading["outputs"][who] = latest.outputs
