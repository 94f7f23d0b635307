"""Ordinary plant faults, put into lives that are near their end: does the interval still hold?"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import STATUSES
from rulstream.model.resolution import resolutions
from rulstream.model.runtime import Model
from rulstream.model.verdict import statuses, verdicts
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.metrics import accuracy
from rulstream_training.evaluation.stress import informative_columns

# Shares of the cap. For turbofans they are 50, 20 and 80 cycles.
NEAR_FAILURE, VERY_NEAR, LONGEST_FAULT = 5 / 13, 2 / 13, 8 / 13
FEWEST_CASES = 400


@dataclass(frozen=True)
class FaultFigures:
    """At the last reading of each case."""

    cases: int
    rmse: float
    coverage: float
    width: float
    healthy_near_failure: int
    warned: float


class Plant:
    """Lives cut short near failure. Each has a fault over its last 1 to `LONGEST_FAULT` cycles."""

    def __init__(self, model: Model, lives: Labelled, columns: Ints, seed: int) -> None:
        self._model, self._columns, self._whole = model, columns, lives
        self._random = random = np.random.default_rng(seed)
        cap = model.manifest.cap
        ends = random.uniform(lives.remaining[lives.lasts], NEAR_FAILURE * cap + 1)
        self.lives = lives = lives.keep(lives.remaining >= np.floor(ends)[lives.owners])
        spans = random.integers(1, max(2, int(LONGEST_FAULT * cap)), len(lives.lengths))
        self._during = lives.cycles_to_last < spans[lives.owners]
        self._during[lives.starts] = False
        self._rows = np.arange(len(lives.cycles))
        self._last_sound = np.maximum.accumulate(np.where(self._during, 0, self._rows))
        healthy, spread = model.conditions.healthy_at(lives.values)
        settings = ((0, 0), (model.conditions.setting_count, 0))
        self._healthy, self._spread = np.pad(healthy, settings), np.pad(spread, settings)

    def _struck(self, share: float) -> Flags:
        """In each life, this share of the informative sensors, and at least one."""
        count, lives = max(1, round(share * len(self._columns))), self.lives
        chosen = self._random.permuted(np.tile(self._columns, (len(lives.lengths), 1)), axis=1)
        struck = np.zeros((len(lives.lengths), lives.values.shape[1]), bool)
        np.put_along_axis(struck, chosen[:, :count], True, axis=1)
        during: Flags = struck[lives.owners] & self._during[:, None]
        return during

    def _with(self, faulty: Floats | Doubles, where: Flags) -> Labelled:
        return self.lives.with_values(np.where(where, faulty, self.lives.values).astype(np.float32))

    def _by_life(self, low: float, high: float) -> Doubles:
        return self._random.uniform(low, high, (len(self.lives.lengths), 1))[self.lives.owners]

    def _sensors(self) -> Flags:
        sensors: Flags = self._during[:, None] & (self._spread > 0)
        return sensors

    def outage(self) -> Labelled:
        return self.lives.keep(~self._during | (self.lives.cycles_to_last == 0))

    def slower(self, share_of_cap: float, throughout: bool) -> Labelled:
        period = max(2, round(share_of_cap * self._model.manifest.cap))
        due = self.lives.cycles_to_last % period == 0
        return self.lives.keep(due if throughout else due | ~self._during)

    def stuck(self, share: float, digits: int = 0) -> Labelled:
        values = self.lives.values
        flicker = self._random.integers(-digits, digits + 1, values.shape) * resolutions(values)
        return self._with(values[self._last_sound] + flicker, self._struck(share))

    def dead_at_healthy(self, share: float) -> Labelled:
        return self._with(self._healthy[self._last_sound], self._struck(share))

    def stepped(self, share: float, least: float, most: float) -> Labelled:
        steps = self._by_life(least, most) * np.sign(self._by_life(-1, 1)) * self._spread
        return self._with(self.lives.values + steps, self._struck(share))

    def other_unit(self) -> Labelled:
        factors = self._random.choice([0.9869, 1.0197, 0.5556, 6.895], len(self.lives.lengths))
        return self._with(self.lives.values * factors[self.lives.owners, None], self._struck(0))

    def repeated(self, settings_too: bool) -> Labelled:
        where = self._during[:, None] if settings_too else self._sensors()
        return self._with(self.lives.values[self._last_sound], where)

    def looped(self, length: int) -> Labelled:
        behind = (self._last_sound - self._rows) % length
        rows = np.maximum(self._last_sound - behind, self.lives.starts[self.lives.owners])
        return self._with(self.lives.values[rows], self._during[:, None])

    def unseen_load(self) -> Labelled:
        """Every sensor moves by several spreads, and no setting says why."""
        shape = (len(self.lives.lengths), self.lives.values.shape[1])
        moves = self._random.normal(0, 6, shape)[self.lives.owners] * self._spread
        return self._with(self.lives.values + moves, self._sensors())

    def unreported_overhaul(self) -> Labelled:
        """Each life follows another that was overhauled with under half a cap left."""
        lives, whole, parts = self.lives, self._whole, []
        for life in range(len(lives.lengths)):
            rows, former = lives.rows_of(life), whole.rows_of(life - 1)
            left = self._random.uniform(0, 0.5) * self._model.manifest.cap
            before = former.start + np.arange(max(1, (whole.remaining[former] >= left).sum()))
            cycles = np.append(whole.cycles[before], whole.cycles[before[-1]] + lives.cycles[rows])
            parts.append((cycles, np.vstack([whole.values[before], lives.values[rows]])))
        cycles, values = map(np.concatenate, zip(*parts, strict=True))
        lengths = np.array([len(part[0]) for part in parts])
        return Labelled.ending_with(cycles, values, lengths, lives.remaining[lives.lasts])

    def drifting(self) -> Labelled:
        ramp = (self._rows - self._last_sound)[:, None] * self._by_life(-0.2, 0.2) * self._spread
        return self._with(self.lives.values + ramp, self._struck(0))

    def stuck_after_outage(self) -> Labelled:
        lives = self.stuck(0.2)
        return lives.keep(~self._during | (lives.cycles_to_last < 8))

    def sudden_damage(self) -> Labelled:
        """No fault: a stretch of life passes in one cycle, and the sensors must be believed."""
        kept = ~self._during | (self.lives.cycles_to_last < 10)
        lost = np.cumsum(~kept, dtype=np.int64)
        lost -= lost[self.lives.starts][self.lives.owners]
        return replace(self.lives, cycles=self.lives.cycles - lost).keep(kept)


FAULTS: dict[str, Callable[[Plant], Labelled]] = {
    "none": lambda plant: plant.lives,
    "an outage before the last reading": Plant.outage,
    "a reading every 0.15 cap": lambda plant: plant.slower(2 / 13, throughout=True),
    "slowing to one every 0.06 cap": lambda plant: plant.slower(0.06, throughout=False),
    "a fifth of the sensors stuck": lambda plant: plant.stuck(0.2),
    "stuck but for the last digit": lambda plant: plant.stuck(0.2, digits=1),
    "dead at a healthy value": lambda plant: plant.dead_at_healthy(0.15),
    "stepped by 2 to 6 spreads": lambda plant: plant.stepped(0.15, 2, 6),
    "one in another unit": Plant.other_unit,
    "whole readings repeated": lambda plant: plant.repeated(settings_too=True),
    "all sensors repeated, settings not": lambda plant: plant.repeated(settings_too=False),
    "a loop of the last 7 readings": lambda plant: plant.looped(7),
    "an unseen load": Plant.unseen_load,
    "an unreported overhaul": Plant.unreported_overhaul,
    "one drifting slowly": Plant.drifting,
    "stuck after an outage": Plant.stuck_after_outage,
    "sudden real damage": Plant.sudden_damage,
}


def outcomes(model: Model, lives: Labelled, seed: int = 0) -> dict[str, FaultFigures]:
    """Of each fault, on the lives that come near failure; each is used often enough to count."""
    columns = informative_columns(model, lives)
    near = lives.remaining[lives.lasts] <= NEAR_FAILURE * model.manifest.cap
    lives = lives.keep(near[lives.owners])
    draws = -(-FEWEST_CASES // len(lives.lengths))
    copies = Labelled(
        np.tile(lives.cycles, draws),
        np.tile(lives.values, (draws, 1)),
        np.tile(lives.lengths, draws),
        np.tile(lives.remaining, draws),
    )
    plant = Plant(model, copies, columns, seed)
    return {name: outcome(model, fault(plant)) for name, fault in FAULTS.items()}


def outcome(model: Model, lives: Labelled) -> FaultFigures:
    """As a planner sees it: where the last readings are refused, an older answer stands."""
    manifest, truth = model.manifest, lives.remaining[lives.lasts]
    accepted = np.ones(len(lives.cycles), bool)
    accepted[list(model.refusals.of(lives.values))] = False
    accepted[lives.starts] = True
    lives = lives.keep(accepted)
    outputs = lives.scored_by(model)[lives.lasts]
    found = accuracy(outputs, truth, manifest.cap, manifest.cap)
    status = statuses(manifest, outputs, manifest.warning_at, manifest.critical_at)
    healthy = (status == STATUSES.index("healthy")) & (truth <= VERY_NEAR * manifest.cap)
    given = lives.last_cycles, lives.values[lives.lasts], outputs
    found_at = verdicts(model, *given, manifest.warning_at, manifest.critical_at)
    warned = [one for one in found_at if one["warnings"]]
    count = len(truth)
    return FaultFigures(
        count, found.rmse, found.coverage, found.width, int(healthy.sum()), len(warned) / count
    )
