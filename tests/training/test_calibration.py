import numpy as np
import pytest
from scipy.special import ndtri

from rulstream.model.coverage import covered
from rulstream_training.calibration import LEVELS, HeldOut, calibrate

CAP, READINGS = 100, 40


def held_out(median, deviation, truth):
    """Forecasts that claim this deviation. All is in caps."""
    forecasts = np.column_stack([median.clip(max=1), median[:, None] + deviation * ndtri(LEVELS)])
    engines, zeros = np.arange(len(median)) // READINGS, np.zeros(len(median), int)
    return HeldOut(forecasts, truth.clip(0, 1) * CAP, engines, engines, zeros, zeros > 0)


def off_by(seed, engines, near, far):
    """Forecasts that claim an error of 0.02 caps, where it is `near` or `far` times that."""
    median = np.tile(np.linspace(0.15, 0.7, READINGS), engines)
    errors = np.random.default_rng(seed).normal(0, 0.02, engines).repeat(READINGS)
    return held_out(median, 0.02, median + errors * np.interp(median, [0.25, 0.6], [near, far]))


def inside(held, calibration):
    return covered(held.answers(calibration, CAP), held.truth, CAP)


@pytest.mark.parametrize(("near", "far"), [(1, 1), (2.5, 0.8), (0.7, 3)])
def test_unseen_engines_are_covered_near_failure_and_far_from_it(near, far):
    calibration = calibrate(off_by(0, 600, near, far), CAP)
    held = inside(off_by(1, 3000, near, far), calibration).reshape(-1, READINGS)
    assert [held[:, :20].mean(), held[:, 20:].mean()] == pytest.approx([0.9, 0.9], abs=0.03)


def test_readings_beyond_the_cap_do_not_flatter_the_coverage():
    def mostly_beyond(seed):
        median = np.full(400 * READINGS, 1.2)
        return held_out(median, 0.2, np.random.default_rng(seed).normal(median, 0.2))

    unseen = mostly_beyond(1)
    below = unseen.only(unseen.truth < CAP)
    assert inside(below, calibrate(mostly_beyond(0), CAP)).mean() == pytest.approx(0.9, abs=0.03)


def test_three_failures_are_too_few_to_be_sure_of_the_cap():
    sure = held_out(np.full(READINGS, 1.2), 0.001, np.ones(READINGS))
    rul, lower, upper = sure.answers(calibrate(off_by(0, 3, 1, 1), CAP), CAP)[0, :3]
    assert rul == upper == CAP and lower < 0.8 * CAP
