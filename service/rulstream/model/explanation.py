"""What each sensor's drift from healthy costs an engine, by the served model's own account.

Sensors wear together. Put right one at a time, each seems to cost nothing, because the others
tell the same story, and the model is shown engines that can't exist. So the life is replayed
along a path from a healthy twin to itself, on which all sensors wear nearly in step, and each
change of the estimate is booked to the sensor that moved. These are Aumann-Shapley values
(integrated gradients, by finite steps): they add up to the estimate less the twin's.
"""

import numpy as np

from rulstream.arrays import Doubles, Floats, Ints
from rulstream.model.bundle import RUL
from rulstream.model.limit_forecast import forecasts
from rulstream.model.network import Network
from rulstream.model.outputs import BELIEVED, FAR, MISSING, SKIP, STANDING, TOWARDS_LIMIT, USED
from rulstream.model.runtime import Model
from rulstream.model.watch import Answers
from rulstream.schemas import Explanation, SensorEffect

MOST_ROUNDS = 8
FEWEST_ROUNDS = 2
# Long lives and many sensors get fewer rounds, to replay about this many readings.
READINGS_REPLAYED = 40_000
VALUES_AT_ONCE = 500_000
RECENT_SHARE_OF_CAP = 1 / 26  # 5 cycles for a cap of 130


def explain(
    model: Model, engine_id: str, cycles: Ints, values: Floats, answers: Answers | None = None
) -> Explanation:
    """`values` is a life's window, [readings, settings + sensors], in cycle order."""
    manifest, conditions = model.manifest, model.conditions
    healthy, spread = conditions.healthy_at(values)
    outputs = model.score_lives(cycles, values, np.array([len(cycles)]), answers)
    standings = outputs[:, manifest.sensor_columns(STANDING)]
    drift = (values[:, conditions.setting_count :] - healthy) / spread
    drift[standings == MISSING] = np.nan
    excess = np.nan_to_num(drift) * spread
    effects, by_wear = np.zeros(len(manifest.sensors)), float(manifest.cap)
    if model.network:
        believed = model.believed(cycles, values, answers)
        used = outputs[:, manifest.quantiles.stop + SKIP] == USED
        worn = np.nan_to_num(believed[:, 2 + conditions.setting_count :] - healthy[used])
        effects, by_wear = _effects(model.network, believed, worn)
    rul = float(outputs[-1, RUL])
    limits = forecasts(manifest, outputs[-1])
    # What a limit takes off the wear model's estimate is its sensor's doing.
    if first := next((one for one in limits if one["rul"] == _rounded(rul)), None):
        place = manifest.column_names.index(first["sensor"]) - conditions.setting_count
        effects[place] += min(rul - by_wear, 0)

    recent = cycles > cycles[-1] - max(1, round(manifest.cap * RECENT_SHARE_OF_CAP))
    seen = np.isfinite(drift[recent]).sum(axis=0) * manifest.has_history
    drifts = np.nansum(drift[recent], axis=0, dtype=np.float64) / np.maximum(seen, 1)
    changes = excess[recent].sum(axis=0, dtype=np.float64) / np.maximum(seen, 1)
    sensors: list[SensorEffect] = [
        {
            "name": column.name,
            "description": column.description,
            "unit": column.unit,
            "healthy": float(f"{healthy[-1, n]:.6g}") if manifest.has_history else None,
            "change": float(f"{changes[n]:.4g}") if seen[n] else None,
            "drift": _rounded(drifts[n]) if seen[n] else None,
            "effect": _rounded(effects[n]),
            "ignored": standings[-1, n] not in (BELIEVED, FAR, TOWARDS_LIMIT),
        }
        for n, column in enumerate(manifest.sensors)
    ]
    return {
        "engine_id": engine_id,
        "cycle": int(cycles[-1]),
        "rul": _rounded(rul) if manifest.has_rul else None,
        "healthy_rul": _rounded(rul - effects.sum()) if manifest.has_rul else None,
        "sensors": sorted(sensors, key=lambda sensor: sensor["effect"]),
        "limits": limits,
        "model": manifest.id,
    }


def _effects(network: Network, readings: Floats, excess: Floats) -> tuple[Doubles, float]:
    """Each sensor's effect, and the estimate with them all.

    The twins read more steadily than any real engine, so they go past the watch.
    """
    if not len(readings):
        return np.zeros(excess.shape[1]), 0
    movers, worn = _path(np.flatnonzero(excess.any(axis=0)), *excess.shape)
    ruls = _replay(network, readings, excess, worn).astype(np.float64)
    return np.bincount(movers, np.diff(ruls), excess.shape[1]).astype(np.float64), ruls[-1]


def _rounded(number: float) -> float:
    return round(float(number), 2) + 0.0  # never -0.0


def _path(drifting: Ints, readings: int, sensors: int) -> tuple[Ints, Doubles]:
    """The sensor that moves at each step, and how worn each is, 0 to 1, before and after them."""
    affordable = READINGS_REPLAYED // (readings * max(1, len(drifting)))
    rounds = min(max(affordable, FEWEST_ROUNDS), MOST_ROUNDS)
    # There and back again, so that no sensor always goes first.
    movers = np.tile(np.concatenate([drifting, drifting[::-1]]), rounds // 2)
    moves = np.zeros((len(movers) + 1, sensors))
    moves[np.arange(len(movers)) + 1, movers] = 1
    return movers, moves.cumsum(axis=0) / (rounds // 2 * 2)


def _replay(network: Network, readings: Floats, excess: Floats, worn: Doubles) -> Floats:
    """The last estimate for each row of `worn`, keeping that share of each sensor's `excess`."""
    twins, mended = len(worn), (1 - worn[:, None]).astype(np.float32)
    states = np.zeros((twins, network.state_size), np.float32)
    stride = max(1, VALUES_AT_ONCE // (twins * readings.shape[1]))
    for first in range(0, len(readings), stride):
        rows = slice(first, first + stride)
        lives = np.tile(readings[rows], (twins, 1, 1))
        lives[:, :, -excess.shape[1] :] -= mended * excess[rows]
        length = lives.shape[1]
        lengths = np.full(twins, length)
        outputs, states = network.advance(lives.reshape(twins * length, -1), lengths, states)
    return outputs[length - 1 :: length, RUL]
