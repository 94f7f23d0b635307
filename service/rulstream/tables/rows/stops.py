"""An export has no rows for stops, and a service would count those steps as run.

Its cycles tell how many steps the machine stood, so each gets a sample of a standstill.
"""

from dataclasses import replace

import numpy as np

from rulstream.errors import InvalidInput
from rulstream.lives.steps import StepRules
from rulstream.tables.grouping import by_time
from rulstream.tables.layout.proposal import AGES
from rulstream.tables.rows.records import Records

SPARE_STOPS, STOPS_PER_ROW = 100_000, 10


def with_exported_stops(records: Records, rules: StepRules) -> Records:
    """The stops come last, each as a copy of the row that follows it."""
    if AGES not in records.extra or not rules.timing.running:
        return records
    order, steps = by_time(records.lives(), records.times), rules.numbers(records.times)
    run = np.diff(records.extra[AGES][order])
    in_one_life = (np.diff(records.lives()[order]) == 0) & (run > 0)
    stood = np.where(in_one_life, np.diff(steps[order]) - run, 0).clip(min=0).astype(np.int64)
    if not (count := int(stood.sum())):
        return records
    if count > (most := SPARE_STOPS + STOPS_PER_ROW * len(records)):
        raise InvalidInput(
            f"by its cycles and times, the machines stood still for {count:,} steps, over the "
            f"limit of {most:,}. Send the original samples."
        )
    following = order[1:].repeat(stood)
    back = stood.cumsum().repeat(stood) - np.arange(count)
    times = records.times[following] - back * rules.timing.step_seconds
    # A change of the clocks can push a time just over its step's edge.
    times += (steps[following] - back - rules.numbers(times)) * rules.timing.step_seconds / 2

    both = records.take(np.append(np.arange(len(records)), following))
    both.times[len(records) :], both.values[len(records) :] = times, rules.standstill()
    notice = f"The cycles tell of {count:,} steps of standstill, which each get a sample."
    return replace(both, notices=[*records.notices, notice])
