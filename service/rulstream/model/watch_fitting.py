"""Fits a bundle's watch: how the sensors move together, and how far each residual may go."""

from typing import Any, Protocol

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.model.normal import VIEWS, Pattern, Watch
from rulstream.model.resolution import resolutions
from rulstream.model.screening import Conditions
from rulstream.model.watch import Watcher
from rulstream.model.watch_rule import (
    FAST,
    FAST_WEIGHT,
    LEARNING_READINGS,
    OTHERS,
    READINGS_REMEMBERED,
    SLOW_WEIGHT,
)

PARTS, FEWEST_LIVES = 8, 4
OWN_LEVELS_GAIN = 0.8  # own levels are learned if they cut the residuals to this share
RARE = 0.0002  # so many of the readings may be glitches
# A limit is `MARGIN` times the most that training showed, and so many standard deviations more of
# the parts' means and of their extremes. So it is wide where a few parts leave open what is usual.
MARGIN, MEANS_APART, EXTREMES_APART = 1.15, 8.0, 3.0
DEVIATIONS = 4.5  # of plain noise
MOST_ADDED = 6.0  # spreads
CONSTANT = 0.001  # of its value: how far a sensor that never moved may move
RIDGE = 0.001
LEAST_STEPS, FLICKER_STEPS = 1.5, 2.5  # of a sensor's last digit
FAULTY_SHARE = 0.03  # so much of a history may itself be frozen
MOST_VALUES, STRETCH = 3_000_000, 200
UNLIMITED = 1e12
MEMORY_SHARE = 0.08  # of the cap
LONG_MEMORY = 200  # readings, where nothing wears
LONGEST_STILL = 50  # a sensor that stood still for more readings in training never counts as frozen


class NormalLives(Protocol):
    @property
    def cycles(self) -> Ints: ...
    @property
    def values(self) -> Floats: ...
    @property
    def lengths(self) -> Ints: ...


def fit_watch(manifest: Manifest, lives: NormalLives, steps: Doubles | None = None) -> Watch:
    """`lives` lie end to end, and are all normal: sound, or wearing in the usual ways.

    `steps` are the least changes that mean anything, if they are not those that the values show.
    """
    cycles, values, owners = _sample(lives)
    conditions = Conditions(manifest.conditions, manifest.setting_scales)
    count = conditions.setting_count
    values = np.where(conditions.usable(values), values, np.float32(np.nan))
    nearest, sensors = conditions.nearest(values), values[:, count:]
    drift = (sensors - conditions.healthy_at(values)[0]).astype(np.float64)
    recorded = resolutions(sensors)
    spreads, least = _spreads(conditions, drift, nearest, recorded if steps is None else steps)
    drift /= spreads[nearest]

    watch = _with_habits(blind_watch(manifest), cycles, sensors, owners, recorded)
    if manifest.has_wear_model:
        watch.memory = max(2 * watch.usual_gap, MEMORY_SHARE * manifest.cap)

    parts = _parts(owners)
    moments = _moments(drift, parts, nearest, len(spreads))
    if owners[-1] >= FEWEST_LIVES - 1:
        moves = _moments(_moves(drift, owners), parts, nearest, len(spreads))
        moves[:, :, 1] = 0  # so they are taken about the life's own level, and not their mean
        own_size, size = (_residual_size(one.sum(0), spreads, least) for one in (moves, moments))
        if own_size < OWN_LEVELS_GAIN * size:
            watch.own_levels, moments = True, moves

    # Each part is watched, with no limits yet, by the patterns of the other parts.
    whole, extremes, means, changes = moments.sum(axis=0), [], [], []
    for part, own in enumerate(moments):
        watch.patterns = _patterns(whole - own if len(moments) > 1 else whole, spreads, least)
        rows = np.isin(owners, owners[parts == part])
        views = _views(manifest, watch, cycles[rows], values[rows], owners[rows])
        views = views[parts[rows] == part]
        means.append(views.mean(axis=0, dtype=np.float64))
        extremes.append(_extremes(views))
        changes.append(np.abs(np.diff(views[:, :FAST], axis=0)).sum(axis=0, dtype=np.float64))
    unsettled = MEANS_APART * np.std(means, axis=0) + EXTREMES_APART * np.std(extremes, axis=0)
    reach = MARGIN * np.max(extremes, axis=0) + np.minimum(unsettled, MOST_ADDED)
    least_reach = _reach_of_noise(np.sum(changes, axis=0), len(cycles) - len(moments))
    least_reach = np.maximum(least_reach, LEAST_STEPS * least.max(axis=0))
    watch.below, watch.above = _tidy(np.maximum(reach, least_reach))
    watch.patterns = _patterns(whole, spreads, least)
    return watch


