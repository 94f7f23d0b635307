"""From a table's lives to what a model needs to know of the equipment, found from the data."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulstream.arrays import Ints
from rulstream.errors import InvalidInput
from rulstream.model.bundle import AGE_UNKNOWN, Column, Manifest
from rulstream.model.watch import Answer
from rulstream.names import key
from rulstream.tables.lives import Lives
from rulstream.tables.parsing.table import listed, quote
from rulstream_training.data import turbofan
from rulstream_training.data.leaks import why_leaky, why_words_leak
from rulstream_training.data.settings import believable, find_switch
from rulstream_training.data.training_lives import TrainingLives

FEWEST_FAILURES = 3
CAP_SHARE_OF_LIFE = 0.63  # as 130 is of a turbofan's
LEAST_WINDOW = 1024
SEARCHED_VALUES = 1_000_000  # for a setting, which takes a pass over them for each column
MOST_EMPTY = 0.05  # of a text column's cells; one with more holds remarks


@dataclass(frozen=True)
class Equipment:
    history: TrainingLives
    settings: list[Column]
    sensors: list[Column]
    is_turbofan: bool
    max_age: int
    rows: Ints
    columns: list[int]
    """Where each row and column of `history` lies in the table's lives."""

    @property
    def usual_cap(self) -> int:
        """For a wear model."""
        lives = self.history.of_known_age(self.max_age)
        life = float(np.median(lives.last_cycles[lives.failed]))
        return turbofan.CAP if self.is_turbofan else int(float(f"{CAP_SHARE_OF_LIFE * life:.2g}"))

    @property
    def usual_window(self) -> int:
        return max(LEAST_WINDOW, 1 << (int(1.5 * self.history.lengths.max()) - 1).bit_length())


def find_equipment(
    lives: Lives,
    settings: Sequence[str] | None,
    keep: Sequence[str],
    say: Callable[[str], None],
    limited: Sequence[str] = (),
) -> Equipment:
    """`settings` are found from the names or the values unless given; `keep` is never left out.

    The `limited` columns have a limit, so they are sensors.
    """
    history, sensors = _history(lives), {*map(lives.find, limited)}
    given = list(dict.fromkeys(map(lives.find, settings or ())))
    if both := [quote(lives.columns[n]) for n in given if n in sensors]:
        raise InvalidInput(f"--settings: column {listed(both)} has a --limit, so it is a sensor")
    columns = _honest_columns(lives, history, {*map(lives.find, keep), *sensors}, say)
    if leaky := [quote(lives.columns[n]) for n in given if n not in columns]:
        raise InvalidInput(f"--settings: column {listed(leaky)} gives the answer away")
    numeric = [n for n in columns if lives.columns[n] not in lives.levels]
    names = [lives.columns[n] for n in numeric]
    is_turbofan = turbofan.is_turbofan(names, lives.values[:, numeric])
    if settings is None:
        found = numeric[:3] if is_turbofan else _find_settings(lives, history, numeric)
        given = [n for n in found if n not in sensors]
        if given and not is_turbofan:
            chosen = listed([quote(lives.columns[n]) for n in given])
            say(f"Read column {chosen} as settings; name others with --settings.")
    given += _text_settings(lives, [n for n in columns if n not in numeric + given], say)
    order = given + [n for n in numeric if n not in given]
    if len(order) == len(given):
        raise InvalidInput("no sensor is left to learn from")

    described = [Column(name=lives.columns[n]) for n in order]
    is_turbofan &= order == numeric and len(given) == 3
    if is_turbofan:
        described = turbofan.described(names)
    return _equipment(lives, history, order, described, len(given), is_turbofan, say)


def equipment_like(lives: Lives, earlier: Manifest, say: Callable[[str], None]) -> Equipment:
    """For lives that were read with the `earlier` bundle's columns, which keep their roles."""
    count, described = len(earlier.settings), earlier.settings + earlier.sensors
    is_turbofan = count == 3 and turbofan.is_turbofan(lives.columns, lives.values)
    order = list(range(len(described)))
    return _equipment(lives, _history(lives), order, described, count, is_turbofan, say)


