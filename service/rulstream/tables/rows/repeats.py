"""Rows that give the same cycle of the same life twice, and why they do."""

from dataclasses import replace

import numpy as np

from rulstream.arrays import Flags, Floats, Ints
from rulstream.tables.rows.records import Records


def disagree(first: Floats, second: Floats) -> Flags:
    """For each pair of rows, whether a column has a value in both, and not the same one."""
    return np.asarray(((first < second) | (first > second)).any(axis=1))


def completed(records: Records) -> Records:
    """Rows of one cycle that don't disagree, as with one tag in each, get each other's values."""
    order, opens = _by_cycle(records, np.flatnonzero(records.sound))
    if opens.all():
        return records
    starts, cycle = np.flatnonzero(opens), opens.cumsum() - 1
    values, outcomes = records.values.copy(), records.outcomes.copy()
    highest = np.fmax.reduceat(values[order], starts)
    agreed = ~disagree(np.fmin.reduceat(values[order], starts), highest)[cycle]
    values[order[agreed]] = highest[cycle[agreed]]
    outcomes[order[agreed]] = np.maximum.reduceat(outcomes[order], starts)[cycle[agreed]]
    return replace(records, values=values, outcomes=outcomes)


def in_order_once(records: Records) -> Records:
    """By life and cycle, with the first row of each cycle. A later one that differs is bad."""
    order, opens = _by_cycle(records, np.arange(len(records)))
    kept, later = order[opens], order[~opens]
    first = kept[opens.cumsum()[~opens] - 1]
    values = records.values
    same = (values[later] == values[first]) | (np.isnan(values[later]) & np.isnan(values[first]))
    differ = ~same.all(axis=1)
    notice = f"{(~differ).sum():,} repeated rows, or parts of one reading, were read once."
    notices = [] if differ.all() else [notice]
    bad = records.bad_rows(conflicts(records, later[differ], first[differ]))
    return replace(records.take(kept), bad=records.bad + bad, notices=records.notices + notices)


def _by_cycle(records: Records, positions: Ints) -> tuple[Ints, Flags]:
    """These rows by life and cycle, and which of them is the first of its cycle."""
    cycles = (records.lives() << 32 | records.cycles)[positions]
    order = np.argsort(cycles, kind="stable")
    return positions[order], np.diff(cycles[order], prepend=-1) != 0


def conflicts(records: Records, later: Ints, first: Ints) -> dict[int, str]:
    """For each later row, the cause of its having other values than the first."""
    if not len(later):
        return {}
    are_many = 4 * len(later) > len(records)

    def cause(row: int, other: int) -> str:
        if records.times[row] != records.times[other]:
            return (
                f"Its {records.time(other)} is less than a step away: resample the file to one "
                "row a step, or check the column's unit"
            )
        if records.file_numbers[row] != records.file_numbers[other]:
            return "The files disagree: remove one of the rows, or rename the engine in one file"
        if are_many:
            return (
                "Many rows share their time: name the column that tells engines apart with --id, "
                "or a finer clock with --cycle, or sum up each cycle's samples in one row"
            )
        if records.clock.local:
            return "Remove the wrong row, or if the hour repeats at a clock change, give --timezone"
        return "Remove the wrong row, or if the count starts again, number the lives in `life`"

    return {
        row: f"{records.place(other)} has other values for {records.time(row)} of "
        f"{records.engine(row)}. {cause(row, other)}"
        for row, other in zip(later.tolist(), first.tolist(), strict=True)
    }
