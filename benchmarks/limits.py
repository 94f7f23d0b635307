"""`python -m benchmarks.limits DATA [SET...]`: the time to a limit, on measured signals.

DATA holds `limits/SET.csv.gz`, with the columns `unit`, `cycle` and the signal. Only lives that
stay past the limit after six readings or more count. `train` sees the same opening of each: a
third of the shortest. The error is the mean |estimate - truth| over the last half of a life, as a
share of that life, and then over lives. The last reading, where the answer is plain, is left out.
The line and the curve are scored at twelve of those readings, and we are scored at all.
"""

import logging
import statistics
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv

import rulstream
from rulstream.arrays import Doubles, Ints
from rulstream.model.limit import Limit, parse_limit
from rulstream_training.limits.history import first_stay_past

SETS = {
    "virkler": ("crack_mm>49.79", 254),
    "xjtu": ("capacity<1.68", 711),
    "hust": ("capacity<0.9", 3624),
    "filters": ("pressure>600", 2512),
    "femto": ("h_rms>1.0", 1984),
    "nasa_battery": ("capacity_ah<1.4", 218),
    "gaas_laser": ("current_increase_pct>8", 26),
    "device_b": ("power_drop_db<-0.5", 16),
}
ABRUPT = "femto"  # fails with little warning, so its interval is left out of the mean
FEWEST_READINGS, POINTS = 6, 12
STEEPNESS = np.concatenate([-np.geomspace(10, 0.01, 20), np.geomspace(0.01, 30, 60)])
# Sound signals, 1 from their limit: the season's amplitude and the noise.
SEASONS = ((0.1, 0.03), (0.2, 0.05), (0.3, 0.1))

Life = tuple[Doubles, Doubles]
"""Its cycles and values."""


