"""A bundle at work. A reading goes one way: the watch, then the wear model, then the limits.

Nothing feeds back, so whole lives go through each stage as a sequence. An engine's state is that
of the stages, side by side.
"""

import hashlib
from pathlib import Path

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream.cores import on_every_core
from rulstream.kernels import plain
from rulstream.model.bundle import FORMAT, Bundle, load_bundle
from rulstream.model.estimate import Estimator
from rulstream.model.limit_forecast import Forecaster
from rulstream.model.network import Network
from rulstream.model.older_watch import older_watch
from rulstream.model.outputs import DEPARTED, FROZEN, IGNORED, STANDING
from rulstream.model.screening import Conditions, Refusals
from rulstream.model.watch import Answers, Watcher
from rulstream.model.watch_fitting import blind_watch
from rulstream.readings import cuts_between

# A file's lives are shared among the cores in parts of this size, whatever their number.
READINGS_PER_TASK = 2**15


class Model:
    def __init__(self, bundle: Bundle, device: str = "cpu") -> None:
        self.manifest = manifest = bundle.manifest
        self.conditions = Conditions(manifest.conditions, manifest.setting_scales)
        self.refusals = Refusals(manifest)
        is_older = manifest.format < FORMAT and manifest.wear and manifest.wear.modes
        self.watch = manifest.watch or (older_watch if is_older else blind_watch)(manifest)
        self.network = Network(bundle, device) if manifest.has_wear_model else None
        self.device = self.network.device if self.network else "cpu"
        self._watcher = Watcher(manifest, self.watch)
        self._estimator = Estimator(manifest, self.watch, self._watcher.state_size)
        limits_at = self._watcher.state_size + self._estimator.state_size
        self._forecaster = Forecaster(manifest, limits_at) if manifest.limits else None
        self._network_at = limits_at + (self._forecaster.state_size if self._forecaster else 0)
        self.state_size = self._network_at + manifest.state_size
        self.output_size = manifest.output_size

        parts = manifest.model_dump_json(
            include={"id", "checksums", "conditions", "watch", "limits"}
        )
        identity = hashlib.sha256(f"{FORMAT}{parts}".encode())
        if self._forecaster:
            identity.update(self._forecaster.network.graph)
        self.key = int.from_bytes(identity.digest()[:8], "little")
        """Names all that a state and outputs depend on."""
        # Loads the kernels now, which a first request would have to wait for.
        none = np.zeros(0, np.int64)
        values, states = (
            np.zeros((0, size), np.float32)
            for size in (len(manifest.column_names), self.state_size)
        )
        self.advance(none, values, none, none, states)

    @classmethod
    def load(cls, folder: Path | None = None, device: str = "cpu") -> "Model":
        return cls(load_bundle(folder), device)

    def doubted(self, outputs: Floats) -> Flags:
        """[readings, sensors]: the values that were sent, but not believed."""
        standing = outputs[:, self.manifest.sensor_columns(STANDING)]
        return np.isin(standing, [IGNORED, FROZEN, DEPARTED])

    def believed(self, cycles: Ints, values: Floats, answers: Answers | None = None) -> Floats:
        """What the wear model gets to see of one life, as its graph takes it."""
        lengths, states = np.array([len(cycles)]), np.zeros((1, self.state_size), np.float32)
        return self._watcher.advance(cycles, values, lengths, 0 * lengths, states, answers).believed

    def score_lives(
        self, cycles: Ints, values: Floats, lengths: Ints, answers: Answers | None = None
    ) -> Floats:
        """The outputs at every reading of whole lives, laid end to end, each in cycle order."""
        outputs = np.empty((len(cycles), self.output_size), np.float32)
        ends = lengths.cumsum()

        def score(lives: Ints) -> None:
            counts = lengths[lives]
            rows = np.arange(counts.sum()) + np.repeat(ends[lives] - counts.cumsum(), counts)
            states = np.zeros((len(lives), self.state_size), np.float32)
            said = None if answers is None else answers.take(rows, 0)
            some = cycles[rows], values.take(rows, 0)
            outputs[rows], _ = self.advance(*some, counts, 0 * counts, states, said)

        # The end of a life ends a call of the graph, so lives of like length go together.
        by_length = np.argsort(lengths, kind="stable")
        cuts = cuts_between(lengths[by_length], READINGS_PER_TASK)
        on_every_core(score, np.split(by_length, cuts))
        return outputs

    def advance(
        self,
        cycles: Ints,
        values: Floats,
        lengths: Ints,
        previous: Ints,
        states: Floats,
        answers: Answers | None = None,
    ) -> tuple[Floats, Floats]:
        """Carry each engine from its `previous` cycle and state through its `lengths` readings.

        Returns the outputs at every reading, and each engine's state after its last.
        """
        states, lengths = np.array(states, order="C"), plain(lengths, np.int64)
        watched = self._watcher.advance(cycles, values, lengths, previous, states, answers)
        predictions = None
        if self.network:
            predictions, states[:, self._network_at :] = self.network.advance(
                watched.believed, watched.lengths, states[:, self._network_at :]
            )
        self._estimator.advance(predictions, lengths, states, watched.outputs)
        if self._forecaster:
            self._forecaster.advance(
                cycles, values, lengths, previous, states, answers, watched.outputs
            )
        return watched.outputs, states
