import numpy as np
import pytest

from rulstream.model.bundle import RUL, Condition
from rulstream.model.outputs import ANOMALY
from rulstream.model.screening import Conditions
from rulstream.model.simulator import simulate_life
from rulstream.model.wear import worn
from rulstream_training.synthesis.wear import fit_wear
from tests.lives import life

NOISE = 0.2
BEARING, SEAL = np.array([3.0, 0, 1]), np.array([0, -2.0, 1])


def pump_wear(failed=True, spoil=lambda drift: None):
    """Statistics of 40 lives: three in four end with a worn bearing, the rest with a worn seal."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(80, 160, 40)
    drifts = []
    for number, length in enumerate(lengths):
        progress = worn(np.arange(1.0, length + 1) / length, 4)
        drift = np.outer(progress, BEARING if number % 4 else SEAL)
        drifts.append(drift + rng.normal(0, NOISE, drift.shape))
        spoil(drifts[-1])
    cycles = np.concatenate([np.arange(1, length + 1) for length in lengths])
    return fit_wear(np.vstack(drifts).astype(np.float32), cycles, lengths, np.full(40, failed))


def pumps(manifest, wear, scales=(), **condition):
    fields = {
        "share": 1,
        "centre": [],
        "low": [-1e4] * (3 + len(scales)),
        "high": [1e4] * (3 + len(scales)),
        "healthy": [50, 7, 900],
        "spread": [2, 0.1, 30],
    }
    conditions = [Condition(**fields | condition)]
    update = {"wear": wear, "conditions": conditions, "setting_scales": list(scales)}
    return manifest.model_copy(update=update), Conditions(conditions, scales)


def test_a_seed_gives_the_same_life_again(manifest):
    assert np.array_equal(life(manifest, 3), life(manifest, 3))
    assert not np.array_equal(life(manifest, 3, 50), life(manifest, 4, 50))


@pytest.mark.parametrize("length", [1, 2, 200, 5000])
def test_every_simulated_value_is_plausible(model, length):
    for seed in range(10):
        values = life(model.manifest, seed, length)
        assert values.shape == (length, len(model.manifest.column_names))
        assert model.conditions.usable(values).all()


def test_the_model_sees_simulated_engines_wear_out(model):
    lives = [life(model.manifest, seed) for seed in range(30)]
    lengths = np.array([len(values) for values in lives])
    cycles = np.concatenate([np.arange(1, length + 1) for length in lengths])
    outputs = model.score_lives(cycles, np.vstack(lives), lengths)
    ruls = outputs[:, RUL]
    assert (outputs[:, ANOMALY] > 1).mean() < 0.03
    truth = np.minimum(np.repeat(lengths, lengths) - cycles, model.manifest.cap)
    assert np.sqrt(np.mean((ruls - truth) ** 2)) < truth.std() / 2


@pytest.mark.parametrize("failed", [True, False])
def test_fitted_statistics_give_back_the_ways_of_failing(manifest, failed):
    wear = pump_wear(failed)
    assert [mode.share for mode in wear.modes] == [0.75, 0.25]
    assert wear.noise == pytest.approx([NOISE] * 3, rel=0.1)
    assert 80 <= wear.life_lengths[0] < wear.life_lengths[-1] <= 160
    manifest, conditions = pumps(manifest, wear)
    rng = np.random.default_rng(1)
    for mode, end in enumerate([BEARING, SEAL]):
        lives = [conditions.drift(simulate_life(manifest, rng, mode=mode)) for _ in range(20)]
        assert np.mean([drift[0] for drift in lives], axis=0) == pytest.approx(0, abs=0.2)
        assert np.mean([drift[-1] for drift in lives], axis=0) == pytest.approx(end, abs=0.2)


def test_a_start_up_is_not_noise_and_a_dead_sensor_does_no_harm(manifest):
    def spoil(drift):
        drift[0, 0] = -30
        drift[:, 2] = np.nan

    wear = pump_wear(spoil=spoil)
    assert wear.noise[0] < 1.5 * NOISE
    manifest, _ = pumps(manifest, wear)
    assert np.isfinite(life(manifest, 0)).all()


def test_sensors_follow_continuous_settings(manifest):
    manifest, _ = pumps(manifest, pump_wear(), [10], centre=[60], slopes=[[5, 0, 0]])
    early = life(manifest, 0, 400)[:100]
    assert np.polyfit(early[:, 0], early[:, 1], 1)[0] == pytest.approx(5, abs=0.1)
