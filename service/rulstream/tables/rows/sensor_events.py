"""What `sensor_fault` and `new_normal` events say of each reading."""

from dataclasses import replace

import numpy as np

from rulstream.lives.events import answers_for, in_force
from rulstream.tables.grouping import by_time
from rulstream.tables.rows.records import Records


def with_answers(records: Records) -> Records:
    """Each row must be one reading. The events' `time` is on the rows' own clock."""
    if not records.events or not len(records):
        return records
    answers, lives = np.zeros(records.values.shape, np.int8), records.lives()
    order = by_time(lives, records.times)
    for rows in np.split(order, np.flatnonzero(np.diff(lives[order])) + 1):
        events = records.events.get(records.engines[rows[0]], [])
        life, cycles, times = (
            records.life_numbers[rows[0]],
            records.cycles[rows],
            records.times[rows],
        )
        found = answers_for(records.inputs, events, life, cycles, times) if events else None
        answers[rows] = 0 if found is None else found
    return replace(records, answers=answers)


def from_first_rows(records: Records) -> Records:
    """For rows that lack an engine's earlier lives: of those, only the lasting faults are kept."""
    events = {}
    for engine, own in records.events.items():
        if len(rows := np.flatnonzero(records.engines == engine)):
            life = int(records.life_numbers[rows].min())
            start = float(records.times[rows][records.life_numbers[rows] == life].min())
            earlier = [one for one in own if one.life and one.life < life]
            events[engine] = [replace(one, time=start) for one in in_force(earlier, life, 0, start)]
            events[engine] += [one for one in own if not (one.life and one.life < life)]
    return replace(records, events=events)