def _reach_of_noise(changes: Doubles, count: int) -> Doubles:
    """[view, sensor]: how far plain noise goes, which a short history has had no time to show.

    `changes` are the sums of each residual's `count` changes from one reading to the next.
    """
    count = max(count, 1)
    noise = changes / count * np.sqrt(np.pi) / 2
    # A short history also leaves the noise's size and the mean in doubt.
    noise *= DEVIATIONS * (1 + 1.5 / np.sqrt(count))
    weights = np.array([1, FAST_WEIGHT, SLOW_WEIGHT])[:, None, None]
    averaged = np.vstack(list(noise * np.sqrt(weights / (2 - weights) + 1 / count)))
    return np.vstack([averaged, averaged[FAST + OTHERS]])


def _with_habits(
    watch: Watch, cycles: Ints, sensors: Floats, owners: Ints, steps: Doubles
) -> Watch:
    """How often sound equipment reports, stands still and repeats itself."""
    follows, flicker = np.diff(owners) == 0, FLICKER_STEPS * steps
    if follows.any():
        watch.usual_gap = float(np.quantile(np.diff(cycles)[follows], 0.9))
    watch.memory = LONG_MEMORY * watch.usual_gap
    longest = _longest_still(sensors, follows, flicker)
    frozen_after = (2 * longest + 4) * watch.usual_gap
    watch.frozen_after = np.where(longest > LONGEST_STILL, UNLIMITED, frozen_after).tolist()
    watch.flicker, watch.repeats = flicker.tolist(), _repeats(sensors, owners)
    return watch


def blind_watch(manifest: Manifest) -> Watch:
    """For equipment with no history. It finds nothing abnormal."""
    count = len(manifest.sensors)
    pattern = Pattern.model_construct(
        spread=[UNLIMITED] * count, mean=[0.0] * count, covariance=np.eye(count).tolist()
    )
    return Watch(
        patterns=[pattern] * len(manifest.conditions),
        below=[[UNLIMITED] * count] * VIEWS,
        above=[[UNLIMITED] * count] * VIEWS,
        memory=1,
        usual_gap=1,
        flicker=[0] * count,
        frozen_after=[UNLIMITED] * count,
        repeats=True,
    )


def _sample(lives: NormalLives) -> tuple[Ints, Floats, Ints]:
    """Cycles, values and lives. Of a large history, even stretches with each life's end."""
    owners = np.arange(len(lives.lengths)).repeat(lives.lengths)
    to_end = (lives.lengths.cumsum() - 1)[owners] - np.arange(len(owners))
    rows = to_end // STRETCH % (lives.values.size // MOST_VALUES + 1) == 0
    return lives.cycles[rows], lives.values[rows], owners[rows]


def _spreads(
    conditions: Conditions, drift: Doubles, nearest: Ints, steps: Doubles
) -> tuple[Doubles, Doubles]:
    """[condition, sensor]: the spread, and in that unit the least change that means anything."""
    known = np.ma.masked_invalid(drift)
    deviations = np.array(
        [
            known[nearest == n].std(axis=0).filled(0)
            if (nearest == n).any()
            else np.zeros(drift.shape[1])
            for n in range(len(conditions.centres))
        ]
    )
    constant = np.maximum(CONSTANT * np.abs(conditions.healthy), conditions.spread)
    moves = deviations > 1e-6 * np.abs(conditions.healthy)
    least = np.where(steps > 0, steps, np.where(moves, RIDGE * deviations, constant))
    spreads = np.maximum(deviations, least)
    return spreads, least / spreads


