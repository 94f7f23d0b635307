"""The lives that training is measured on, each as a table to learn from and lives to report on.

DATA holds `cmapss/`, `filters/`, and `real/SET.csv.gz` with the columns `unit`, `cycle`, sensors
and `failed`. Of a real set, fold k holds out every fourth id from the k-th, sorted as text.
"""

import gzip
from collections.abc import Collection
from pathlib import Path

import numpy as np

from benchmarks.accuracy import read_test_set
from rulstream.model.bundle import Manifest
from rulstream.model.runtime import Model
from rulstream.tables.hints import Hints
from rulstream.tables.lives import read_lives
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.truth import read_evidence

REAL_CAPS = {"xjtu": 250, "hust": 1200, "hnei": 700, "femto": 900, "virkler": 79, "backblaze": 33}
TURBOFANS = ("FD001-20", "FD001-100", "FD004-20", "FD004-100")
SMALL_CAPS = {"filters": 1000} | dict.fromkeys(TURBOFANS, 130)  # a filter's step is 0.1 s
CAPS = REAL_CAPS | SMALL_CAPS
FOLDS = 4


class RealSet:
    def __init__(self, data: Path, name: str) -> None:
        self._file, self.cap = data / f"real/{name}.csv.gz", REAL_CAPS[name]
        self._table = table = read_lives([self._file])
        self.lives = TrainingLives(
            table.cycles, table.values, table.lengths, table.failed, table.engines
        )
        self.ids = np.array(table.engine_ids)
        self.folds = np.unique(self.ids, return_inverse=True)[1] % FOLDS
        """Each life's."""
        self.truth = self.lives.remaining.clip(max=self.cap).astype(np.float64)
        """Each row's capped RUL; NaN where that is not known."""
        self.truth[~table.failed[self.lives.owners] & (self.truth < self.cap)] = np.nan

    def write(self, ids: Collection[str], folder: Path) -> Path:
        header, *rows = gzip.decompress(self._file.read_bytes()).decode().splitlines(keepends=True)
        wanted = set(ids)
        kept = (row for row in rows if row.partition(",")[0] in wanted)
        (table := folder / "lives.csv").write_text("".join([header, *kept]))
        return table

    def held_out(self, fold: int, manifest: Manifest) -> Labelled:
        lives = self.lives.only(self.folds == fold)
        values = lives.values[:, [*map(self._table.find, manifest.column_names)]]
        truth = self.truth[self.folds[self.lives.owners] == fold]
        return Labelled(lives.cycles, values, lives.lengths, truth)


def write_small_fleet(data: Path, fleet: str, folder: Path) -> Path:
    if fleet == "filters":
        content = gzip.decompress((data / "filters/train.csv.gz").read_bytes())
        header, rows = content.decode().split("\n", 1)
        # Two headers are swapped as published.
        names = {"RUL": "Dust_feed", "Dust_feed": "RUL", "Data_No": "unit"}
        text = ",".join(names.get(name, name) for name in header.split(",")) + "\n" + rows
    else:
        name, engines = fleet.split("-")
        with gzip.open(data / f"cmapss/train_{name}.txt.gz", "rt") as lines:
            text = "".join(line for line in lines if int(line.split()[0]) <= int(engines))
    (table := folder / "lives.txt").write_text(text)
    return table


def small_fleet_test(data: Path, fleet: str, model: Model) -> Labelled:
    if fleet == "filters":
        file = str(data / "filters/test.csv.gz")
        return read_evidence(file, None, model.manifest, Hints(id="Data_No")).lives
    return read_test_set(data, fleet.split("-")[0], model)
