"""The options of every command that reads a table. Each is the field of its name in `Hints`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rulstream.errors import InvalidInput
from rulstream.tables.hints import ROW_ORDER, Hints

files_argument = click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True)
)

model_option = click.option(
    "--model",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A bundle's folder; else the shipped turbofan model.",
)

# What each takes, which is nothing for a switch, and what it means.
OPTIONS = {
    "id": ("COLUMN", "The engine id's column: a name or a number."),
    "engine": ("ID", "The id of files that have none, or its place in their names: '{engine}_*'."),
    "cycle": ("COLUMN", f"The cycle's or time's column, or `{ROW_ORDER}` to count the rows."),
    "column": ("NAME=COLUMN", "Read the setting or sensor NAME from COLUMN. Repeat for each."),
    "by_position": ("", "Take the columns in the model's order, whatever their names."),
    "ignore": ("A,B", "Columns to leave out."),
    "keep": ("A,B", "Columns that are inputs, though they look like a flag or a quality."),
    "failed": ("COLUMN", "Is 1, yes or `failed` where a life ended in a failure."),
    "restarts": ("", "A new life begins wherever the cycle falls."),
    "strays": ("drop|keep", "What to do with a row whose time is far from all others."),
    "tag": ("COLUMN", "With one row a tag: the tag's column."),
    "value": ("A,B", "With one row a tag: the value's column, or one for each type."),
    "tag_pattern": ("PATTERN", "How tags are named, as in '*/{engine}.{sensor}.PV'."),
    "quality": ("COLUMN", "The column that says whether a row's values are good."),
    "good": ("A,B", "The quality codes that mean good."),
    "decimal": (".|,", "The decimal mark, if the file leaves a doubt."),
    "encoding": ("NAME", "Needed only if not UTF-8, UTF-16 or Windows-1252."),
    "sheet": ("NAME", "A workbook's sheet; else its largest, and all with the same header."),
    "date_format": ("FORMAT", "As in %d/%m/%Y, if the dates leave a doubt."),
    "timezone": ("ZONE", "As in Europe/Berlin, for times that name no zone."),
    "step": ("1d", "In training: the time that one cycle of dated files stands for; else chosen."),
    "running": ("RULE", "In training: when a machine runs, as in 'flow>10'. Stops are no wear."),
    "events": ("LOG", "A maintenance log: an engine, a date and a kind of work. Repeat for each."),
    "event": ("WORD=KIND", "What a log's word means: failed, planned or ignore. Repeat for each."),
    "component": ("NAME", "Read only the log's entries for this part. Repeat for each."),
    "log_id": ("COLUMN", "The log's column of engines, or the id of its only engine."),
    "log_date": ("COLUMN", "The log's column of the dates at which lives end."),
    "log_kind": ("COLUMN", "The log's column of the kinds of work."),
    "log_where": ("COLUMN=A,B", "Read only the log's entries that have one of these values."),
    "log_blank_id": ("above|ignore", "What an entry that names no engine is for."),
    "same_repair": ("7d", "An engine's entries within this time are one repair."),
}
REPEATED = ("column", "events", "event", "component", "log_where")


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, which the command receives as one argument, `hints`."""

    @functools.wraps(command)
    def with_hints(**given: Any) -> None:
        try:
            hints = Hints.of(**{name: given.pop(name) for name in OPTIONS})
        except InvalidInput as error:
            raise click.UsageError(str(error)) from error
        command(hints=hints, **given)

    for name in reversed(OPTIONS):
        takes, meaning = OPTIONS[name]
        how: dict[str, Any] = {"metavar": takes} if takes else {"is_flag": True}
        if name == "events":
            how["type"] = click.Path(exists=True, dir_okay=False)
        flag = f"--{name.replace('_', '-')}"
        with_hints = click.option(flag, multiple=name in REPEATED, help=meaning, **how)(with_hints)
    return with_hints
