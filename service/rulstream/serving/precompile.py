"""`python -m rulstream.serving.precompile` fills numba's cache, so that an image starts at once."""

import numpy as np

from rulstream.lives.samples import SAMPLE
from rulstream.lives.steps import StepRules
from rulstream.model.bundle import Bundle, load_bundle
from rulstream.model.limit import Limit
from rulstream.model.limit_bundle import manifest_of_limits
from rulstream.model.runtime import Model
from rulstream.model.timing import Timing
from rulstream.model.verdict import verdicts

READINGS = 20


def precompile() -> None:
    """A wear model, limits and timed samples call every kernel that serving does."""
    limits = manifest_of_limits([Limit(sensor="vibration", comparison=">", value=1)])
    for model in (Model(load_bundle()), Model(Bundle(limits))):
        manifest, usual = model.manifest, model.manifest.conditions[0]
        cycles = np.arange(1, READINGS + 1)
        values = np.tile(np.array(usual.centre + usual.healthy, np.float32), (READINGS, 1))
        outputs = model.score_lives(cycles, values, np.array([READINGS]))
        verdicts(model, cycles, values, outputs, manifest.warning_at, manifest.critical_at)
    rules = StepRules(Timing(step_seconds=60), ["vibration"])
    rules.fold(rules.begin(np.nan)[None], np.zeros(1, np.int64), np.zeros(0, SAMPLE))


if __name__ == "__main__":
    precompile()
