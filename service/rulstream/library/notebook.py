"""`rulstream.train` and `rulstream.load`: the commands, for paths and DataFrames."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulstream.errors import InvalidInput
from rulstream.library.folders import write_bundle
from rulstream.library.predictions import Predictions
from rulstream.model.bundle import MANIFEST_FILE, Manifest, shipped_folder
from rulstream.model.runtime import Model
from rulstream.tables.frames import like_frame
from rulstream.tables.keywords import errors_in_keywords, in_keywords, sources_of, split

if TYPE_CHECKING:
    from rulstream_training.evaluation.evaluation import Evaluation

SHOWN_BAD_ROWS = 20
logger = logging.getLogger("rulstream")


class TrainedModel:
    """A bundle in memory. Keywords are the commands' options, with `_` for `-`."""

    def __init__(self, model: Model, files: Mapping[str, bytes], report: str = "") -> None:
        self._model, self._files = model, files
        self.report = report
        """What `train` built and measured. It is empty for a model that was loaded."""

    @property
    def manifest(self) -> Manifest:
        return self._model.manifest

    def __repr__(self) -> str:
        return f"<rulstream model {self.manifest.id}>\n{self.report}".strip()

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the folder that `rulstream serve --model` takes."""
        with errors_in_keywords():
            write_bundle(Path(path), self._files, overwrite)

    def predict(
        self, data: Any, events: Any = None, all_cycles: bool = False, **options: Any
    ) -> Any:
        """A row for each engine's last reading, or for every reading.

        A DataFrame gives one of its own kind, and a path an Arrow table. Bad rows are logged and
        left out.
        """
        with errors_in_keywords():
            hints, _ = split(options | {"events": events}, ())
            found = Predictions(self._model, sources_of(data), hints)
            if not len(found):
                raise InvalidInput(f"no row can be scored: {[*found.bad_rows, 'there is none'][0]}")
        _say([*found.notices, *found.warnings(), *_left_out(found.bad_rows)])
        first = data[0] if isinstance(data, list | tuple) else data
        return like_frame(found.table(all_cycles), first)

    def evaluate(self, data: Any, against: Any = (), **options: Any) -> "Evaluation":
        """Measure the model, alone or `against` others, on the readings that it did not learn."""
        from rulstream.library import evaluation

        others = against if isinstance(against, list | tuple) else [against]
        models = [self, *(one if isinstance(one, TrainedModel) else load(one) for one in others)]
        with errors_in_keywords():
            hints, own = split(options, evaluation.OPTIONS)
            if "truth" in own:
                (own["truth"],) = sources_of(own["truth"])
            by_id = {one.manifest.id: one._model for one in models}
            found = evaluation.evaluate(by_id, sources_of(data), hints, **own)
        found.notes = [*map(in_keywords, found.notes)]
        _say([*found.notes, *_left_out(found.bad_rows)])
        return found


def train(data: Any = None, **options: Any) -> TrainedModel:
    """`rulstream train`. `data` is a path, a pandas, Polars or Arrow table, or a list of them.

    With a `limit`, it may be left out. What was read and assumed is logged.
    """
    from rulstream.library import training

    if isinstance(options.get("like"), TrainedModel):
        options["like"] = options["like"]._model
    with errors_in_keywords():
        hints, own = split(options, training.OPTIONS)
        sources = [] if data is None else sources_of(data)
        trained = training.train_bundle(sources, hints, own, lambda notice: _say([notice]))
    report = in_keywords("\n".join(trained.report))
    _say([report])
    return TrainedModel(Model(trained.bundle), trained.files, report)


def load(path: str | PathLike[str] | None = None) -> TrainedModel:
    """A bundle's folder; else the shipped turbofan model."""
    folder = shipped_folder() if path is None else Path(path)
    model = Model.load(folder)
    names = [MANIFEST_FILE, *model.manifest.checksums]
    return TrainedModel(model, {name: (folder / name).read_bytes() for name in names})


def _say(notices: Iterable[str]) -> None:
    # Python shows this level with no set-up, and what was assumed must not go unseen.
    for notice in notices:
        logger.warning("%s", in_keywords(notice))


def _left_out(bad_rows: Sequence[str]) -> list[str]:
    if not bad_rows:
        return []
    return [*bad_rows[:SHOWN_BAD_ROWS], f"Bad rows that were left out: {len(bad_rows):,}."]
