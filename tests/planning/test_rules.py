import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from rulstream.errors import InvalidInput
from rulstream.planning.costs import best_fixed_age, visit_costs
from rulstream.planning.schedule import schedule
from rulstream.planning.terms import Terms
from tests.planning.forecasts import outputs_for


def due(manifest, medians, spreads=2.0, slots=None, **terms):
    """`due_in` by each engine's place in `medians`."""
    outputs, terms = outputs_for(manifest, medians, spreads), Terms.of(manifest.cap, **terms)
    found = schedule(manifest, outputs, terms, slots)
    return dict(zip(found.engines.tolist(), terms.reviews[found.booked].tolist(), strict=True))


def test_a_sure_engine_is_pulled_at_the_last_review_before_it_fails(manifest):
    assert due(manifest, [0, 10, 11, 20, 21, 57], 0.01) == {0: 0, 1: 0, 2: 10, 3: 10, 4: 20, 5: 50}
    assert due(manifest, [5, 22, 23, 57], 0.01, review_every=7, lead=15) == {
        0: 0,
        1: 0,
        2: 7,
        3: 35,
    }


def test_doubt_a_dearer_failure_and_a_longer_lead_each_bring_visits_forward(manifest):
    medians = np.arange(20, 90)

    def cycles(spreads=6.0, **terms):
        return np.array([n for _, n in sorted(due(manifest, medians, spreads, **terms).items())])

    for sooner in (cycles(9.0), cycles(failure_cost=100), cycles(lead=5)):
        assert (sooner <= cycles()).all() and (sooner < cycles()).any()


def test_a_failure_that_costs_no_more_than_an_overhaul_is_waited_for(manifest):
    assert due(manifest, [33], failure_cost=1) == {0: 40}


def test_an_engine_at_the_cap_gets_no_visit_unless_it_is_at_risk_now(manifest):
    assert due(manifest, [135, 135, 400], [20, 150, 5]) == {1: 0}


def test_with_limits_alone_a_wide_interval_books_nothing_until_the_end_is_near(manifest):
    limits_alone = manifest.model_copy(update={"wear": None})
    assert due(limits_alone, [135, 70, 45], [150, 60, 60]) == {2: 0}
    assert due(limits_alone, [100], 30, review_every=70) == {0: 0}


def test_what_a_wide_distribution_puts_below_zero_is_no_reason_to_pull(manifest):
    outputs = outputs_for(manifest, [110], 5)
    outputs[0, manifest.quantiles][:2] = -500, -1
    assert schedule(manifest, outputs, Terms.of(manifest.cap), None).booked > 0
    assert due(manifest, [-50]) == {0: 0}


def test_the_best_fixed_age_is_the_cheapest_of_all():
    lengths = np.random.default_rng(0).integers(30, 300, 50)
    for cost, every, lead in [(10, 10, 0), (1.5, 7, 12), (1, 10, 0), (3, 1, 0)]:
        rates = {
            age: (50 + (cost - 1) * (lengths <= age).sum()) / lengths.clip(max=age).sum()
            for age in range(every + lead, 400, every)
        }
        age, rate = best_fixed_age(lengths, Terms.of(130, cost, every, lead))
        assert rate == pytest.approx(min(rates.values())) == rates[age]


@pytest.mark.parametrize(
    ("slots", "every", "lead"), [(1, 10, 0), (2, 10, 20), (4, 10, 0), (1, 3, 0)]
)
def test_scarce_slots_are_shared_out_as_cheaply_as_an_exact_solver_does(
    manifest, slots, every, lead
):
    terms, random = Terms.of(manifest.cap, 10, every, lead), np.random.default_rng(slots)
    for _ in range(5):
        medians = random.uniform(1, 80, 40)
        outputs = outputs_for(manifest, medians, medians * random.uniform(0.05, 0.25, 40))
        found, costs = (
            schedule(manifest, outputs, terms, slots),
            visit_costs(manifest, outputs, terms).costs,
        )
        risks, last = visit_costs(manifest, outputs, terms).risks, len(terms.reviews) - 1
        assert len(found.engines) == 40
        assert np.bincount(found.booked[~found.expedite])[:last].max() <= slots
        reviews = np.where(found.expedite, last, found.booked)
        # No slot goes to a visit that is late and probably of no use, nor late while slots suffice.
        late = np.arange(last + 1) > costs.argmin(axis=1)[:, None]
        barred = late & ((risks > 0.5) | (slots >= found.slots_needed)) | (risks[:, [0]] > 0.5)
        allowed = np.where(barred, 1e9, costs)[:, :-1]
        places = np.hstack([allowed.repeat(slots, 1), costs[:, -1:].repeat(40, 1)])
        cheapest = places[linear_sum_assignment(places)].sum()
        assert costs[found.engines, reviews].sum() == pytest.approx(cheapest, abs=1e-6)


def test_a_visit_is_late_only_with_fewer_slots_than_are_needed(manifest):
    terms, random = Terms.of(manifest.cap, lead=5), np.random.default_rng(0)
    for _ in range(20):
        medians = random.uniform(1, 80, 30)
        outputs = outputs_for(manifest, medians, medians * random.uniform(0.05, 0.3, 30))
        needed = schedule(manifest, outputs, terms, None).slots_needed
        assert schedule(manifest, outputs, terms, needed).late == 0
        assert schedule(manifest, outputs, terms, needed - 1).late > 0


def test_engines_that_no_visit_can_reach_come_first_and_take_no_slot(manifest):
    outputs = outputs_for(manifest, [19, 3, 18, 8, 5, 17], 0.5)
    found = schedule(manifest, outputs, Terms.of(manifest.cap, review_every=7, lead=14), 2)
    # Three are out of reach, and the two slots of the only review in time leave out a fourth.
    assert found.expedite.tolist() == [True] * 4 + [False] * 2
    assert found.engines[:3].tolist() == [1, 4, 3] and not found.booked.any()
    assert (found.slots_needed, found.late) == (3, 1) and found.savings.min() > 8


def test_a_full_review_sends_its_engines_to_an_earlier_one(manifest):
    assert sorted(due(manifest, [35, 35, 35], 0.5, slots=1).values()) == [10, 20, 30]
    outputs, terms = outputs_for(manifest, [15] * 5 + [95], 0.5), Terms.of(manifest.cap)
    assert schedule(manifest, outputs, terms, 1).slots_needed == 3
    assert set(due(manifest, [25, 50], slots=0).values()) == {terms.reviews[-1]}


def test_terms_that_the_model_cannot_see_through_are_refused():
    with pytest.raises(InvalidInput, match=r"less than the model's cap \(130\)"):
        Terms.of(130, lead=120)
    assert [Terms.of(cap).review_every for cap in (2, 33, 60, 160_000)] == [1, 5, 10, 10]
    assert Terms.of(160_000).reviews[-1] == 1000
