"""Simulated readings in a fixed order, so that what every engine should hold is known.

`load.lua` follows the same order: keep the two in step.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rulstream.arrays import Floats, Ints
from rulstream.model.outputs import ANOMALY
from rulstream.model.runtime import Model
from rulstream.model.simulator import simulate_life

LIVES = 61
LIFE_LENGTH = 256
ENGINES = 4000
ID_PREFIX = "engine-"


@dataclass
class Fleet:
    """Engines that take turns: reading k goes to engine `first + k % engines`."""

    engines: int = ENGINES
    first: int = 0
    stagger: int = LIFE_LENGTH // LIVES
    """Life n is first seen at cycle `n * stagger + 1`, so the fleet is in every stage of wear."""
    sent: int = 0

    @property
    def numbers(self) -> Ints:
        return self.first + np.arange(self.engines)

    @property
    def counts(self) -> Ints:
        """The readings that each engine has been sent."""
        return (self.sent - np.arange(self.engines) + self.engines - 1) // self.engines

    def cycles(self, numbers: Ints, counts: Ints) -> Ints:
        """The cycle that these engines have reached after so many readings."""
        return numbers % LIVES * self.stagger + counts


class Traffic:
    """Engine n lives life `n % LIVES`, and starts it over when its cycles outlast it."""

    def __init__(self, model: Model, folder: Path) -> None:
        self.model = model
        rng, settings = np.random.default_rng(0), len(model.manifest.settings)
        lives = np.stack([simulate_life(model.manifest, rng, LIFE_LENGTH) for _ in range(LIVES)])
        # Six digits, as in NASA's files: longer numbers would cost more to parse.
        cells = [[f"{value:.6g}" for value in row] for row in np.concatenate(lives).tolist()]
        self.values: Floats = np.array(cells, np.float32).reshape(lives.shape)
        self._flat = [",".join(row) for row in cells]
        self._fields = [
            f'"settings":[{",".join(row[:settings])}],"sensors":[{",".join(row[settings:])}]'
            for row in cells
        ]
        self.flat_file, self.fields_file = folder / "flat.txt", folder / "fields.txt"
        self.flat_file.write_text("\n".join(self._flat))
        self.fields_file.write_text("\n".join(self._fields))
        self.csv_header = ",".join(["engine_id", "cycle", *model.manifest.column_names])

    def csv_rows(self, fleet: Fleet, each: int) -> Iterator[str]:
        for number, cycle, row in self._next(fleet, each):
            yield f"{ID_PREFIX}{number},{cycle},{self._flat[row]}"

    def json_rows(self, fleet: Fleet, each: int) -> Iterator[str]:
        for number, cycle, row in self._next(fleet, each):
            yield f'{{"engine_id":"{ID_PREFIX}{number}","cycle":{cycle},{self._fields[row]}}}'

    def single(self, fleet: Fleet) -> tuple[str, str]:
        """The path and body of the fleet's next reading."""
        turn, place = divmod(fleet.sent, fleet.engines)
        fleet.sent += 1
        number = fleet.first + place
        cycle = number % LIVES * fleet.stagger + turn + 1
        body = f'{{"cycle":{cycle},{self._fields[_row(number, cycle)]}}}'
        return f"/v1/engines/{ID_PREFIX}{number}/readings", body

    def write_lives(self, fleet: Fleet, path: Path) -> Path:
        with path.open("w") as file:
            file.write(f"{self.csv_header}\n")
            file.writelines(f"{row}\n" for row in self.csv_rows(fleet, LIFE_LENGTH))
        return path

    def _next(self, fleet: Fleet, each: int) -> Iterator[tuple[int, int, int]]:
        """Every engine's next readings, one engine after the other. They count as sent."""
        reached = fleet.cycles(fleet.numbers, fleet.counts)
        fleet.sent += each * fleet.engines
        for number, last in zip(fleet.numbers.tolist(), reached.tolist(), strict=True):
            for cycle in range(last + 1, last + each + 1):
                yield number, cycle, _row(number, cycle)

    def expected(self, fleet: Fleet, numbers: Ints, cycles: Ints, window: int | None) -> Floats:
        """Rul, lower and upper at these cycles, from all earlier readings or a window of them."""
        starts = fleet.cycles(numbers, np.ones_like(numbers))
        if window:
            starts = np.maximum(starts, cycles - window + 1)
        runs, run_of = np.unique(np.c_[numbers % LIVES, starts], axis=0, return_inverse=True)
        lengths = np.zeros(len(runs), np.int64)
        np.maximum.at(lengths, run_of, cycles - starts + 1)
        offsets = lengths.cumsum() - lengths
        steps = np.arange(lengths.sum()) + (runs[:, 1] - offsets).repeat(lengths)
        values = self.values[runs[:, 0].repeat(lengths), (steps - 1) % LIFE_LENGTH]
        outputs = self.model.score_lives(steps, values, lengths)
        return outputs[offsets[run_of] + cycles - starts, :ANOMALY]


def _row(number: int, cycle: int) -> int:
    return number % LIVES * LIFE_LENGTH + (cycle - 1) % LIFE_LENGTH
