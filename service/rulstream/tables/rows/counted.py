"""From a fleet's records to lives in cycles, where each row is one reading."""

from dataclasses import dataclass, field, replace

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.errors import InvalidInput
from rulstream.lives.timeline import Overhauls, lives_of, origins
from rulstream.model.bundle import Manifest
from rulstream.tables.columns.outcomes import Ending
from rulstream.tables.grouping import greatest, groups_of, least
from rulstream.tables.hints import Hints
from rulstream.tables.log.repairs import Log
from rulstream.tables.parsing.table import BadRow, listed, quote
from rulstream.tables.rows.clock import Clock, find_clock, model_clock
from rulstream.tables.rows.overhauls import (
    Purpose,
    flagged_failures,
    joined_overhauls,
    stood_notices,
)
from rulstream.tables.rows.records import UNCUT, Records
from rulstream.tables.rows.repeats import completed
from rulstream.tables.rows.restarts import numbered_at_restarts, numbered_by_dates
from rulstream.tables.rows.sensor_events import from_first_rows, with_answers
from rulstream.tables.rows.strays import find_strays


@dataclass(frozen=True)
class FileLives:
    records: Records
    """The sound rows. Unless the purpose is to learn, only those that an open life needs."""
    strays: list[BadRow]
    overhauls: Overhauls = field(default_factory=Overhauls.none)
    """Those to send with the rows."""
    clock: Clock = field(default_factory=Clock)


def in_cycles(
    records: Records, hints: Hints, model: Manifest | None, log: Log | None, purpose: Purpose
) -> FileLives:
    records = numbered_at_restarts(records, hints.restarts)
    if purpose is Purpose.SCORE and model:
        records = numbered_by_dates(records, model)
    records = with_answers(records)
    causes = {} if hints.strays == "keep" else find_strays(records, model)
    strays = records.bad_rows(causes)
    records = replace(records.without(causes), bad=records.bad)
    failures = flagged_failures(records, purpose)
    ends = failures.ends[~failures.final]
    overhauls = Overhauls(records.lives()[ends], records.times[ends], np.ones(len(ends), bool))
    if log:
        if records.life_numbers.any():
            raise InvalidInput("its lives are numbered, so the cycles of --events are ambiguous")
        overhauls = joined_overhauls(log.overhauls, overhauls)
    records = replace(records, notices=records.notices + stood_notices(failures.stood.sum()))
    wanted, starts, sent = ~failures.stood, np.zeros(len(records)), Overhauls.none()
    if len(records) and (log or len(ends) or records.life_numbers.any()):
        records, starts, closed = _cut(records, overhauls, logged=bool(log))
        if purpose is Purpose.SCORE or (purpose is Purpose.SEND and records.clock.dated):
            wanted &= latest_open_life(records, closed)
        elif purpose is Purpose.SEND:
            wanted &= _since_last_restart(records, starts)
            sent = _to_send(records, starts, wanted, log)
    if purpose is not Purpose.SEND and starts.any():
        records = replace(records.adding(UNCUT, records.times), times=records.times - starts)
    records = from_first_rows(records.keep(wanted))
    if purpose is not Purpose.LEARN:
        records = replace(records, life_numbers=np.zeros(len(records), np.int64))
    clock = model_clock(records, model) if model else find_clock(records)
    records = completed(clock.counted(records))
    sent = replace(sent, at=np.floor((sent.at - (clock.origin or 0)) / (clock.step or 1) + 0.5))
    return FileLives(records.keep(records.sound), strays, sent, clock)


def _cut(records: Records, overhauls: Overhauls, logged: bool) -> tuple[Records, Doubles, Flags]:
    """With a number for each life; what its counter ran on from; and whether it was closed."""
    numbered = records.lives()
    found = lives_of(numbered, records.times, overhauls)
    lives = groups_of(numbered, found.numbers)
    numbers = records.life_numbers
    if (found.numbers > 1).any():
        numbers = lives - least(records.engines, lives.astype(np.float64)).astype(np.int64) + 1
    choices = [Ending.FAILED_LIFE, Ending.CENSORED]
    outcomes = np.maximum(records.outcomes, Ending.RUNNING * logged)
    outcomes = np.select([found.failed, found.closed], choices, outcomes).astype(np.int8)

    _, firsts = np.unique(lives, return_index=True)
    follows = np.diff(records.engines[firsts], prepend=-1) == 0
    ends_before = (np.roll(greatest(lives, records.times)[firsts], 1) * follows)[lives]
    ends_before = np.where(np.isnan(found.since), ends_before, found.since)
    starts = origins(least(lives, records.times), ends_before) * (not records.clock.dated)  # type: ignore[arg-type]
    cut = replace(records, life_numbers=numbers, outcomes=outcomes)
    return cut, starts.astype(np.float64), found.closed


def latest_open_life(records: Records, closed: Flags) -> Flags:
    """Which rows are of their engine's latest life, unless a log has closed that too."""
    numbers = records.life_numbers.astype(np.float64)
    latest = numbers == greatest(records.engines, numbers)
    _note_older(records, ~latest)
    if in_shop := [
        quote(records.engine_ids[n]) for n in np.unique(records.engines[latest & closed])
    ]:
        records.notices.append(f"Engine {listed(in_shop)} has no reading since its overhaul.")
    wanted: Flags = latest & ~closed
    return wanted


def _since_last_restart(records: Records, starts: Doubles) -> Flags:
    """The service can place earlier lives too, as long as the counter ran on through them."""
    numbers = records.life_numbers.astype(np.float64)
    older: Flags = numbers < greatest(records.engines, np.where(starts == 0, numbers, np.nan))
    _note_older(records, older)
    return ~older


def _note_older(records: Records, older: Flags) -> None:
    if older.any():
        records.notices.append(f"{older.sum():,} rows are of earlier lives, and were left out.")


def _to_send(records: Records, starts: Doubles, wanted: Flags, log: Log | None) -> Overhauls:
    lives: Ints = records.lives()
    _, firsts = np.unique(lives, return_index=True)
    failed_before = np.roll(np.bincount(lives, records.outcomes >= Ending.FAILED_LIFE) > 0, 1)
    ran_on = (starts[firsts] > 0) & wanted[firsts]
    own = Overhauls(records.engines[firsts[ran_on]], starts[firsts[ran_on]], failed_before[ran_on])
    return joined_overhauls(log.overhauls, own) if log else own
