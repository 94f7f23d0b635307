import numpy as np
import pytest

from rulstream.model.outputs import EVIDENCE
from rulstream_training.evaluation import metrics
from rulstream_training.evaluation.labelled import Labelled


def outputs_of(ruls, margin=5):
    return (np.array(ruls)[:, None] + [0, -margin, margin]).clip(0, 130).astype(np.float32)


def test_accuracy_worked_by_hand():
    found = metrics.accuracy(outputs_of([30, 37, 128]), np.array([20.0, 50, 200]), 130, 125)
    assert found.rmse == pytest.approx(((100 + 169 + 0) / 3) ** 0.5)
    assert found.rmse_unclipped == pytest.approx(((100 + 169 + 72**2) / 3) ** 0.5)
    assert found.mae == pytest.approx(23 / 3)
    assert found.nasa_score == pytest.approx(2 * (np.e - 1))  # 10 late costs what 13 early does
    assert (found.coverage, found.width) == pytest.approx((1 / 3, 9))
    assert (found.coverage_below_cap, found.width_below_cap) == (0, 10)


def test_only_a_turbofan_is_clipped_as_the_literature_clips_it(manifest):
    assert metrics.default_clip(manifest) == 125
    renamed = manifest.model_copy(deep=True)
    renamed.sensors[0].name = "bearing temperature"
    slower = manifest.model_copy(deep=True)
    for condition in slower.conditions:
        condition.healthy = [value / 10 for value in condition.healthy]
    assert metrics.default_clip(renamed) == metrics.default_clip(slower) == manifest.cap == 130


def test_timeliness_worked_by_hand(manifest):
    lives = Labelled.ending_with(np.arange(1, 101), np.zeros((100, 1)), np.array([100]))
    outputs = outputs_of(lives.remaining + 20 * (lives.remaining > 40))
    assert metrics.prognostic_horizons(lives, outputs, 125).tolist() == [40]
    hits = [metrics.alpha_lambda(lives, outputs, 125, share).tolist() for share in (0.5, 0.75)]
    assert hits == [[False], [True]]
    whole = np.zeros((100, manifest.output_size), np.float32)
    whole[:, :3], whole[:, manifest.quantiles.stop + EVIDENCE] = outputs, outputs[:, 1]
    leads = metrics.lead_times(lives, whole, manifest)  # lower reaches 50, then 20
    assert (leads["warning"].tolist(), leads["critical"].tolist()) == ([40], [25])
