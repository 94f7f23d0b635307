"""Fits a bundle's watch: how the sensors move together, and how far each residual may go."""

from typing import Any, Protocol

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.model.bundle import Manifest
from rulstream.model.normal import VIEWS, Pattern, Watch
from rulstream.model.resolution import resolutions
from rulstream.model.screening import Conditions
from rulstream.model.watch import Watcher
from rulstream.model.watch_rule import READINGS_REMEMBERED

PARTS = 8
RARE = 0.0002  # so many of the readings may be glitches
# A limit is `MARGIN` times the most that training showed, and so many standard deviations more of
# the parts' means and of their extremes. So it is wide where a few parts leave open what is usual.
MARGIN, MEANS_APART, EXTREMES_APART = 1.15, 8.0, 3.0
MOST_ADDED = 6.0  # spreads
CONSTANT = 0.001  # of its value: how far a sensor that never moved may move
RIDGE = 0.001
MOST_VALUES, STRETCH = 3_000_000, 200
UNLIMITED = 1e12
MEMORY_SHARE = 0.08  # of the cap
LONG_MEMORY = 200  # readings, where nothing wears
LONGEST_STILL = 50  # a sensor that stood still for more readings in training never counts as frozen


class Lives(Protocol):
    @property
    def cycles(self) -> Ints: ...
    @property
    def values(self) -> Floats: ...
    @property
    def lengths(self) -> Ints: ...


def fit_watch(manifest: Manifest, lives: Lives, steps: Doubles | None = None) -> Watch:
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

    follows = np.diff(owners) == 0
    usual_gap = float(np.quantile(np.diff(cycles)[follows], 0.9)) if follows.any() else 1.0
    flicker = 2.5 * recorded
    watch = blind_watch(manifest).model_copy(
        update={
            "memory": max(2 * usual_gap, MEMORY_SHARE * manifest.cap)
            if manifest.has_wear_model
            else LONG_MEMORY * usual_gap,
            "usual_gap": usual_gap,
            "flicker": flicker.tolist(),
        }
    )
    parts = _parts(owners)
    moments = [
        [_moments(drift[(parts == part) & (nearest == n)]) for n in range(len(spreads))]
        for part in range(parts.max() + 1)
    ]
    whole = np.sum(moments, axis=0)
    extremes, means = [], []
    for part, own in enumerate(moments):
        watch.patterns = _patterns(whole - own if len(moments) > 1 else whole, spreads, least)
        rows = np.isin(owners, owners[parts == part])
        views = _views(manifest, watch, cycles[rows], values[rows], owners[rows])
        views = views[parts[rows] == part]
        means.append(views.mean(axis=0, dtype=np.float64))
        extremes.append(_extremes(views))
    unsettled = MEANS_APART * np.std(means, axis=0) + EXTREMES_APART * np.std(extremes, axis=0)
    reach = MARGIN * np.max(extremes, axis=0) + np.minimum(unsettled, MOST_ADDED)
    floors = 1.5 * least.max(axis=0)
    watch.below, watch.above = _tidy(np.maximum(reach, floors))
    watch.patterns = _patterns(whole, spreads, least)
    longest = _longest_still(sensors, follows, flicker)
    frozen_after = np.where(longest > LONGEST_STILL, UNLIMITED, (1.5 * longest + 2) * usual_gap)
    watch.frozen_after, watch.repeats = frozen_after.tolist(), _repeats(sensors, owners)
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


def _sample(lives: Lives) -> tuple[Ints, Floats, Ints]:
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
    lengths = np.bincount(owners)
    if len(lengths) >= PARTS // 2:
        return owners % PARTS
    return np.unique(np.arange(len(owners)) * PARTS // len(owners), return_inverse=True)[1]


def _moments(drift: Doubles) -> Doubles:
    """[3, sensors, sensors]: for each pair, the rows that have both, their sums and products."""
    present, seen = np.isfinite(drift).astype(np.float64), np.nan_to_num(drift)
    return np.array([present.T @ present, seen.T @ present, seen.T @ seen])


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
    """For each sensor, the most readings in a row that changed by no more than its flicker."""
    moved = ~((np.abs(np.diff(sensors, axis=0)) <= flicker) & follows[:, None])
    return np.array([np.diff(np.flatnonzero(np.r_[1, one, 1])).max() - 1.0 for one in moved.T])


def _repeats(sensors: Floats, owners: Ints) -> bool:
    bits = np.ascontiguousarray(sensors).view(f"V{sensors.shape[1] * 4}")[:, 0]
    codes = np.unique(bits, return_inverse=True)[1]
    repeated = np.zeros(len(codes), bool)
    for back in range(1, READINGS_REMEMBERED + 1):
        repeated[back:] |= (codes[back:] == codes[:-back]) & (owners[back:] == owners[:-back])
    return bool(repeated[np.isfinite(sensors).any(axis=1)].sum() > RARE * len(codes))


def _tidy(values: Doubles) -> Any:
    """Seven digits, as a float32 has."""
    return np.vectorize(lambda value: float(f"{value:.7g}"))(values).tolist()