def _parts(owners: Ints) -> Ints:
    """Each row's part: whole lives where there are enough, and else stretches of them."""
    if owners[-1] >= FEWEST_LIVES - 1:
        return owners % PARTS
    return np.unique(np.arange(len(owners)) * PARTS // len(owners), return_inverse=True)[1]


def _moves(drift: Doubles, owners: Ints) -> Doubles:
    """Each sensor's move from its mean over a life's first readings, for the rows after those."""
    moves = []
    for life in np.split(drift, np.flatnonzero(np.diff(owners)) + 1):
        opening = np.isfinite(life).cumsum(axis=0) <= LEARNING_READINGS
        level = np.nansum(life * opening, axis=0) / LEARNING_READINGS
        moves.append(np.where(opening, np.nan, life - level))
    return np.vstack(moves)


def _moments(drift: Doubles, parts: Ints, nearest: Ints, conditions: int) -> Doubles:
    """[part, condition, 3, sensors, sensors]: the count, sum and product of each pair's rows."""
    moments = np.zeros((parts.max() + 1, conditions, 3, drift.shape[1], drift.shape[1]))
    for part, condition in np.ndindex(moments.shape[:2]):
        some = drift[(parts == part) & (nearest == condition)]
        present, seen = np.isfinite(some).astype(np.float64), np.nan_to_num(some)
        moments[part, condition] = present.T @ present, seen.T @ present, seen.T @ seen
    return moments


def _residual_size(moments: Doubles, spreads: Doubles, least: Doubles) -> float:
    """How much of a typical sensor the others leave unexplained."""
    precision = np.linalg.inv([one.covariance for one in _patterns(moments, spreads, least)])
    return float(np.exp(-np.log(precision.diagonal(axis1=1, axis2=2)).mean() / 2))


def _patterns(moments: Doubles, spreads: Doubles, least: Doubles) -> list[Pattern]:
    patterns = []
    for (rows, sums, products), spread, step in zip(moments, spreads, least, strict=True):
        rows = np.maximum(rows, 1)
        means = sums / rows
        covariance = products / rows - means * means.T
        # Pairs that were measured on other rows may contradict each other.
        sizes, axes = np.linalg.eigh(covariance)
        covariance = axes * np.maximum(sizes, 0) @ axes.T
        # Few rows make sensors seem closer than they are.
        covariance += np.diag(RIDGE + step**2 / 12 + 1 / np.diag(rows))
        patterns.append(
            Pattern.model_construct(
                spread=_tidy(spread),
                mean=np.diag(means).round(6).tolist(),
                covariance=covariance.round(6).tolist(),
            )
        )
    return patterns


def _views(manifest: Manifest, watch: Watch, cycles: Ints, values: Floats, owners: Ints) -> Floats:
    watcher, lengths = Watcher(manifest, watch), np.unique(owners, return_counts=True)[1]
    views = np.empty((len(cycles), VIEWS * len(manifest.sensors)), np.float32)
    states = np.zeros((len(lengths), watcher.state_size), np.float32)
    watcher.advance(cycles, values, lengths, 0 * lengths, states, views=views)
    return views.reshape(len(cycles), VIEWS, -1)


def _extremes(views: Floats) -> Doubles:
    """[2, view, sensor]: how far each view goes below and above 0, but for its rarest values."""
    seen = views.reshape(len(views), -1).T.copy()
    rare = int(RARE * len(views))
    seen.partition([rare, len(views) - 1 - rare], axis=1)
    extremes = np.array([-seen[:, rare], seen[:, -1 - rare]], np.float64).clip(min=0)
    return extremes.reshape(2, *views.shape[1:])


def _longest_still(sensors: Floats, follows: Flags, flicker: Doubles) -> Doubles:
    """For each sensor, for how many readings in a row it stands still, but for rare cases."""
    moved = ~((np.abs(np.diff(sensors, axis=0)) <= flicker) & follows[:, None])
    runs = [np.diff(np.flatnonzero(np.r_[1, one, 1])) for one in moved.T]
    return np.array([np.quantile(one.repeat(one) - 1, 1 - FAULTY_SHARE) for one in runs])


def _repeats(sensors: Floats, owners: Ints) -> bool:
    bits = np.ascontiguousarray(sensors).view(f"V{sensors.shape[1] * 4}")[:, 0]
    codes = np.unique(bits, return_inverse=True)[1]
    repeated = np.zeros(len(codes), bool)
    for back in range(1, READINGS_REMEMBERED + 1):
        repeated[back:] |= (codes[back:] == codes[:-back]) & (owners[back:] == owners[:-back])
    return bool(repeated[np.isfinite(sensors).any(axis=1)].sum() > FAULTY_SHARE * len(codes))


def _tidy(values: Doubles) -> Any:
    """Seven digits, as a float32 has."""
    return np.vectorize(lambda value: float(f"{value:.7g}"))(values).tolist()
