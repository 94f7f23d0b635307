import numpy as np
import pytest

from benchmarks.planning import of_file
from rulstream.planning.terms import Terms
from rulstream_training.evaluation.backtest import backtest
from rulstream_training.evaluation.labelled import Labelled
from tests.needs import public_data
from tests.planning.forecasts import outputs_for


def lives_of(*cycles, left=0.0):
    joined, lengths = np.concatenate(cycles), np.array([len(some) for some in cycles])
    return Labelled.ending_with(joined, np.zeros((len(joined), 1), np.float32), lengths, left)


def run(manifest, lives, error=0, **terms):
    outputs = outputs_for(manifest, lives.remaining + error, 0.01)
    return backtest(manifest, lives, outputs, Terms.of(manifest.cap, **terms))


LIVES = lives_of(np.arange(1, 101), np.arange(1, 146), np.arange(40, 202))


@pytest.mark.parametrize("terms", [{}, {"review_every": 7, "lead": 12}, {"review_every": 1}])
def test_a_model_that_knows_the_truth_has_perfect_foresight(manifest, terms):
    found = run(manifest, LIVES, **terms)
    assert found.plan == found.foresight and found.plan.failures == 0


def test_the_figures_are_those_worked_by_hand(manifest):
    found = run(manifest, LIVES, error=3)  # it pulls at 100, 140 and 200, and the first fails
    assert (found.plan.failures, found.plan.cost_per_cycle) == (1, 12 / 440)
    assert found.plan.life_thrown_away == pytest.approx(6 / 446)
    assert (found.age, found.fixed_age.cost_per_cycle) == (90, 3 / 270)
    assert found.foresight.cost_per_cycle == 3 / 430
    assert found.table()[1][1] == ["the plan", "1", "1.3%", f"{12 / 440 / (3 / 430) - 1:.1%}"]


def test_through_an_outage_the_last_plan_stands(manifest):
    found = run(manifest, lives_of(np.r_[1:61, 95]))
    assert found.plan == found.foresight


def test_only_lives_that_failed_count(manifest):
    assert (
        run(manifest, lives_of(np.arange(1, 99), np.arange(1, 80), left=np.array([0, 5]))).lives
        == 1
    )
    assert run(manifest, lives_of(np.arange(1, 99), left=5.0)) is None


def test_on_an_unseen_fleet_the_plan_is_far_cheaper_than_a_fixed_age(model):
    found = of_file(model, public_data("phm08/train.csv.gz"))
    assert found.above_foresight(found.fixed_age) == pytest.approx(0.642, abs=0.001)
    assert found.plan.failures == 0 and found.above_foresight(found.plan) < 0.03
