"""The experiments behind the AE-GRU paper's tables 5 to 7, run so that they can be resumed."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.papers.folds import FOLDS, make_folds
from rulstream.arrays import Floats, Ints
from rulstream.errors import InvalidInput
from rulstream.whole_file import whole_file
from rulstream_training.papers.fitting import Fit
from rulstream_training.papers.problems import autoencoder_fit, windowed_fit
from rulstream_training.papers.windowed import CAP, CODE_SIZE, Autoencoder, WindowedNetwork

MODELS = ("dnn", "rnn", "lstm", "gru", "ae-gru")
SAVE_EVERY = 10.0  # seconds


@dataclass(frozen=True)
class Experiment:
    """One model in all five folds."""

    model: str
    size: int
    """The steps in a window or, for `autoencoder`, the size of the code."""
    split: str = "engine"

    @property
    def name(self) -> str:
        return f"{self.model}-{self.size}-by-{self.split}"

    @property
    def autoencoder(self) -> "Experiment | None":
        return Experiment("autoencoder", CODE_SIZE, self.split) if self.model == "ae-gru" else None


EXPERIMENTS = (
    *(Experiment("autoencoder", size) for size in (CODE_SIZE, 10, 5)),
    *(Experiment(model, steps) for steps in (5, 10) for model in MODELS),
    Experiment("gru", 5, "row"),
    Experiment("autoencoder", CODE_SIZE, "row"),
    Experiment("gru", 10, "row"),
    Experiment("ae-gru", 10, "row"),
)


def z_scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation over all operating conditions; 1 if it is constant."""
    deviation = values.std(axis=0, dtype=np.float64).astype(np.float32)
    deviation[np.ptp(values, axis=0) == 0] = 1
    return values.mean(axis=0, dtype=np.float64).astype(np.float32), deviation


class Study:
    """Lives run to failure, and a folder with each experiment's checkpoint and result."""

    def __init__(
        self, values: Floats, lengths: Ints, folder: Path, seed: int = 0, device: str = "cpu"
    ) -> None:
        self.values, self.lengths, self.folder, self.seed = values, lengths, folder, seed
        self.remaining = lengths.cumsum().repeat(lengths) - 1 - np.arange(len(values))
        self.folds = {split: make_folds(lengths, split, seed) for split in ("engine", "row")}
        self._device = device
        self._hardware: dict[Experiment, set[str]] = {}
        self._claim_folder()

    def result(self, experiment: Experiment) -> dict[str, Any] | None:
        """Each fold's `test_mse` and `best_epochs`, and the `hardware`; None until it has ended."""
        path = self.folder / f"{experiment.name}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def run(self, experiments: Sequence[Experiment]) -> None:
        """Finish these, and first the autoencoders that they need."""
        wanted = [one for each in experiments for one in (each.autoencoder, each) if one]
        for one in dict.fromkeys(wanted):
            if self.result(one):
                continue
            fit, saved_at = self._open(one), time.monotonic()
            while not fit.stopped.all():
                fit.run_epoch()
                if time.monotonic() - saved_at > SAVE_EVERY:
                    self._save(one, fit)
                    print(f"{one.name}: epoch {fit.epochs}")
                    saved_at = time.monotonic()
            self._finish(one, fit)

    def z_scores(self, split: str) -> Tensor:
        """[folds, readings, columns], each fold by the statistics of its own training rows."""
        scales = (z_scale(self.values[fold.training]) for fold in self.folds[split])
        scores = np.stack([(self.values - mean) / deviation for mean, deviation in scales])
        return torch.as_tensor(scores, device=self._device)

    def _open(self, experiment: Experiment) -> Fit:
        fit = self._begin(experiment)
        name = torch.cuda.get_device_name() if self._device == "cuda" else "CPU"
        self._hardware[experiment] = {name}
        if (path := self.folder / f"{experiment.name}.pt").exists():
            checkpoint = torch.load(path, map_location="cpu")
            fit.resume(checkpoint)
            self._hardware[experiment] |= set(checkpoint["hardware"])
        return fit

    def _begin(self, experiment: Experiment) -> Fit:
        rows = [(fold.training, fold.validation) for fold in self.folds[experiment.split]]
        inputs = self.z_scores(experiment.split)
        if experiment.autoencoder:
            trained = self._open(experiment.autoencoder)
            trained.keep_best()
            inputs = trained.network.get_submodule("encoder")(inputs).detach()
        torch.manual_seed(self.seed)
        if experiment.model == "autoencoder":
            autoencoder = Autoencoder(inputs.shape[2], experiment.size, FOLDS)
            return autoencoder_fit(autoencoder, inputs, rows, self.seed)
        cell = experiment.model.removeprefix("ae-")
        network = WindowedNetwork(cell, experiment.size, inputs.shape[2], CAP, FOLDS)
        return windowed_fit(network, inputs, self.remaining, self.lengths, rows, self.seed)

    def _save(self, experiment: Experiment, fit: Fit) -> None:
        with whole_file(self.folder / f"{experiment.name}.pt") as file:
            torch.save(fit.state() | {"hardware": sorted(self._hardware[experiment])}, file)

    def _finish(self, experiment: Experiment, fit: Fit) -> None:
        self._save(experiment, fit)
        fit.keep_best()
        tests = [fold.test for fold in self.folds[experiment.split]]
        result = {
            "test_mse": fit.mean_errors(tests).tolist(),
            "best_epochs": fit.best_epochs.tolist(),
            "hardware": sorted(self._hardware[experiment]),
        }
        with whole_file(self.folder / f"{experiment.name}.json") as file:
            file.write(json.dumps(result).encode())
        print(f"{experiment.name}: ended after {fit.epochs} epochs")

    def _claim_folder(self) -> None:
        digest = hashlib.sha256(self.values.tobytes() + self.lengths.tobytes()).hexdigest()
        claim, path = f"data {digest}, seed {self.seed}\n", self.folder / "study.txt"
        self.folder.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_text(claim)
        if path.read_text() != claim:
            raise InvalidInput(f"{self.folder} holds results of other data or another seed")
