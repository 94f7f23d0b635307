"""From tables and options to an evaluation of one model or several."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from rulstream.errors import InvalidInput
from rulstream.model.runtime import Model
from rulstream.planning.terms import Terms
from rulstream.tables.hints import Hints, Source
from rulstream.tables.parsing.formats import source_name
from rulstream_training.evaluation.evaluation import Evaluation
from rulstream_training.evaluation.trial import Trial

OPTIONS = ("truth", "all_failed", "clip", "failure_cost", "review_every", "lead")


def evaluate(
    models: Mapping[str, Model],
    sources: Sequence[Source],
    hints: Hints,
    truth: Source | None = None,
    all_failed: bool = False,
    clip: int | None = None,
    failure_cost: float = 10,
    review_every: int | None = None,
    lead: int = 0,
) -> Evaluation:
    """`models` are by the names that the user knows them by."""
    if clip is not None and clip < 1:
        raise InvalidInput("--clip: use at least 1 cycle")
    cap = min(model.manifest.cap for model in models.values())
    terms = Terms.of(cap, failure_cost, review_every, lead)
    subject = ", ".join(Path(source_name(source)).name for source in sources)
    # Each model reads the tables in its own way, and standard input can be read only once.
    sources = [sys.stdin.buffer.read() if one == "-" else one for one in sources]
    return Evaluation(Trial(models, sources, hints, truth, all_failed, clip, terms), subject)
