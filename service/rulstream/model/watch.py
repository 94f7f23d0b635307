"""The watch at work: a manifest's numbers, handed to the rule in `watch_rule`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulstream.arrays import Floats, Ints
from rulstream.kernels import lean_kernel, plain
from rulstream.model.bundle import Manifest
from rulstream.model.normal import VIEWS, Watch
from rulstream.model.screening import Conditions
from rulstream.model.watch_rule import READINGS_REMEMBERED, Tables, state_rows, watch_lives
from rulstream.model.watch_rule import Answer as Answer
from rulstream.quality import sentinels

Answers = NDArray[np.int8]


class Watched(NamedTuple):
    outputs: Floats
    """With the watch's findings, and no estimate yet."""
    believed: Floats
    """The readings that the wear model may see, as its graph takes them."""
    lengths: Ints
    """How many of those each life has."""


class Watcher:
    def __init__(self, manifest: Manifest, watch: Watch) -> None:
        conditions = Conditions(manifest.conditions, manifest.setting_scales)
        sensors = len(manifest.sensors)
        rows = state_rows(watch.own_levels)
        self.state_size = rows * sensors + 1 + READINGS_REMEMBERED
        self._output_size = manifest.output_size
        self._range = conditions.low.min(axis=0), conditions.high.max(axis=0)
        self._no_answers = np.zeros((0, sensors), np.int8)
        self._no_views = np.zeros((0, VIEWS * sensors), np.float32)
        below, above = np.ravel(watch.below), np.ravel(watch.above)
        self._tables = Tables(
            np.column_stack([conditions.pull.T, conditions.offset]),
            np.stack([conditions.low, conditions.high], axis=1),
            conditions.centres,
            conditions.slopes,
            np.array(
                [
                    [healthy, one.spread, one.mean]
                    for healthy, one in zip(conditions.healthy, watch.patterns, strict=True)
                ]
            ),
            np.ascontiguousarray(np.linalg.inv([one.covariance for one in watch.patterns]), float),
            np.array([-below, above, -1 / below, 1 / above], np.float32),
            np.array([watch.flicker, watch.frozen_after, *_limited_sides(manifest)], np.float32),
            float(watch.memory),
            float(watch.usual_gap),
            watch.repeats,
            rows,
            manifest.quantiles.stop,
        )

    def advance(
        self,
        cycles: Ints,
        values: Floats,
        lengths: Ints,
        previous: Ints,
        states: Floats,
        answers: Answers | None = None,
        views: Floats | None = None,
    ) -> Watched:
        """Carries `states` on, in place. `views`, [readings, views * sensors], is filled."""
        values = plain(values, np.float32)
        if len(values) != len(cycles) or values.shape[1] != len(self._range[0]):
            raise ValueError("the readings don't have this model's columns")
        outputs = np.zeros((len(cycles), self._output_size), np.float32)
        believed = np.empty((len(cycles), 2 + values.shape[1]), np.float32)
        used = np.zeros(len(lengths), np.int64)
        if _any_outside(values, *self._range):
            values = np.where(sentinels(values, *self._range), np.float32(np.nan), values)
        count = watch_lives(
            self._tables,
            plain(cycles, np.int64),
            values,
            lengths,
            plain(previous, np.int64),
            states,
            self._no_answers if answers is None else plain(answers, np.int8),
            self._no_views if views is None else views,
            outputs,
            believed,
            used,
        )
        return Watched(outputs, believed[:count], used)


def _limited_sides(manifest: Manifest) -> Floats:
    """[below or above, sensor]: 1 where an engineer's limit lies on that side."""
    sides = np.zeros((2, len(manifest.sensors)), np.float32)
    names = [column.name for column in manifest.sensors]
    for limit in manifest.limits:
        if limit.sensor in names:
            sides[int(limit.direction > 0), names.index(limit.sensor)] = 1
    return sides


@lean_kernel
def _any_outside(values: Floats, low: Floats, high: Floats) -> bool:
    outside = False
    for reading in values:
        for n in range(len(low)):
            outside |= (reading[n] < low[n]) | (reading[n] > high[n])
    return outside
