"""The same lives as a bad day would deliver them: late, with gaps, or through broken sensors."""

from dataclasses import replace

import numpy as np

from rulstream.arrays import Ints
from rulstream.model.bundle import RUL
from rulstream.model.runtime import Model
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.metrics import Accuracy, accuracy

LATE_START = 30
LOST_SHARE = 0.3
NEAR_FAILURE = 0.4  # of the clip: 50 cycles for turbofans
SPIKED_SHARE, SPIKE_SPREADS = 0.05, 6.0
DRAWS = 5


def only_last_cycles(lives: Labelled, count: int = LATE_START) -> Labelled:
    return lives.keep(lives.cycles_to_last < count)


def with_lost_cycles(lives: Labelled, random: np.random.Generator) -> Labelled:
    """The last reading always arrives, as it is the one that is scored."""
    return lives.keep(
        (random.random(len(lives.cycles)) >= LOST_SHARE) | (lives.cycles_to_last == 0)
    )


def with_dead_sensor(lives: Labelled, columns: Ints, random: np.random.Generator) -> Labelled:
    """Each life loses one of `columns`, from its first reading on."""
    values = lives.values.copy()
    chosen = random.choice(columns, len(lives.lengths))[lives.owners]
    values[np.arange(len(values)), chosen] = np.nan
    return lives.with_values(values)


def with_spikes(
    model: Model, lives: Labelled, columns: Ints, random: np.random.Generator
) -> Labelled:
    """In SPIKED_SHARE of the readings, about a third of `columns` jump by SPIKE_SPREADS."""
    shape, values = (len(lives.cycles), len(columns)), lives.values.copy()
    struck = (random.random((shape[0], 1)) < SPIKED_SHARE) & (random.random(shape) < 1 / 3)
    spreads = model.conditions.healthy_at(values)[1][:, columns - model.conditions.setting_count]
    values[:, columns] += struck * random.choice([-1, 1], shape) * SPIKE_SPREADS * spreads
    return lives.with_values(values)


def with_unknown_age(lives: Labelled, max_age: int) -> Labelled:
    """Cycles from a counter that was never reset."""
    return replace(lives, cycles=lives.cycles + 10 * max_age)


def informative_columns(model: Model, lives: Labelled) -> Ints:
    """Sensors that follow a life's progress at least half as closely as the best one does."""
    drift = np.nan_to_num(model.conditions.drift(lives.values)).astype(np.float64)
    both = np.column_stack([lives.remaining, drift])
    starts = lives.starts
    both -= (np.add.reduceat(both, starts) / lives.lengths[:, None])[lives.owners]
    # Within each life, since one fault may raise a sensor that another lowers.
    products = np.add.reduceat(both * both[:, :1], starts)[:, 1:]
    squares = np.add.reduceat(np.square(both), starts)
    correlations = products / np.sqrt(squares[:, :1] * squares[:, 1:] + 1e-9)
    strength = np.square(correlations).mean(axis=0) ** 0.5
    return np.flatnonzero(strength >= strength.max() / 2) + model.conditions.setting_count


def stress(
    model: Model, lives: Labelled, clip: int, *, last_only: bool = True, seed: int = 0
) -> dict[str, Accuracy]:
    """Accuracy under each hardship, at each life's last reading or at all of them.

    Random hardships pool DRAWS draws. Lives run to failure have nothing to tell at their last
    reading, so without `last_only` a late start is scored on copies cut short at random.
    """
    random = np.random.default_rng(seed)
    columns = informative_columns(model, lives)

    def measure(variants: list[Labelled], last_only: bool, under: float = np.inf) -> Accuracy:
        outputs, remaining = [], []
        for variant in variants:
            rows = variant.lasts if last_only else slice(None)
            outputs.append(variant.scored_by(model)[rows])
            remaining.append(variant.remaining[rows])
        pooled, truth = np.concatenate(outputs), np.concatenate(remaining)
        wanted = pooled[:, RUL] < under
        return accuracy(pooled[wanted], truth[wanted], model.manifest.cap, clip)

    cut = [lives] if last_only else [_cut_short(lives, random) for _ in range(DRAWS)]
    lost = [with_lost_cycles(lives, random) for _ in range(DRAWS)]
    dead = [with_dead_sensor(lives, columns, random) for _ in range(DRAWS)]
    spiked = [with_spikes(model, lives, columns, random) for _ in range(DRAWS)]
    near = NEAR_FAILURE * clip
    figures = {
        "as given": measure([lives], last_only),
        f"estimates under {near:g}": measure([lives], last_only, under=near),
        f"only the last {LATE_START} cycles": measure(list(map(only_last_cycles, cut)), True),
        f"{LOST_SHARE:.0%} of cycles lost": measure(lost, last_only),
        f"spikes in {SPIKED_SHARE:.0%} of readings": measure(spiked, last_only),
        "unknown age": measure([with_unknown_age(lives, model.manifest.max_age)], last_only),
    }
    figures["one informative sensor dead"] = measure(dead, last_only)
    return figures


def _cut_short(lives: Labelled, random: np.random.Generator) -> Labelled:
    """Each life up to a random reading, with at least LATE_START of them where it has that many."""
    dropped = random.integers(np.maximum(lives.lengths - LATE_START, 0) + 1)
    return lives.keep(np.arange(len(lives.cycles)) <= (lives.lasts - dropped)[lives.owners])
