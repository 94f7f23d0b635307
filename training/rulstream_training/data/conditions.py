"""What healthy and plausible readings look like in each operating condition.

Every limit is measured from a column's own values, so its unit, offset and sign change nothing.
"""

from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Doubles, Flags, Ints
from rulstream.model.bundle import UNKNOWN_LEVEL, Column, Condition
from rulstream.model.resolution import resolutions
from rulstream_training.data.settings import WILD, find_conditions
from rulstream_training.data.training_lives import TrainingLives

HEALTHY_SHARE = 0.25  # of a life, from its start
# A plausible value lies within this many trained ranges of the trained range.
SENSOR_MARGIN, SETTING_MARGIN = 2.0, 0.5
CONSTANT_MARGIN = 0.01  # of its value, for a column that never moves and so shows no other scale
RARE = 0.001
NO_WEIGHT = 1e6  # as a setting's scale


def fit_conditions(
    history: TrainingLives, settings: Sequence[Column]
) -> tuple[list[Condition], list[float]]:
    """A manifest's `conditions` and `setting_scales`."""
    count, values = len(settings), history.values.astype(np.float64)
    worded = np.array([bool(column.levels) for column in settings], bool)
    members, telling = find_conditions(history, worded)
    given = values[:, :count]
    scales = np.where(np.ptp(given, axis=0) > 0, given.std(axis=0), np.abs(given[0]))
    # A word that tells no conditions apart, such as the maker, may be one that training never saw.
    free = worded & ~telling
    scales = np.where(free | (scales == 0), NO_WEIGHT, scales)
    members = _nearest(given / scales, members)

    age = history.cycles - history.cycles[history.starts].repeat(history.lengths)
    # Where nothing failed, every row is of a healthy engine.
    early = (age <= HEALTHY_SHARE * (age + history.remaining)) | ~history.failed.any()
    groups, tame = [members == member for member in np.unique(members)], values.copy()
    for rows in groups:
        tame[rows, count:] = _without_wild(values[rows, count:], history.owners[rows])
    tame = _or_zero(tame)
    low, high = np.nanmin(tame, 0), np.nanmax(tame, 0)
    # A column that is constant in one condition may still move by a step, as it does in others.
    least = np.maximum(0.03 * (high - low), 2 * resolutions(tame) * (np.arange(len(low)) >= count))
    least = np.where(high > low, least, np.where(high != 0, CONSTANT_MARGIN * np.abs(high), 1))
    conditions = [_condition(tame, rows, early, scales, least, worded) for rows in groups]
    for condition in conditions:
        for n in np.flatnonzero(free).tolist():
            condition.low[n], condition.high[n] = UNKNOWN_LEVEL, len(settings[n].levels)
    return conditions, scales.tolist()


def _nearest(places: Doubles, members: Ints) -> Ints:
    """The service takes the nearest centre, so that is the condition whose range must hold."""
    centres = [places[members == member].mean(axis=0) for member in range(members.max() + 1)]
    distances = [np.square(places - centre).sum(axis=1) for centre in centres]
    return np.asarray(np.argmin(distances, axis=0))


def _without_wild(sensors: Doubles, owners: Ints) -> Doubles:
    """A logger's rare glitch must not widen what counts as plausible.

    A counter or a bearing may jump as far before a failure, but it does not come back.
    """
    low, high = np.nanquantile(_or_zero(sensors), [RARE, 1 - RARE], axis=0)
    tame = sensors.copy()
    for column, least, most in zip(tame.T, low, high, strict=True):
        margin = WILD * (most - least)
        far = (column < least - margin) | (column > most + margin)
        if margin > 0 and far.any():
            ordinary = np.flatnonzero((column >= least) & (column <= most))
            last_ordinary = np.full(owners[-1] + 1, -1)
            np.maximum.at(last_ordinary, owners[ordinary], ordinary)
            came_back = far & (np.arange(len(column)) < last_ordinary[owners])
            column[np.isin(column, column[came_back])] = np.nan
    return tame


def _or_zero(values: Doubles) -> Doubles:
    return np.where(np.isnan(values).all(axis=0), 0, values)


def _condition(
    fleet: Doubles, rows: Flags, early: Flags, scales: Doubles, least: Doubles, worded: Flags
) -> Condition:
    count = len(scales)
    # A sensor that never reports in this condition takes the fleet's mean.
    values = np.where(np.isnan(fleet[rows]).all(axis=0), np.nanmean(fleet, axis=0), fleet[rows])
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    ranges = np.repeat([SETTING_MARGIN, SENSOR_MARGIN], [count, len(low) - count]) * (high - low)
    margin = np.maximum(ranges, least)

    centre = values[:, :count].mean(axis=0)
    # Settings that barely move within the condition are set points, and explain nothing.
    moving = (values[:, :count].std(axis=0) > 0.2 * scales) & ~worded
    design = np.column_stack([np.ones(len(values)), ((values[:, :count] - centre) / scales)])
    design[:, 1:] *= moving
    fitted, spread = [], []
    for sensor, floor in zip(values[:, count:].T, margin[count:] / 1000, strict=True):
        known = np.isfinite(sensor)
        known = known & early[rows] if (known & early[rows]).sum() > count + 2 else known
        ridge = 1e-3 * known.sum() * np.diag([0.0] + [1] * count)
        normal = design[known].T @ design[known] + ridge
        fitted.append(np.linalg.solve(normal, design[known].T @ sensor[known]))
        drift = sensor - design @ fitted[-1]
        spread.append(max(drift[known].std(), np.nanstd(drift) / 20, floor))
    healthy, *slopes = np.transpose(fitted)
    # A word is only ever typical as a whole one.
    centre[worded] = np.quantile(values[:, :count][:, worded], 0.5, axis=0, method="lower")
    return Condition(
        share=round(rows.mean(), 4),
        centre=_tidy(centre),
        low=_tidy(low - margin),
        high=_tidy(high + margin),
        healthy=_tidy(healthy),
        spread=_tidy(np.array(spread)),
        slopes=[*map(_tidy, slopes / scales[:, None])] if moving.any() else None,
    )


def _tidy(values: Doubles) -> list[float]:
    """Nine digits hold any float32."""
    return [float(f"{value:.9g}") for value in values]
