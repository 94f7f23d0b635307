"""From tables and options to a trained bundle."""

import zoneinfo
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from pydantic import ValidationError

from rulstream.errors import InvalidInput
from rulstream.model.timing import RunningRule, Timing
from rulstream.tables.hints import Hints, Source
from rulstream.tables.lives import read_lives
from rulstream_training import pipeline
from rulstream_training.assembly.options import Options

OPTIONS = [field.name for field in fields(Options)]


def train_bundle(
    sources: Sequence[Source], hints: Hints, given: Mapping[str, Any], say: Callable[[str], None]
) -> pipeline.Trained:
    """`given` holds fields of `Options`, as a user writes them."""
    options = _options(given)
    if not sources:
        return pipeline.train_on_limits(options, _timing(hints, options))
    like = options.like.manifest if options.like else None
    if hints.column and not like:
        raise InvalidInput("--column maps to a model's names; train takes the file's own")
    hints = replace(hints, keep=[*hints.keep, *(options.settings or ())])
    lives = read_lives(sources, hints, like=like, assume_failed=options.assumes_failure)
    for notice in lives.notices:
        say(notice)
    return pipeline.train(lives, replace(options, keep=list(hints.keep)), say)


def _options(given: Mapping[str, Any]) -> Options:
    try:
        return Options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        flag = str(first["loc"][0]).replace("_", "-")
        raise InvalidInput(f"--{flag}: {first['msg']}, not {first['input']!r}") from None


def _timing(hints: Hints, options: Options) -> Timing | None:
    """For limits with no history. With a step, readings carry a time in place of a cycle."""
    if not options.limit:
        raise InvalidInput("give a table to learn from, or a --limit")
    needing = {
        "like": options.like,
        "from-onnx": options.from_onnx,
        "recipe": options.recipe,
        "settings": options.settings,
        "events": hints.events,
    }
    for flag, value in needing.items():
        if value:
            raise InvalidInput(f"--{flag} needs a table to learn from")
    if hints.step is None:
        if hints.running or hints.timezone:
            raise InvalidInput("--running and --timezone need a --step, such as 1h or 1d")
        return None
    rule = hints.running and dict(zip(RunningRule.model_fields, hints.running, strict=True))
    zone = hints.timezone or "UTC"
    if zone not in zoneinfo.available_timezones():
        raise InvalidInput(f"--timezone: there is no zone {zone!r}; write it as in Europe/Berlin")
    return Timing.model_validate({"step_seconds": hints.step, "timezone": zone, "running": rule})
