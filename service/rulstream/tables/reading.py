"""The steps that every command takes alike: from a file to records, and from records to lives."""

from collections.abc import Callable
from dataclasses import replace

from rulstream.errors import InvalidInput
from rulstream.lives.steps import StepRules
from rulstream.model.bundle import Manifest
from rulstream.model.timing import Timing
from rulstream.tables.columns.roles import Roles
from rulstream.tables.columns.tags import widened
from rulstream.tables.hints import FILE_LIMITS, Hints, Limits
from rulstream.tables.log import Log, read_log
from rulstream.tables.parsing.formats import Source, blaming, read_table
from rulstream.tables.parsing.table import Table, release_cells
from rulstream.tables.rows.counted import History, in_cycles
from rulstream.tables.rows.overhauls import Purpose
from rulstream.tables.rows.records import Records, read_records
from rulstream.tables.rows.timed import in_steps


def hints_for(model: Manifest | None, hints: Hints) -> Hints:
    """A model's zone is that of the times that name none. Its step and rule can't be changed."""
    if not model:
        return hints
    timing, rule = model.timing, model.timing and model.timing.running
    if hints.step not in (None, timing and timing.step_seconds) or (
        hints.running and (not rule or hints.running[1:] != (rule.comparison, rule.value))
    ):
        raise InvalidInput("the model keeps the --step and --running that it was trained with")
    is_local = timing and timing.timezone != "UTC" and not hints.timezone
    return replace(hints, timezone=timing.timezone) if timing and is_local else hints


def records_in(
    source: Source,
    hints: Hints,
    model: Manifest | None,
    limits: Limits | None,
    roles_in: Callable[[Table], Roles],
) -> Records:
    table = read_table(source, hints, limits)
    release_cells(len(table))
    with blaming(source):
        table = widened(table, hints, model, limits or FILE_LIMITS)
        release_cells(len(table))
        records = read_records(table, source, roles_in(table), hints, model)
    del table
    release_cells(len(records))
    return records


def log_for(fleet: Records, hints: Hints) -> Log | None:
    if not hints.events:
        return None
    log = read_log(
        hints.events[0] if isinstance(hints.events, tuple) else hints.events,
        hints,
        fleet.engine_ids,
        fleet.clock.dated,
    )
    fleet.notices += log.notices
    return log


def history_of(
    fleet: Records, model: Manifest | None, timing: Timing | None, log: Log | None, purpose: Purpose
) -> History:
    """Dated rows are samples if there is a `timing`. Otherwise each row is one reading."""
    if not (timing and fleet.clock.dated):
        return in_cycles(fleet, model, log, purpose)
    texts = [n for n, one in enumerate(fleet.inputs) if one.levels]
    rules = StepRules(timing, [one.name for one in fleet.inputs], texts)
    return in_steps(fleet, rules, model, log, purpose)
