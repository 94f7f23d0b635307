"""`predict` gives the service's status and reasons, also where no reading shows the cause."""

import numpy as np
import pandas as pd
import pytest

from rulstream.library.predictions import Predictions
from rulstream.lives.steps import sample_columns
from rulstream.model.runtime import Model
from rulstream.tables.hints import Hints
from tests.fleet.fleets import (
    DAY,
    FIRST_DAY,
    TIMING,
    bundle_with,
    counted,
    near,
    sampled,
    samples_of,
)
from tests.lives import estimate, life

pytestmark = pytest.mark.anyio


async def agreed(fleet, folder, *engines, **options):
    """Each engine's prediction, once the service and `predict` are found to give the same."""
    served, frames, manifest = [], [], fleet.model.manifest
    for readings in engines:
        outcome = await fleet.ingest(readings)
        assert not outcome.rejected
        served += outcome.predictions.values()
        frame = pd.DataFrame(readings.values, columns=sample_columns(manifest))
        frame.insert(0, "time", pd.to_datetime(readings.times, unit="s", utc=True))
        if not manifest.timing:
            frame.insert(0, "cycle", readings.cycles)
        frames.append(frame.assign(engine_id=readings.engine_ids))
    pd.concat(frames).to_csv(folder / "now.csv", index=False)
    found = Predictions(fleet.model, [folder / "now.csv"], Hints.of(**options))
    assert not found.bad_rows
    for row, one in zip(found.table(False).to_pylist(), served, strict=True):
        reasons = "; ".join(reason["text"] for reason in one["reasons"])
        assert (row["cycle"], row["status"]) == (one["cycle"], one["status"])
        assert (row["reasons"], estimate(row)) == (reasons, near(estimate(one)))
        assert all(text in "".join(found.warnings()) for text in one["warnings"])
    return served


async def test_open_steps_that_are_thin_or_far_ahead(timed, manifest, tmp_path):
    times, values = (part[:41] for part in samples_of(manifest, 1, 250))
    jumped, ahead = values.copy(), times.copy()
    jumped[40, 6] += 300
    ahead[40] += 365 * DAY
    followed = np.append(ahead[:40], times[36:41] + 365 * DAY)
    served = await agreed(
        timed,
        tmp_path,
        sampled("a", times, values),
        sampled("b", times, jumped),
        sampled("c", ahead, values),
        sampled("d", followed, np.concatenate([values[:40], values[36:]])),
        strays="keep",
    )
    assert [one["status"] for one in served[:3]] == ["healthy", "unknown", "unknown"]
    assert "has jumped" in served[1]["reasons"][-1]["text"]
    assert "far ahead" in served[2]["reasons"][-1]["text"]
    assert served[3]["readings"] == 11


async def test_counters_that_fall_back_by_date_or_leap_ahead(fleet, manifest, tmp_path):
    old, new = life(manifest, 1, 250)[:60], life(manifest, 2, 250)
    days, first = FIRST_DAY + DAY * np.arange(62), range(1, 61)
    served = await agreed(
        fleet,
        tmp_path,
        counted("a", [*first, 45, 46], [*old, *new[44:46]], days),
        counted("b", [*first, 2, 3], [*old, *new[1:3]], days),
        counted("c", [*range(1, 30), 600], new[:30], days[:30]),
        counted("d", range(1, 31), new[:30], days[:30]),
        strays="keep",
    )
    assert [one["status"] for one in served] == ["unknown", "healthy", "unknown", "healthy"]
    assert "no overhaul was reported" in served[0]["reasons"][-1]["text"]


async def test_a_stop_with_a_sensor_above_all_training_is_not_believed(replicas_of, tmp_path):
    timing = TIMING | {"witnesses": [{"column": f"sensor_{n}", "low": 100} for n in (2, 3, 4)]}
    model = Model.load(bundle_with(tmp_path / "bundle", timing=timing))
    (fleet, _), (times, values) = await replicas_of(model), samples_of(model.manifest, 1, 250)
    engines = []
    for stopped in (slice(40, 52), slice(40, 52, 4)):  # whole days, and one sample of each
        for level in (0, 3000):
            own = values[:53].copy()
            own[stopped], own[stopped, 6] = 0, level
            engines.append(sampled(f"e{len(engines)}", times[:53], own))
    served = await agreed(fleet, tmp_path, *engines)
    assert [one["status"] for one in served] == ["healthy", "abnormal"] * 2
