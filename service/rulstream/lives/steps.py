"""A timed bundle's rules for folding samples into steps. `folding` has the loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from rulstream import quality
from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.lives import folding
from rulstream.lives.grid import step_numbers
from rulstream.lives.jumps import BEYOND_BELIEF_CAPS
from rulstream.lives.samples import NO_COLUMN, SAMPLE, Records, as_samples, joined, merge, starts_of
from rulstream.model.bundle import Manifest
from rulstream.model.outputs import ABNORMAL, LOWER
from rulstream.model.timing import RunningRule, Timing

# Samples that lie within this share of a step may have been taken together.
TOGETHER = 1 / 500
MOST_MODES = 6
# For each comparison, whether it holds below, at and above its value.
HOLDS = {
    ">": (False, False, True),
    ">=": (False, True, True),
    "<": (True, False, False),
    "<=": (True, True, False),
    "=": (False, True, False),
    "!=": (True, False, True),
}


class Steps(NamedTuple):
    """As `folding.fold` gives them."""

    facts: Doubles
    values: Floats


def sample_columns(manifest: Manifest) -> list[str]:
    """The model's columns, and then that of the running rule if the model does not read it."""
    names, rule = manifest.column_names, manifest.timing and manifest.timing.running
    return names + ([rule.column] if rule and rule.column not in names else [])


def runs(rule: RunningRule, values: Floats) -> Flags:
    """Whether the rule holds of each value of its column. It does of one that is missing."""
    threshold = np.float32(rule.value)
    sides = (values >= threshold).astype(np.int64) + (values > threshold)
    holds: Flags = np.array(HOLDS[rule.comparison])[sides] | np.isnan(values)
    return holds


def unwatched_rule(manifest: Manifest) -> RunningRule | None:
    """The running rule, if its column is none of the sensors that the watch would name."""
    rule = manifest.timing and manifest.timing.running
    return None if not rule or rule.column in [one.name for one in manifest.sensors] else rule


def mark_overruled(manifest: Manifest, values: Floats, outputs: Floats) -> None:
    """In place: a reading is abnormal if it counts as running against an `unwatched_rule`.

    `values` has the `sample_columns`.
    """
    if rule := unwatched_rule(manifest):
        rows = ~runs(rule, values[:, sample_columns(manifest).index(rule.column)])
        outputs[rows, manifest.quantiles.stop + ABNORMAL] = 1
        outputs[rows & manifest.has_rul, LOWER] = 0


def add_overruled(prediction: dict[str, Any], column: str, value: float) -> None:
    """The reason for what `mark_overruled` found."""
    value = float(f"{value:.6g}")
    text = f"{column} reads {value:g}, as at a standstill, but the other sensors read as running"
    reason = {"kind": "departure", "sensor": column, "value": value, "expected": None}
    others = [one for one in prediction["reasons"] if one["kind"] != "uncertain"]
    prediction["reasons"] = [reason | {"since": None, "text": text}, *others]
    prediction["warnings"].append(text)