def line(cycles: Doubles, distances: Doubles) -> float:
    """Least squares over the last fifth of the life so far, as Prometheus's `predict_linear`."""
    recent = slice(-max(3, len(cycles) // 5), None)
    slope, now = np.polyfit(cycles[recent] - cycles[-1], distances[recent], 1)
    return float(-now / slope) if slope < 0 else np.inf


def curve(cycles: Doubles, distances: Doubles) -> float:
    """a + b exp(kt) by least squares, the family of MATLAB's degradation model."""
    shapes = np.exp(np.outer(STEEPNESS, cycles / cycles[-1] - 1))
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    products = centred @ distances
    sizes = products / np.square(centred).sum(axis=1)
    best = (sizes * products).argmax()
    k, b = STEEPNESS[best], sizes[best]
    a = distances.mean() - b * shapes[best].mean()
    if a + b <= 0:
        return 0
    return float(np.log(-a / b) / k * cycles[-1]) if b * k < 0 and -a / b > 0 else np.inf


def ended_lives(file: Path, limit: Limit) -> list[Life]:
    table = pyarrow.csv.read_csv(file)
    units, cycles, values = (table[name].to_numpy() for name in ("unit", "cycle", limit.sensor))
    lives = []
    for unit in np.unique(units):
        rows = np.flatnonzero(units == unit)
        rows = rows[: first_stay_past(limit.distances(values[rows].astype(np.float32)) < 0) + 1]
        if len(rows) >= FEWEST_READINGS:
            lives.append((cycles[rows].astype(np.float64), values[rows]))
    return lives


def _table(lives: list[Life], sensor: str, most: int | None = None) -> pa.Table:
    units = [np.full(len(cycles[:most]), f"{n:04}") for n, (cycles, _) in enumerate(lives)]
    cycles, values = (np.concatenate([life[n][:most] for life in lives]) for n in range(2))
    return pa.table({"unit": np.concatenate(units), "cycle": cycles.astype(int), sensor: values})


def _predicted(
    lives: list[Life], limit: Limit, history: pa.Table | None, cap: int | None
) -> pa.Table:
    model = rulstream.train(history, limit=[str(limit)], cap=cap)
    return model.predict(_table(lives, limit.sensor), all_cycles=True)


def _last_half(cycles: Doubles) -> Ints:
    return np.flatnonzero(cycles[:-1] >= cycles[-1] / 2)


def _ours(lives: list[Life], predicted: pa.Table) -> Doubles:
    """The error, the coverage, the share of rows with `lower` above the truth, and the width."""
    estimates = np.column_stack([predicted[name].to_numpy() for name in ("rul", "lower", "upper")])
    scores, start = [], 0
    for cycles, _ in lives:
        rows = _last_half(cycles)
        (rul, lower, upper), truth = estimates[start + rows].T, cycles[-1] - cycles[rows]
        covered, life = (lower <= truth) & (truth <= upper), cycles[-1]
        parts = np.abs(rul - truth) / life, covered, lower > truth, (upper - lower) / life
        scores.append([part.mean() for part in parts])
        start += len(cycles)
    return np.asarray(np.mean(scores, axis=0))


def _usual(
    method: Callable[[Doubles, Doubles], float], lives: list[Life], limit: Limit, cap: int
) -> float:
    errors = []
    for cycles, values in lives:
        rows, distances = _last_half(cycles), limit.distances(values.astype(np.float32))
        rows = np.unique(rows[np.linspace(0, len(rows) - 1, POINTS).round().astype(int)])
        estimates = np.clip([method(cycles[: n + 1], distances[: n + 1]) for n in rows], 0, cap)
        errors.append(np.abs(estimates - (cycles[-1] - cycles[rows])).mean() / cycles[-1])
    return float(np.mean(errors))


def _healthy_shares(amplitude: float, noise: float) -> list[float]:
    """Of 40 sound machines' daily readings for two years: with a year of others', and with none."""
    rng, limit = np.random.default_rng(0), parse_limit("temperature>1")

    def machines(count: int) -> list[Life]:
        days = np.arange(1.0, count + 1)
        seasons = amplitude * np.sin(2 * np.pi * (days / 365 + rng.random((40, 1))))
        return [(days, one) for one in seasons + rng.normal(0, noise, seasons.shape)]

    lives, histories = machines(730), (_table(machines(365), limit.sensor), None)
    statuses = (_predicted(lives, limit, one, None)["status"].to_pylist() for one in histories)
    return [one.count("healthy") / len(one) for one in statuses]


def _heading(titles: str) -> None:
    click.echo(f"| {titles.replace(', ', ' | ')} |\n" + "| --- " * len(titles.split(", ")) + "|")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, type=click.Choice(list(SETS)))
def main(data: Path, sets: tuple[str, ...]) -> None:
    logging.getLogger("rulstream").setLevel(logging.ERROR)
    _heading("set, lives, line, curve, ours, with no history, coverage, lower too high, width")
    errors, widths = [], []
    for name in sets or SETS:
        limit, cap = parse_limit(SETS[name][0]), SETS[name][1]
        lives = ended_lives(data / f"limits/{name}.csv.gz", limit)
        opening = _table(lives, limit.sensor, max(3, min(len(cycles) for cycles, _ in lives) // 3))
        error, coverage, too_high, width = _ours(lives, _predicted(lives, limit, opening, cap))
        blind = _ours(lives, _predicted(lives, limit, None, cap))[0]
        errors.append([*(_usual(one, lives, limit, cap) for one in (line, curve)), error, blind])
        if name != ABRUPT:
            widths.append(width)
        shown = " | ".join(f"{one:.3f}" for one in errors[-1])
        click.echo(
            f"| {name} | {len(lives)} | {shown} | {coverage:.0%} | {too_high:.0%} | {width:.2f} |"
        )
    means = " | ".join(f"{statistics.geometric_mean(one):.3f}" for one in zip(*errors, strict=True))
    width = statistics.geometric_mean(widths or [np.nan])
    click.echo(f"| geometric mean | | {means} | | | {width:.2f} |\n")

    _heading("season, noise, healthy, with no history")
    for amplitude, noise in SEASONS:
        shares = " | ".join(f"{one:.1%}" for one in _healthy_shares(amplitude, noise))
        click.echo(f"| {amplitude} | {noise} | {shares} |")


if __name__ == "__main__":
    main()
