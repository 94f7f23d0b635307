"""One small dated fleet, and ways to compare what the reader makes of its other forms."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from rulstream.tables.hints import Hints
from rulstream.tables.intake import read_readings
from rulstream.tables.lives import read_lives
from rulstream.tables.questions import Question
from tests.pumps import HEALTHY, days_left, pump_rows, save

SENSORS = list(HEALTHY)
START = datetime(2025, 1, 9)
ROWS = [row | {"pump": f"P-{row['pump'][1:]}"} for row in pump_rows(4, length=30)]
LEFT = days_left(ROWS).tolist()
VALUES = np.array([[row[name] for name in SENSORS] for row in ROWS], np.float32)
CYCLES = [row["day"] for row in ROWS]


def dated(write=lambda moment: f"{moment:%Y-%m-%d}", name="date", step=timedelta(1), start=START):
    """The fleet with a date in place of its day. `write` may give several columns, as a dict."""
    rows = []
    for row in ROWS:
        cells = write(start + (row["day"] - 1) * step)
        clock = cells if isinstance(cells, dict) else {name: cells}
        rows.append({"pump": row["pump"], **clock, **{one: row[one] for one in SENSORS}})
    return rows


def trained_on(tmp_path, *tables, **hints):
    files = [save(tmp_path / f"{n}.csv", rows) for n, rows in enumerate(tables)]
    return read_lives(files, Hints.of(**hints))


def scored(tmp_path, manifest, *tables, **hints):
    files = [save(tmp_path / f"{n}.csv", rows) for n, rows in enumerate(tables)]
    return read_readings(files, manifest, Hints.of(**hints)).accepted(manifest)


def assert_whole(lives):
    assert sorted(lives.columns) == sorted(SENSORS)
    assert lives.cycles.tolist() == CYCLES and len(lives.lengths) == 4
    np.testing.assert_equal(lives.values[:, [lives.find(name) for name in SENSORS]], VALUES)


def assert_readings_whole(found):
    assert not found.bad and found.readings.cycles.tolist() == CYCLES
    np.testing.assert_equal(found.readings.values, VALUES)


def answered(read):
    """The options of the first answer to the question that `read` asks."""
    with pytest.raises(Question) as asked:
        read()
    options = {}
    for name, value in re.findall(r"--([\w-]+) '([^']*)'", asked.value.answers[0]):
        options.setdefault(name.replace("-", "_"), []).append(value)
    return {name: one if len(one) > 1 else one[0] for name, one in options.items()}


def said(result):
    return "\n".join(result.notices)