class StepRules:
    def __init__(self, timing: Timing, columns: Sequence[str], texts: Sequence[int] = ()) -> None:
        """`columns` must hold the running rule's. `texts` are the places of the text settings."""
        self.timing, self.width = timing, len(columns)
        rule, told = timing.running, [*texts]
        if rule:
            told.insert(0, columns.index(rule.column))
        low, high = np.full((2, self.width), np.nan)
        for witness in timing.witnesses or ():
            if witness.column in columns:
                place = columns.index(witness.column)
                low[place] = -np.inf if witness.low is None else witness.low
                high[place] = np.inf if witness.high is None else witness.high
        modes, rows = folding.layout(len(told), MOST_MODES if texts else 1, bool(rule))
        self.recipe = folding.Recipe(
            telling=np.array(told, np.int64),
            rule=told[0] if rule else -1,
            threshold=float(np.float32(rule.value if rule else 0)),
            runs_when=np.array(HOLDS[rule.comparison if rule else ">"]),
            held=np.isin(np.arange(self.width), texts),
            modes=modes,
            witness_low=low,
            witness_high=high,
            ceiling=np.full(self.width, np.inf),
            needs_every_witness=False,
            together=TOGETHER * timing.step_seconds,
            far=np.inf,
        )
        self.state_size = folding.SCALARS + rows * self.width
        # The last two places stand for the columns that have none.
        self._low, self._high = np.full(self.width + 2, -np.inf), np.full(self.width + 2, np.inf)
        self._number(np.arange(self.width))

    def _number(self, columns: Ints) -> None:
        self._columns, self._places = columns, np.full(NO_COLUMN + 1, folding.OTHER_COLUMN)
        self._places[columns], self._places[NO_COLUMN] = np.arange(self.width), folding.NO_VALUE

    @classmethod
    def of(cls, manifest: Manifest, columns: Ints | None = None) -> Self:
        """`columns` are the numbers that samples have for `sample_columns`, if not their places."""
        assert manifest.timing
        settings, known = len(manifest.settings), len(manifest.column_names)
        texts = [n for n, column in enumerate(manifest.settings) if column.levels]
        rules = cls(manifest.timing, sample_columns(manifest), texts)
        rules._low[known : rules.width] = 0
        rules._low[:known] = np.min([one.low for one in manifest.conditions], axis=0)
        rules._high[:known] = np.max([one.high for one in manifest.conditions], axis=0)
        recipe = rules.recipe._replace(far=float(BEYOND_BELIEF_CAPS * manifest.cap))
        recipe.held[:settings] = True
        falling = np.flatnonzero(np.isfinite(recipe.witness_low[:known]))
        recipe.ceiling[falling] = rules._high[falling]
        if manifest.timing.witnesses is None:
            # A standstill takes some sensor below its trained range, or half way down to zero.
            healthy = np.min([one.healthy for one in manifest.conditions], axis=0)
            spreads = np.max([one.spread for one in manifest.conditions], axis=0)
            halves = np.where(healthy > spreads, healthy / 2, -np.inf)
            recipe.witness_low[settings:known] = np.maximum(rules._low[settings:known], halves)
            recipe.witness_high[:], recipe.witness_low[max(recipe.rule, 0)] = np.inf, np.nan
            recipe = recipe._replace(needs_every_witness=True)
        rules.recipe = recipe
        if columns is not None:
            rules._number(columns)
        return rules

    def numbers(self, times: Doubles) -> Ints:
        return step_numbers(self.timing, times)

    def end_of(self, time: float) -> float:
        """The last moment of a time's step. It is found by halving, as steps differ in length."""
        inside, past = time, time + 2 * self.timing.step_seconds + 1
        while inside < (middle := (inside + past) / 2) < past:
            first, other = self.numbers(np.array([time, middle]))
            inside, past = (middle, past) if first == other else (inside, middle)
        return inside

    def standstill(self) -> Floats:
        """A sample that fails the running rule, and names no other column."""
        recipe, sample = self.recipe, np.full(self.width, np.nan, np.float32)
        side = next(side for side in (1, 0, 2) if not recipe.runs_when[side])
        sample[recipe.rule] = recipe.threshold + (side - 1) * max(1, abs(recipe.threshold))
        return sample

    def samples(self, times: Doubles, values: Floats) -> tuple[Records, Ints]:
        """Rows of `sample_columns` as samples, and each one's row."""
        return as_samples(times, values, self._columns)

    def begin(self, overhaul: float, held: Records | None = None) -> Doubles:
        """The state at a life's start. `overhaul` is its time, or NaN in an engine's first life."""
        state = np.zeros(self.state_size)
        table = state[folding.SCALARS :].reshape(-1, self.width)
        table[folding.LATEST_TIME], table[folding.LATEST_VALUE] = -np.inf, np.nan
        table[folding.HELD_STATE] = folding.NO_WORD
        state[[folding.OPEN_STEP, folding.STANDING_SINCE]] = np.nan
        if self.recipe.rule >= 0:
            table[folding.HELD_STATE, self.recipe.rule] = 1
        if held is not None and len(held):
            self.fold(state[None], np.array([len(held)]), held, closing=np.array([True]))
        state[folding.LAST_AGE : folding.SCALARS] = 0
        state[folding.TIME], state[folding.LAST_STEP] = -np.inf, np.nan
        if not np.isnan(overhaul):
            state[folding.TIME] = np.nextafter(overhaul, np.inf)
            state[folding.LAST_STEP] = self.numbers(np.array([overhaul]))[0]
            state[folding.AGE_IS_KNOWN] = 1
        return state

    def held(self, state: Doubles) -> Records:
        """The latest samples of the columns that hold their value, for `begin`. A last one of
        no column notes whether the rule's tag repeats itself."""
        table, recipe = state[folding.SCALARS :].reshape(-1, self.width), self.recipe
        places = np.flatnonzero(recipe.held | (np.arange(self.width) == recipe.rule))
        places = places[~np.isnan(table[folding.LATEST_VALUE, places])]
        places = places[table[folding.LATEST_TIME, places].argsort()]
        samples = np.empty(len(places), SAMPLE)
        samples["at"], samples["value"] = table[: folding.WAITING, places]
        samples["column"] = self._columns[places]
        note, repeats = samples[-1:].copy(), state[folding.RULE_REPEATS]
        note["column"], note["value"] = (
            NO_COLUMN,
            folding.IT_REPEATS if repeats else folding.IT_NEVER_REPEATS,
        )
        return joined(samples, note)

    def fold(
        self,
        states: Doubles,
        lengths: Ints,
        samples: Records,
        closing: Flags | None = None,
        checks_order: bool = False,
    ) -> Steps:
        """`folding.fold`, with sentinels such as -9999 as missing."""
        times, values = samples["at"].copy(), samples["value"].copy()
        places = self._places.take(samples["column"])
        values[quality.sentinels(values, self._low.take(places), self._high.take(places))] = np.nan
        closing = np.zeros(len(lengths), bool) if closing is None else closing
        given = times, self.numbers(times), places, values
        return Steps(*folding.fold(self.recipe, states, lengths, *given, closing, checks_order))

    def condensed(self, samples: Records, held: Records) -> Records:
        """Whole steps as one sample for each column, which fold to the same readings."""
        state = self.begin(np.nan, held)[None]
        steps = self.fold(state, np.array([len(samples)]), samples, closing=np.array([True]))
        firsts = samples["at"][starts_of(self.numbers(samples["at"]))]
        lasts, rule = steps.facts[1:, folding.END_TIME], self.recipe.rule
        means, _ = self.samples((firsts + lasts) / 2, steps.values[1:])
        starts, ends = (self.samples(at, steps.values[1:] * np.nan)[0] for at in (firsts, lasts))
        starts = starts[np.isnan(steps.values[1:, rule]) & (rule >= 0)]
        starts["value"] = folding.IT_RUNS
        # The steps that follow need the last word of each setting, any stop, and the note.
        last = self.held(state[0])
        places = self._places[last["column"]]
        is_word = np.isin(places, self.recipe.telling) & (places != self.recipe.rule)
        is_stop = (places == self.recipe.rule) & ~np.isnan(state[0, folding.STANDING_SINCE])
        is_word[is_word] = last["value"][is_word] != steps.values[-1, places[is_word]]
        last = last[is_word | is_stop | (places == folding.NO_VALUE)]
        last["at"] = samples["at"][-1]
        together = joined(means, last, starts, ends)
        return together[merge(together).kept]
