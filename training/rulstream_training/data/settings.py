"""Which columns are settings, and the operating conditions that they fall into."""

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream_training.data.training_lives import TrainingLives

MOST_CONDITIONS = 24
LEAST_EFFECT = 0.03  # the share of some sensor's variance that conditions must explain
MOST_STRAY = 0.02  # the share of rows whose settings may fit no condition
WILD = 5.0  # ranges beyond the range of the rest
FEWEST_READINGS = 30  # in a condition, to learn its ranges
# A setting is discrete if gaps of at least this share of its range make up most of that range.
CLEAR_GAP, MOSTLY_GAPS = 0.03, 0.75


def believable(settings: Floats) -> Flags:
    """Where a setting is present and not wild. A few bad rows must not hide the conditions."""
    found: Flags = np.isfinite(settings)
    for column, known in zip(settings.T, found.T, strict=True):
        if known.any():
            low, high = np.quantile(column[known], [MOST_STRAY / 2, 1 - MOST_STRAY / 2])
            margin = WILD * (high - low) or np.inf
            known &= (column >= low - margin) & (column <= high + margin)
    return found


def find_switch(history: TrainingLives) -> list[int]:
    """For a table with no declared settings: a column whose levels move most of the others."""
    values, numeric = history.values, np.zeros(1, bool)
    best, most = [], 0.0
    for column, rows in enumerate(believable(values).T):
        if rows.mean() < 1 - MOST_STRAY:
            continue
        levels, _ = _grouped(values[rows, column, None], history.owners[rows], numeric)
        if levels.any():
            explained = np.delete(_explained(values[rows], levels), column)
            if 2 * (explained > 0.5).sum() > len(explained) and explained.sum() > most + 1e-3:
                best, most = [column], explained.sum()
    return best


def find_conditions(history: TrainingLives, worded: Flags) -> tuple[Ints, Flags]:
    """As `_grouped`, but levels that move no sensor are only a coarsely recorded jitter."""
    settings, sensors = np.hsplit(history.values, [len(worded)])
    conditions, telling = _grouped(settings, history.owners, worded)
    moving = np.fmax.reduce(sensors) > np.fmin.reduce(sensors)
    if conditions.any() and not (_explained(sensors[:, moving], conditions) > LEAST_EFFECT).any():
        return np.zeros_like(conditions), np.zeros_like(worded)
    return conditions, telling


def _grouped(settings: Floats, owners: Ints, worded: Flags) -> tuple[Ints, Flags]:
    """Each reading's operating condition, and the settings that tell the conditions apart.

    Continuous settings give one condition, and a stray reading gets -1. The `worded` settings
    hold the codes of words.
    """

    def switches(levels: Ints) -> bool:
        """A value that each life keeps tells lives apart, and the next life may bring another."""
        return bool(((np.diff(levels) != 0) & (np.diff(owners) == 0)).sum() > owners[-1])

    levels = np.zeros(settings.shape, np.int64)
    for n, column in enumerate(settings.T):
        levels[:, n] = column * switches(column.astype(np.int64)) if worded[n] else _levels(column)
    conditions = np.zeros(len(settings), np.int64)
    for column in levels.T:
        conditions = np.unique(conditions << 32 | column, return_inverse=True)[1]
    counts = np.bincount(conditions)
    usual = counts >= FEWEST_READINGS
    stray = ~usual[conditions]
    many = usual.sum() > MOST_CONDITIONS
    if many or usual.sum() < 2 or stray.mean() > MOST_STRAY or not switches(conditions):
        return np.zeros_like(conditions), np.zeros_like(worded)
    return np.where(stray, -1, usual.cumsum()[conditions] - 1), levels.max(axis=0) > 0


def _levels(column: Floats) -> Ints:
    distinct = np.unique(column)
    gaps = np.diff(distinct)
    clear = gaps > CLEAR_GAP * np.ptp(distinct)
    if gaps[clear].sum() < MOSTLY_GAPS * np.ptp(distinct) or clear.sum() >= MOST_CONDITIONS // 2:
        return np.zeros(len(column), np.int64)
    return np.searchsorted(distinct[1:][clear], column, side="right")


def _explained(values: Floats, levels: Ints) -> Floats:
    """For each column that varies, the share of its variance that lies between the levels."""
    values, levels = values[levels >= 0], levels[levels >= 0]
    present = np.isfinite(values)
    centred = np.where(present, values, np.float64(0))
    centred -= present * (centred.sum(axis=0) / present.sum(axis=0).clip(min=1))
    members = (levels == np.unique(levels)[:, None]).astype(np.float64)
    between = (np.square(members @ centred) / members.sum(axis=1, keepdims=True)).sum(axis=0)
    total = np.einsum("rc,rc->c", centred, centred)
    shares: Floats = np.where(total > 0, between / np.where(total > 0, total, 1), 1)
    return shares
