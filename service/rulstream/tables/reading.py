"""The steps that every command takes alike: from a file to records, and from records to lives."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from rulstream.errors import InvalidInput
from rulstream.lives.steps import StepRules, sample_columns
from rulstream.model.bundle import Manifest
from rulstream.model.timing import Timing
from rulstream.tables.columns.header import Header
from rulstream.tables.columns.melting import melted
from rulstream.tables.columns.pivot import widened
from rulstream.tables.columns.quality import apply_own_qualities
from rulstream.tables.hints import FILE_LIMITS, Hints, Limits, Source
from rulstream.tables.layout.kept import answered, with_kept
from rulstream.tables.layout.proposal import Layout
from rulstream.tables.layout.tags import propose_tags
from rulstream.tables.log.repairs import Log
from rulstream.tables.parsing.formats import blaming, read_table
from rulstream.tables.parsing.table import Table, release_cells
from rulstream.tables.questions import Question, option
from rulstream.tables.rows.counted import FileLives, in_cycles
from rulstream.tables.rows.joining import check_files_meet
from rulstream.tables.rows.overhauls import Purpose
from rulstream.tables.rows.records import Records, read_records
from rulstream.tables.rows.timed import in_steps

INFLUX_QUERY = {"result", "table", "_start", "_stop"}
ISSUED = {f"issued_{name}" for name in ("rul", "lower", "upper", "status", "model")}
SHOWN_ROWS = 5


def hints_for(model: Manifest | None, hints: Hints) -> Hints:
    """A model's zone is that of the times that name none. Its step and rule can't be changed."""
    if not model:
        return hints
    timing, rule = model.timing, model.timing and model.timing.running
    if hints.step not in (None, timing and timing.step_seconds) or (
        hints.running and (not rule or hints.running[1:] != (rule.comparison, rule.value))
    ):
        raise InvalidInput("the model keeps the --step and --running that it was trained with")
    hints = replace(hints, restarts=hints.restarts or bool(model.layout.get("restarts")))
    is_local = timing and timing.timezone != "UTC" and not hints.timezone
    return replace(hints, timezone=timing.timezone) if timing and is_local else hints


def records_in(
    source: Source,
    hints: Hints,
    model: Manifest | None,
    limits: Limits | None,
    propose: Callable[[Table, Hints], Layout],
) -> Records:
    table = read_table(source, hints, limits)
    release_cells(len(table))
    with blaming(source):
        table, hints = _by_sensor(table, hints, model, limits or FILE_LIMITS)
        release_cells(len(table))
        table.layout |= answered(hints, "good", "ignore", "keep", "restarts") | table.layout
        records = read_records(table, source, propose(table, hints), hints, model)
    del table
    release_cells(len(records))
    return records


def _by_sensor(
    table: Table, given: Hints, model: Manifest | None, limits: Limits
) -> tuple[Table, Hints]:
    """The table with a column for each sensor, and the options that are still to be applied."""
    # These describe a query, or are a service's own answers in its export.
    unwanted = INFLUX_QUERY if {"result", "table", "_time"} <= set(table.names) else ISSUED
    if unwanted & set(table.names):
        table.drop([n for n, name in enumerate(table.names) if name in unwanted])
    inputs, kept = (model.settings + model.sensors, model.layout) if model else ([], {})
    names = [*given.column.values(), *(name for one in inputs for name in one.aliases)]
    known, header = Header(names + (sample_columns(model) if model else [])), Header(table.names)
    hints, pattern = with_kept(given, kept, header), kept.get("tag_pattern")
    table.layout |= answered(hints, "good", "ignore", "keep")
    apply_own_qualities(table, hints, known)
    if tags := propose_tags(table, hints, known, pattern):
        values = [table.names[column] for column in tags.values]
        table.layout = {"tag": table.names[tags.tag], "value": values} | table.layout
    elif long := melted(table, hints, known, pattern, limits):
        table = long
        tags = propose_tags(table, replace(hints, tag="tag", value=["value"]), known, pattern)
    if not tags:
        return table, hints
    table = widened(table, tags, hints, limits)
    wide = Header(table.names)
    ignore = [name for name in given.ignore if wide.has(name) or not header.has(name)]
    return table, replace(with_kept(replace(given, ignore=ignore), kept, wide), quality=None)


def history_of(
    fleet: Records,
    hints: Hints,
    model: Manifest | None,
    timing: Timing | None,
    log: Log | None,
    purpose: Purpose,
) -> FileLives:
    """Dated rows are samples if there is a `timing`. Otherwise each row is one reading."""
    if not log:
        check_files_meet(fleet)
    if timing and fleet.clock.dated:
        texts = [n for n, one in enumerate(fleet.inputs) if one.levels]
        names = [one.name for one in fleet.inputs]
        rules = StepRules.of(model) if model else StepRules(timing, names, texts)
        history = in_steps(fleet, rules, hints, model, log, purpose)
    else:
        history = in_cycles(fleet, hints, model, log, purpose)
    strays = first_rows([bad.detail for bad in history.strays])
    if strays and not hints.strays:
        raise Question("\n".join(strays), option("strays", "drop"), option("strays", "keep"))
    history.records.notices += [f"Warning: left out {one}." for one in strays]
    return history


def first_rows(details: Sequence[str]) -> list[str]:
    if len(details) <= SHOWN_ROWS:
        return list(details)
    return [*details[:SHOWN_ROWS], f"{len(details) - SHOWN_ROWS:,} more such rows"]
