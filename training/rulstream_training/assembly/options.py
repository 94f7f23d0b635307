"""What a user can say about training. Each field is the command's option of its name."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, FiniteFloat
from pydantic.dataclasses import dataclass

from rulstream.errors import InvalidInput
from rulstream.model.bundle import MOST_CAP
from rulstream.model.limit import Limit, parse_limit
from rulstream.model.runtime import Model

Recipe = Literal["averages", "ae-gru", "attention-gru", "ae-gru-paper", "dnn", "rnn", "lstm", "gru"]


def _names(given: Any) -> Any:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return given


def _limits(given: Any) -> Any:
    several = given if isinstance(given, list | tuple) else [given]
    return [one if isinstance(one, Limit) else parse_limit(str(one)) for one in several]


def _model(given: Any) -> Any:
    return Model.load(Path(given)) if isinstance(given, str | Path) else given


def _start_of_id(name: Any) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", str(name)).strip("-")[:32] or "model"


Names = Annotated[list[str], BeforeValidator(_names)]
Count = Annotated[int, Field(ge=1)]
Cycles = Annotated[FiniteFloat, Field(ge=0)]


@dataclass(config=ConfigDict(arbitrary_types_allowed=True))
class Options:
    """What is None follows from `like`, or else from the data."""

    recipe: Recipe | None = None
    settings: Names | None = None
    keep: Names = Field(default_factory=list)
    cap: Annotated[int, Field(ge=2, le=MOST_CAP)] | None = None
    window: Count | None = None
    warning_at: Cycles | None = None
    critical_at: Cycles | None = None
    epochs: Count | None = None
    seed: Annotated[int, Field(ge=0, le=2**32)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    like: Annotated[Model | None, BeforeValidator(_model)] = None
    limit: Annotated[list[Limit], BeforeValidator(_limits)] = Field(default_factory=list)
    healthy: bool = False
    all_failed: bool = False
    from_onnx: Path | None = None
    inputs: Names | None = None
    input_window: Count | None = None
    name: Annotated[str, BeforeValidator(_start_of_id)] = "model"
    """The start of the bundle's id. The command takes it from the folder."""

    def __post_init__(self) -> None:
        if self.like and self.settings is not None:
            raise InvalidInput("--like keeps that bundle's settings, so leave out --settings")
        if self.healthy and self.all_failed:
            raise InvalidInput("--healthy and --all-failed contradict each other")
        if self.from_onnx and self.recipe:
            raise InvalidInput("--from-onnx takes the place of a --recipe, so give only one")
        if (self.inputs or self.input_window) and not self.from_onnx:
            raise InvalidInput("--inputs and --input-window describe a graph given by --from-onnx")
        if self.like and not self.limit:
            self.limit = self.like.manifest.limits

    @property
    def assumes_failure(self) -> bool:
        """Whether a life that no flag or log speaks of is taken to have failed at its last row."""
        return self.all_failed or not (self.healthy or self.limit)