def _history(lives: Lives) -> TrainingLives:
    history = TrainingLives(lives.cycles, lives.values, lives.lengths, lives.failed, lives.engines)
    if lives.answers is None:
        return history
    # A faulty sensor teaches nothing, and one with a new level would teach a jump as usual.
    relearned = np.split(lives.answers == Answer.RELEARN, history.starts[1:])
    unfit = np.concatenate([np.logical_or.accumulate(life) for life in relearned])
    unfit |= lives.answers == Answer.IGNORE
    return replace(history, values=np.where(unfit, np.float32(np.nan), lives.values))


def _equipment(
    lives: Lives,
    history: TrainingLives,
    order: list[int],
    columns: list[Column],
    count: int,
    is_turbofan: bool,
    say: Callable[[str], None],
) -> Equipment:
    """The first `count` of `columns` are settings, and rows without them are left out."""
    columns = [one.model_copy(update={"levels": lives.levels.get(one.name, [])}) for one in columns]
    history = replace(history, values=history.values.take(order, axis=1))
    max_age = math.ceil(1.5 * max(int(history.last_cycles.max()), 1))
    if lives.age_known is not None:
        # As the service hands such a life to the model, so that it teaches no false age.
        shifts = AGE_UNKNOWN * max_age * ~lives.age_known
        history = replace(history, cycles=history.cycles + shifts[history.owners])
    unset = (~believable(history.values[:, :count])).sum(axis=1) > 0
    if unset.all():
        names = listed([quote(one.name) for one in columns[:count]])
        raise InvalidInput(f"no row has all of the settings {names}")
    # A life's last row says when it ended, so it stays, as a reading with no sensors.
    settings = history.values[unset.argmin(), :count].copy()
    for last in np.intersect1d(np.flatnonzero(unset), history.lasts):
        history.values[last] = np.nan
        history.values[last, :count] = settings
        unset[last] = False
    if unset.any():
        say(f"{unset.sum():,} rows lack a setting or hold a wild one, and were left out.")
        history = history.keep(~unset)
    if history.failed_engines < FEWEST_FAILURES <= history.failed.sum():
        say(f"Fewer than {FEWEST_FAILURES} engines failed, so single lives are held out.")
        history = replace(history, engines=np.arange(len(history.lengths)))
    rows = np.flatnonzero(~unset)
    return Equipment(history, columns[:count], columns[count:], is_turbofan, max_age, rows, order)


def _honest_columns(
    lives: Lives, history: TrainingLives, kept: set[int], say: Callable[[str], None]
) -> list[int]:
    failures, columns = history.only(history.failed), []
    for column, name in enumerate(lives.columns):
        if name in lives.levels:
            cause = why_words_leak(column, history) if history.failed.any() else None
        else:
            cause = why_leaky(name, column, failures)
        if cause and column not in kept:
            say(f"Left out column {quote(name)}: {cause}. Use --keep if it is truly measured.")
        else:
            columns.append(column)
    return columns


def _text_settings(lives: Lives, columns: list[int], say: Callable[[str], None]) -> list[int]:
    found = []
    for column in columns:
        name = quote(lives.columns[column])
        if np.isnan(lives.values[:, column]).mean() > MOST_EMPTY:
            say(f"Left out column {name}: its text is often empty. Use --settings to keep it.")
        else:
            say(f"Read the words of column {name} as a setting; leave it out with --ignore.")
            found.append(column)
    return found


def _find_settings(lives: Lives, history: TrainingLives, columns: list[int]) -> list[int]:
    if named := [n for n in columns if re.fullmatch(r"setting\d+", key(lives.columns[n]))]:
        return named
    some = history.sample(SEARCHED_VALUES)
    return [columns[n] for n in find_switch(replace(some, values=some.values[:, columns]))]
