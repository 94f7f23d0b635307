"""Keeps a table of dates, whose cycles count from its own first row, off another period's life."""

import asyncio

import numpy as np

from rulstream.fleet.fleet import Fleet
from rulstream.readings import Readings
from rulstream.tables.periods import same_period

ENGINES_AT_ONCE = 32


async def of_another_period(fleet: Fleet, readings: Readings) -> list[int]:
    """The places of all the readings of each engine whose stored life they don't fit."""
    engine_ids, rows, lengths = readings.by_engine(np.arange(len(readings)))
    own_rows = np.split(rows, lengths.cumsum()[:-1])
    settings, step = len(fleet.model.manifest.settings), ENGINES_AT_ONCE
    misfits: list[int] = []
    for first in range(0, len(engine_ids), step):
        engines = await fleet.lives(engine_ids[first : first + step])
        for lives, own in zip(engines, own_rows[first : first + step], strict=True):
            if not lives:
                continue
            stored = lives[-1].rows
            sent = readings.cycles[own], readings.values[own, settings:]
            if not same_period(stored.cycles, stored.values[:, settings:], *sent):
                misfits += own.tolist()
        await asyncio.sleep(0)
    return misfits
