"""The default recipe, through its written bundle."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from rulstream.errors import CannotStart
from rulstream.model.coverage import covered
from rulstream.model.device import cpu_session
from rulstream.model.outputs import LOWER, RUL, UPPER
from rulstream.model.runtime import Model
from rulstream.tables.lives import read_lives
from rulstream_training.assembly.options import Options
from rulstream_training.data.training_lives import TrainingLives
from rulstream_training.evaluation import faults
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.stress import informative_columns
from rulstream_training.pipeline import train
from tests.pumps import days_left, pump_rows, save

CAP = 50


def read(folder, rows):
    return read_lives([save(folder / "pumps.csv", rows)])


def trained(lives, epochs=4, **options):
    """The model, its held-out figures and its graph."""
    bundle = train(lives, Options(cap=CAP, epochs=epochs, all_failed=True, **options), print).bundle
    return Model(bundle), bundle.manifest.measured["held_out"], bundle.graph


def history(lives, model=None):
    columns = [*map(lives.find, model.manifest.column_names)] if model else slice(None)
    values = lives.values[:, columns]
    return TrainingLives(lives.cycles, values, lives.lengths, lives.failed, lives.engines)


def scores(model, lives):
    return model.score_lives(lives.cycles, lives.values, lives.lengths)


def rmse(model, lives):
    errors = scores(model, lives)[:, RUL] - lives.remaining.clip(max=CAP)
    return np.sqrt(np.square(errors).mean())


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    lives = read(tmp_path_factory.mktemp("pumps"), pump_rows(30))
    return lives, *trained(lives, epochs=15)


@pytest.fixture(scope="module")
def pumps(tmp_path_factory, learned):
    """Training lives, a model of them, and lives that it never saw."""
    unseen = read(tmp_path_factory.mktemp("unseen"), pump_rows(150, seed=9))
    return *learned[:2], history(unseen)


def test_units_offsets_signs_and_the_order_of_columns_change_nothing(pumps):
    lives, usual, unseen = pumps

    def converted(values):
        moved = (values + np.array([0, 273.15, -300, 1000, 0])) * [1e-9, 1, -1e9, 1e-4, -1e3]
        return moved[:, ::-1].astype(np.float32)

    other = replace(lives, values=converted(lives.values), columns=lives.columns[::-1])
    model, *_ = trained(other, epochs=15)
    same = replace(unseen, values=converted(unseen.values))
    assert rmse(model, same) == pytest.approx(rmse(usual, unseen), rel=0.05)
    usable = model.conditions.usable(same.values)
    assert usable.all() and not model.refusals.of(same.values)


def without(lives, sensors, cycles):
    values = lives.values.copy()
    values[np.ix_(lives.remaining < cycles, sensors)] = np.nan
    return replace(lives, values=values)


HARDSHIPS = {
    "the best sensors dead": lambda lives: without(lives, [0, 1, 2], 40),
    "every sensor dead": lambda lives: without(lives, range(5), 30),
    "an outage": lambda lives: lives.keep((lives.remaining > 35) | (lives.remaining <= 10)),
    "a reading in ten": lambda lives: lives.keep(lives.remaining % 10 == 0),
    "a first reading": lambda lives: lives.keep(lives.remaining <= 10),
    "an unknown age": lambda lives: replace(lives, cycles=lives.cycles + 10_000),
}


@pytest.mark.parametrize("hardship", HARDSHIPS)
def test_less_to_go_on_widens_the_interval_so_that_it_holds(pumps, hardship):
    _, model, unseen = pumps
    lives = HARDSHIPS[hardship](unseen)
    usual, found = (scores(model, one)[one.remaining == 10] for one in (unseen, lives))
    assert covered(found, np.full(len(found), 10), CAP).mean() >= 0.85
    width, usual_width = ((one[:, UPPER] - one[:, LOWER]).mean() for one in (found, usual))
    assert 0.95 * usual_width < width < 0.85 * CAP


def test_the_answer_does_not_depend_on_the_batch(pumps):
    _, model, unseen = pumps
    together = scores(model, unseen)
    for life in range(5):
        alone = scores(model, unseen.keep(unseen.owners == life))
        np.testing.assert_allclose(alone[:, :3], together[unseen.owners == life, :3], atol=0.002)


@pytest.mark.parametrize("at_once", [1, 7])
def test_a_life_in_parts_is_answered_as_it_is_whole(learned, pumps, at_once):
    (_, model, _, graph), unseen, rng = learned, pumps[2], np.random.default_rng(0)
    # Three engines, each through many lives, with outages and with sensors that die for long.
    readings = unseen.readings()[:3000].reshape(3, 1000, -1).swapaxes(0, 1).copy()
    readings[..., 1] = np.where(rng.random((1000, 3)) < 0.02, 40, 1)
    readings[..., 0] = readings[..., 1].cumsum(axis=0)
    readings[..., 2:][rng.random((1000, 3, 5)) < 0.05] = np.nan
    readings[200:700, 0, 2:4] = readings[400:600, 1, 2:] = np.nan
    session, state = cpu_session(graph), np.zeros((3, model.manifest.state_size), np.float32)
    whole, _ = session.run(None, {"readings": readings, "state": state})
    assert np.isfinite(whole).all() and whole[..., RUL].std() > CAP / 10
    for first in range(0, 1000, at_once):
        steps = slice(first, first + at_once)
        part, state = session.run(None, {"readings": readings[steps], "state": state})
        np.testing.assert_allclose(part, whole[steps], atol=0.002)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
@pytest.mark.parametrize("recipe", ["averages", "ae-gru"])
def test_cuda_is_refused_where_there_is_none(learned, recipe):
    with pytest.raises(CannotStart, match="no CUDA device"):
        trained(learned[0], recipe=recipe, device="cuda")


def test_training_leaves_torch_as_the_caller_had_it(tmp_path):
    threads, seeded = torch.get_num_threads(), torch.manual_seed(7).get_state()
    torch.set_num_threads(threads + 1)
    trained(read(tmp_path, pump_rows(3, length=20)), epochs=1)
    assert torch.get_num_threads() == threads + 1 and torch.get_rng_state().equal(seeded)
    torch.set_num_threads(threads)


def test_sensors_that_tell_nothing_fall_back_to_the_age(tmp_path):
    rows = [{name: row[name] for name in ("pump", "day", "current")} for row in pump_rows(30)]
    model, held_out, _ = trained(read(tmp_path, rows))
    assert held_out["rmse"] < 1.05 * held_out["age_only_rmse"]
    assert "no better than knowing the age alone" in model.manifest.cautions[0]


def test_a_counter_that_leaps_before_a_failure_is_believed_and_learned(tmp_path):
    def disks(seed):
        rows = pump_rows(40, seed, length=150)
        return [
            {"disk": row["pump"], "day": row["day"], "errors": max(0, 12 - left) ** 4}
            for row, left in zip(rows, days_left(rows), strict=True)
        ]

    model, *_ = trained(read(tmp_path, disks(0)))
    unseen = history(read(tmp_path, disks(1)))
    assert model.conditions.usable(unseen.values).all()
    assert scores(model, unseen)[unseen.remaining == 5, RUL].mean() == pytest.approx(5, abs=3)


def test_a_maker_is_an_input_and_a_new_one_is_still_scored(tmp_path):
    def fleet(seed):
        lengths = {"Brisk": 30, "Abel": 60, "Crane": 30}
        rng = np.random.default_rng(seed)
        return [
            {"pump": f"{maker}{n}", "day": day + 1, "maker": maker, "current": rng.normal()}
            for maker, length in lengths.items()
            for n in range(10)
            for day in range(length + rng.integers(-2, 3))
        ]

    model, held_out, _ = trained(read(tmp_path, fleet(0)), epochs=10)
    assert model.manifest.settings[0].levels == ["abel", "brisk", "crane"]
    assert held_out["rmse"] < 0.4 * held_out["age_only_rmse"]
    unseen = history(read(tmp_path, fleet(1)), model)
    unseen.values[:, 0] = model.manifest.settings[0].code("Dunn")
    assert not model.refusals.of(unseen.values)
    assert covered(scores(model, unseen), unseen.remaining, CAP).mean() > 0.8


def test_lives_of_unknown_age_teach_no_false_age(tmp_path):
    rng, known = np.random.default_rng(0), np.arange(40) < 20
    rows = [
        {"pump": f"{n:02}", "day": day + 1, "current": rng.normal()}
        for n in range(40)
        for day in range(rng.integers(58, 63) if known[n] else rng.integers(10, 40))
    ]
    lives = replace(read(tmp_path, rows), age_known=known)
    model, *_ = trained(lives)
    assert rmse(model, history(lives).only(known)) < 2
    assert min(model.manifest.wear.life_lengths) >= 58


LOSSES_OF_EVIDENCE = [
    "none",
    "an outage before the last reading",
    "a reading every 0.15 cap",
    "slowing to one every 0.06 cap",
    "a fifth of the sensors stuck",
    "whole readings repeated",
    "stuck after an outage",
]


@pytest.mark.parametrize("name", LOSSES_OF_EVIDENCE)
def test_intervals_hold_under_a_plant_fault(plant, pumps, name):
    found = faults.outcome(pumps[1], faults.FAULTS[name](plant))
    assert found.coverage >= 0.85 and not found.healthy_near_failure


@pytest.fixture
def plant(pumps):
    _, model, unseen = pumps
    lives = Labelled.ending_with(unseen.cycles, unseen.values, unseen.lengths)
    return faults.Plant(model, lives, informative_columns(model, lives), seed=0)
