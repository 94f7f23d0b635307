"""`python -m benchmarks.faults DATA`: the model card's table of plant faults.

DATA holds `cmapss/` and `plant/daily.csv`.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

import rulstream
from benchmarks.accuracy import SETS, read_test_set
from rulstream.model.runtime import Model
from rulstream_training.evaluation.faults import outcomes
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.truth import read_evidence

Trial = tuple[Model, Labelled]
PUMP_CAP = 65


def joined(parts: list[Labelled]) -> Labelled:
    fields = ("cycles", "values", "lengths", "remaining")
    return Labelled(*(np.concatenate([getattr(one, name) for one in parts]) for name in fields))


def on_test_engines(data: Path) -> Trial:
    model = Model.load()
    return model, joined([read_test_set(data, name, model) for name in SETS])


def on_pumps(data: Path) -> Trial:
    """The default recipe, without every third pump; judged on those pumps' failed lives."""
    header, *rows = (data / "plant" / "daily.csv").read_text().splitlines(keepends=True)
    held = set(sorted({row.split(",")[0] for row in rows})[::3])
    with TemporaryDirectory() as name:
        folder = Path(name)
        for file, wanted in (("seen.csv", False), ("held.csv", True)):
            some = [row for row in rows if (row.split(",")[0] in held) == wanted]
            (folder / file).write_text("".join([header, *some]))
        rulstream.train(folder / "seen.csv", cap=PUMP_CAP).save(folder / "pumps")
        model = Model.load(folder / "pumps")
        lives = read_evidence([str(folder / "held.csv")], None, model.manifest).lives
    return model, lives.keep(lives.ran_to_failure[lives.owners])


def column(model: Model, lives: Labelled) -> dict[str, str]:
    return {
        name: f"{one.coverage:.0%}, {one.width:.0f}, {one.healthy_near_failure}, {one.warned:.0%}"
        for name, one in outcomes(model, lives).items()
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    trials = {
        "test turbofans": on_test_engines,
        "pumps": on_pumps,
    }
    columns = [column(*trial(data)) for trial in trials.values()]
    click.echo(f"| coverage, width, healthy, warned | {' | '.join(trials)} |")
    click.echo("| --- " * (len(trials) + 1) + "|")
    for name in columns[0]:
        click.echo(f"| {name} | {' | '.join(cells[name] for cells in columns)} |")


if __name__ == "__main__":
    main()
