"""A prediction depends only on the readings of the engine's current life."""

import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.api.calls import get, near, overhaul, post, post_many
from tests.fleet.fleets import scored
from tests.lives import estimate, life, reading, rows

LENGTH = 160


@st.composite
def deliveries(draw):
    """Some cycles of a life, in any order, with repeats, cut into batches."""
    last = draw(st.integers(1, LENGTH))
    run = list(range(max(1, last - draw(st.integers(0, 30))), last + 1))
    cycles = run + draw(st.lists(st.integers(1, LENGTH), max_size=10))
    cycles += draw(st.lists(st.sampled_from(cycles), max_size=10))
    cycles = draw(st.one_of(st.just(sorted(cycles)), st.permutations(cycles)))
    cuts = sorted({0, len(cycles), *draw(st.lists(st.integers(0, len(cycles)), max_size=12))})
    return [cycles[a:b] for a, b in itertools.pairwise(cuts)]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(batches=deliveries(), seed=st.integers(0, 99), second_life=st.booleans(), race=st.booleans())
def test_order_repetition_and_batching_change_nothing(
    either, model, batches, seed, second_life, race
):
    manifest, engine = model.manifest, uuid.uuid4().hex
    values = life(manifest, seed, LENGTH)
    values[seed::7, -1 - seed % 9] = np.nan
    if second_life:
        post_many(either, rows(manifest, engine, life(manifest, 100, 20)))
        overhaul(either, engine, failed=False).raise_for_status()

    def send(batch):
        if len(batch) == 1:
            post(either, engine, reading(manifest, values, batch[0])).raise_for_status()
        else:
            assert not post_many(either, rows(manifest, engine, values, batch))["rejected"]

    with ThreadPoolExecutor(4 if race else 1) as pool:
        list(pool.map(send, batches))

    cycles = sorted({cycle for batch in batches for cycle in batch})
    assume(not second_life or cycles[0] != 21)  # that is a counter which runs on
    served = get(either, engine)
    truth = scored(model, cycles, values[np.array(cycles) - 1]).tolist()
    assert estimate(served) == near(truth[-1])
    assert (served["cycle"], served["readings"]) == (cycles[-1], len(cycles))
    history = get(either, engine, "history")["readings"]
    assert [one["cycle"] for one in history] == cycles
    middle = len(cycles) // 2
    assert estimate(history[middle]) == near(truth[middle])
