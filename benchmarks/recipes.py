"""`python -m benchmarks.recipes DATA [FLEET...]`: the RMSE of `ae-gru` beside the default's.

Both learn from the same lives. They are scored on a real set's fold 0, or on a small fleet's test
set. Of `ae-gru`, only the served network is trained, and it has no watch. `train` also trains a
second network to calibrate by, and so takes about twice as long.
"""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.contenders import rmse, task_of, train_timed
from benchmarks.fleets import CAPS, REAL_CAPS, RealSet, small_fleet_test, write_small_fleet
from rulstream.model.outputs import RUL
from rulstream_training.networks.descent import training_on
from rulstream_training.recipes import whole_life


def _compare(data: Path, fleet: str, readings: int | None, folder: Path) -> str:
    cap, real = CAPS[fleet], RealSet(data, fleet) if fleet in REAL_CAPS else None
    if real:
        table = real.write(real.ids[real.folds > 0], folder)
    else:
        table = write_small_fleet(data, fleet, folder)
    model, seconds = train_timed(table, cap)
    test = real.held_out(0, model.manifest) if real else small_fleet_test(data, fleet, model)
    truth, task = test.remaining.clip(max=cap), task_of(table, cap)
    usual = rmse(test.scored_by(model)[:, RUL] - truth)

    epochs = readings and round(readings / len(task.history.cycles))
    start = time.process_time()
    with training_on(task.device, task.seed):
        network = whole_life.fit(replace(task, epochs=epochs))
        taken = time.process_time() - start
        error = rmse(network.score(test).numpy()[:, 0].clip(0, 1) * cap - truth)
    return f"| {fleet} | {usual:.2f} | {seconds:.0f} s | {error:.2f} | {taken:.0f} s | {epochs} |"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("fleets", nargs=-1, type=click.Choice(list(CAPS)))
@click.option("--readings", type=click.IntRange(1), help="For `ae-gru` to learn from, in all.")
def main(data: Path, fleets: tuple[str, ...], readings: int | None) -> None:
    click.echo("| fleet | default | time | ae-gru | time | epochs |\n" + "| --- " * 6 + "|")
    for fleet in fleets or CAPS:
        with TemporaryDirectory() as folder:
            click.echo(_compare(data, fleet, readings, Path(folder)))


if __name__ == "__main__":
    main()
