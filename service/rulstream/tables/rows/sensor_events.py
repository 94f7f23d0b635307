"""What `sensor_fault` and `new_normal` events say of each reading."""

from dataclasses import replace

import numpy as np

from rulstream.lives.events import answers_for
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
