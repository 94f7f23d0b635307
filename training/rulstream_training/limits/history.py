"""What a site's history says of its limits: which lives crossed one, and how they got there."""

from collections.abc import Sequence

import numpy as np

from rulstream.arrays import Doubles, Flags, Floats, Ints
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.model.limit import Limit, Site, distinct
from rulstream.model.limit_forecast import Loads
from rulstream.tables.lives import Lives
from rulstream.tables.parsing.table import quote
from rulstream_training.data.packed_lives import PackedLives

IN_A_ROW = 3  # readings past a limit, after which a life has failed
PARTS = 12  # of a life, whose medians give its course
FEWEST_READINGS = 3


def resolved(limits: Sequence[Limit], lives: Lives) -> list[Limit]:
    """The limits under their columns' own names. Refuses one that can't be meant."""
    found = []
    for given in limits:
        try:
            column = lives.find(given.sensor)
        except InvalidInput as error:
            raise InvalidInput(f"the limit {given}: {error}") from error
        limit = given.model_copy(update={"sensor": lives.columns[column]})
        if limit.sensor in lives.levels:
            raise InvalidInput(f"the limit {given}: column {quote(limit.sensor)} holds words")
        values = lives.values[:, column]
        values = values[~np.isnan(values)]
        if len(values) and (share := np.mean(limit.distances(values) < 0)) > 0.5:
            raise InvalidInput(
                f"the limit {given}: {share:.0%} of the history is already past it, with a "
                f"typical value of {np.median(values):.4g}. A limit says when the sensor is "
                "too high (>) or too low (<): check that, and the unit"
            )
        found.append(limit)
    return distinct(found)


def first_stay_past(past: Flags, to_the_end: bool = True) -> int:
    """The first of three readings in a row past a limit, or of fewer that end the life; or -1."""
    padded = np.append(past, [to_the_end] * (IN_A_ROW - 1))
    stays = padded[:-2] & padded[1:-1] & padded[2:]
    return int(stays.argmax()) if stays.any() else -1


def crossing_rows(
    limits: Sequence[Limit], columns: Sequence[str], values: Floats, lengths: Ints
) -> Ints:
    """For each life, the row of `values` from which it stays past a limit, or -1."""
    distances = [limit.distances(values[:, columns.index(limit.sensor)]) for limit in limits]
    rows, ends = [], lengths.cumsum()
    for start, end in zip(ends - lengths, ends, strict=True):
        crossings = [_crossing(one[start:end]) for one in distances]
        rows.append(min((start + one for one in crossings if one >= 0), default=-1))
    return np.array(rows, np.int64)


def _crossing(distances: Doubles) -> int:
    known = np.flatnonzero(~np.isnan(distances))
    first = first_stay_past(distances[known] < 0)
    return int(known[first]) if first >= 0 else -1


def adapted(manifest: Manifest, history: PackedLives) -> list[Limit]:
    """The manifest's limits, each with what `history` shows of the way to it."""
    limits, loads = [], Loads(manifest).at(history.values)
    for limit, load in zip(manifest.limits, loads, strict=True):
        distances = limit.distances(history.values[:, manifest.column_names.index(limit.sensor)])
        outlines = []
        for start, length in zip(history.starts, history.lengths, strict=True):
            crossing = _crossing(distances[start : start + length])
            rows = np.arange(start, start + (crossing + 1 if crossing >= 0 else length))
            unloaded = np.maximum(distances[rows], 0) + load[rows]
            known = np.isfinite(unloaded)
            if known.sum() >= FEWEST_READINGS:
                outlines.append(
                    outline(history.cycles[rows][known], unloaded[known], crossing >= 0)
                )
        limits.append(limit.model_copy(update={"site": site_of(np.array(outlines))}))
    return limits


def outline(cycles: Ints, distances: Doubles, crossed: bool) -> list[float]:
    """One life, of at least three readings, in the numbers that `site_of` takes."""
    parts = min(PARTS, len(cycles))
    size = len(cycles) // parts
    rows = np.linspace(0, len(cycles) - size, parts).astype(np.int64)[:, None] + np.arange(size)
    levels, times = np.sort(distances[rows])[:, size // 2], cycles[rows[:, size // 2]]
    bends = np.sort(np.abs(np.diff(distances, 2)))
    noise = bends[: len(bends) - len(bends) // 20].mean()  # without the stray readings
    swing = (levels - np.minimum.accumulate(levels)).max()
    pace = (levels[0] - levels[-1]) / max(times[-1] - times[0], 1)
    length = cycles[-1] - cycles[0] + 1
    half_way, near_end = np.interp(cycles[0] + length * np.array([1 / 2, 5 / 6]), times, levels)
    return [length, levels[0], noise, swing, pace, crossed, half_way, near_end]


def site_of(outlines: Doubles) -> Site | None:
    if not len(outlines):
        return None
    length, opening, noise, swing, pace = np.median(outlines[:, :5], axis=0)
    crossed = outlines[outlines[:, 5] > 0]
    age, half_way, near_end = np.median(crossed[:, [0, 6, 7]], 0) if len(crossed) else (0, 0, 0)
    return Site(
        lives=len(outlines),
        length=length,
        opening=opening,
        noise=noise,
        swing=swing,
        pace=pace,
        fastest=np.sort(outlines[:, 4])[-1 - len(outlines) // 12],
        crossings=len(crossed),
        crossing_age=age,
        crossing_spread=np.log(crossed[:, 0]).std() if len(crossed) else 0,
        half_way=half_way,
        near_end=near_end,
    )
