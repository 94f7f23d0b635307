"""`python -m benchmarks.departures DATA [SET...]`: how soon the watch sees a sensor go wrong.

DATA holds `cmapss/`, `phm08/`, `plant/` and `real/`. The turbofans are PHM08's, under the shipped
model. Each other set is split as in `real_equipment`, and its wear model is trained only briefly:
a departure counts as seen only if the watch itself keeps the engine from being healthy.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import rulstream
from benchmarks.faults import PUMP_CAP
from benchmarks.fleets import FOLDS, REAL_CAPS
from rulstream.arrays import Doubles
from rulstream.model.outputs import ABNORMAL, DEPARTED, DOUBT, FAR, STANDING
from rulstream.model.runtime import Model
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.truth import read_evidence

KINDS = ("drift", "runaway", "jump", "peg", "erratic")
SIZES = (5, 10)
CASES, LONGEST, SHORTEST = 200, 40, 8


def _trials(data: Path, name: str) -> Iterator[tuple[Model, Labelled]]:
    if name == "turbofans":
        model = Model.load()
        yield model, read_evidence(str(data / "phm08/train.csv.gz"), None, model.manifest).lives
        return
    table = pa.csv.read_csv(
        data / (f"real/{name}.csv.gz" if name in REAL_CAPS else "plant/daily.csv")
    )
    units = table.column(0).cast(pa.string())
    for fold in range(FOLDS):
        held = pc.is_in(units, pa.array(sorted(set(units.to_pylist()))[fold::FOLDS]))
        with TemporaryDirectory() as folder:
            cap = REAL_CAPS.get(name, PUMP_CAP)
            rulstream.train(table.filter(pc.invert(held)), cap=cap, epochs=1).save(folder)
            model = Model.load(Path(folder))
            pa.csv.write_csv(table.filter(held), file := f"{folder}/held.csv")
            yield model, read_evidence(file, None, model.manifest).lives


def _seen(model: Model, lives: Labelled, kind: str, size: float) -> Doubles:
    """[cases, 2]: whether a sound engine is kept from being healthy, and the sensor named."""
    manifest, rng = model.manifest, np.random.default_rng(0)
    lives = lives.keep(lives.remaining >= 0.6 * manifest.cap)
    lives = lives.pick(rng.choice(np.flatnonzero(lives.lengths >= 2 * SHORTEST), CASES))
    spreads = np.array([one.spread for one in model.watch.patterns])
    # The spread of a sensor that hardly moves is its last digit, which is no measure of it.
    moving = np.flatnonzero(np.array(model.watch.above[0]) > 2)
    sensor, sign = rng.choice(moving, CASES), rng.choice([-1, 1], CASES)[lives.owners]
    rows, column = np.arange(len(lives.cycles)), sensor[lives.owners] + len(manifest.settings)
    span = rng.integers(SHORTEST, np.minimum(lives.lengths // 2, LONGEST) + 1)[lives.owners]
    along = (1 - (lives.lasts[lives.owners] - rows) / span).clip(min=0)
    shapes = {"drift": along, "runaway": along**4, "erratic": rng.normal(size=len(rows))}
    spread = spreads[model.conditions.nearest(lives.values), sensor[lives.owners]]
    values = lives.values.copy()
    values[rows, column] += (along > 0) * shapes.get(kind, 1) * sign * size * spread
    if kind == "peg":
        furthest = np.fmax.reduceat(sign * values[rows, column], lives.starts)[lives.owners]
        values[rows, column] = np.where(along > 0, sign * furthest, values[rows, column])
    outputs = lives.with_values(values).scored_by(model)[lives.lasts]
    findings = outputs[:, manifest.quantiles.stop :]
    standing = outputs[:, manifest.sensor_columns(STANDING)][np.arange(CASES), sensor]
    seen = [findings[:, ABNORMAL] + findings[:, DOUBT] > 0, np.isin(standing, [DEPARTED, FAR])]
    is_present = np.isfinite(values[lives.lasts, column[lives.lasts]])
    return np.array(np.transpose(seen)[is_present], np.float64)


def _row(data: Path, name: str) -> list[str]:
    false_alarms = []
    seen: dict[tuple[int, str], list[Doubles]] = {(n, kind): [] for n in SIZES for kind in KINDS}
    for model, lives in _trials(data, name):
        abnormal = lives.scored_by(model)[:, model.manifest.quantiles.stop + ABNORMAL] > 0
        is_far = lives.remaining >= model.manifest.cap
        false_alarms.append(abnormal if name == "turbofans" else abnormal[is_far])
        for size, kind in seen:
            seen[size, kind].append(_seen(model, lives, kind, size))
    shares = np.reshape([np.vstack(one).mean(axis=0) for one in seen.values()], (len(SIZES), -1, 2))
    cells = [*shares[0, :, 0], shares[0, :, 1].mean()]
    return [
        name,
        f"{np.concatenate(false_alarms).mean():.2%}",
        *(f"{one:.0%}" for one in cells),
        f"{shares[1, :, 0].min():.1%}",
    ]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, type=click.Choice(["turbofans", "pumps", *REAL_CAPS]))
def main(data: Path, sets: tuple[str, ...]) -> None:
    logging.getLogger("rulstream").setLevel(logging.ERROR)
    titles = ["set", "abnormal with no fault", *KINDS, "sensor named", "the worst kind, at ten"]
    click.echo(f"| {' | '.join(titles)} |\n" + "| --- " * len(titles) + "|")
    for name in sets or ["turbofans", "pumps", *REAL_CAPS]:
        click.echo(f"| {' | '.join(_row(data, name))} |")


if __name__ == "__main__":
    main()
