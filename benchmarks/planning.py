"""`python -m benchmarks.planning DATA [SET...]`: the plan's back-test, with its default terms.

The turbofan sets are scored by the shipped model. It was trained on C-MAPSS, so only PHM08 is a
test. For a set of `benchmarks.real_equipment`, each fold is scored by a bundle that never saw it,
and the folds' lives are pooled. A set named `SET-limit` is one of `benchmarks.limits`, scored by
its limit alone, with no history.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks import limits
from benchmarks.contenders import train_timed
from benchmarks.fleets import FOLDS, REAL_CAPS, RealSet
from rulstream.arrays import Doubles
from rulstream.model.bundle import Bundle
from rulstream.model.limit import parse_limit
from rulstream.model.limit_bundle import manifest_of_limits
from rulstream.model.runtime import Model
from rulstream.planning.terms import Terms
from rulstream_training.evaluation.backtest import Backtest, compare, follow_plan
from rulstream_training.evaluation.labelled import Labelled
from rulstream_training.evaluation.truth import read_evidence

TURBOFANS = {f"FD00{n}": f"cmapss/train_FD00{n}.txt*" for n in range(1, 5)}
TURBOFANS["PHM08"] = "phm08/train.csv*"
FOLDER = click.Path(file_okay=False, path_type=Path)
LIMIT_SETS = [f"{name}-limit" for name in limits.SETS]
CAP_SHARE = 0.65  # of the median life, as 130 cycles are of a turbofan's
REVIEWS_IN_A_CAP = 13


def _follow(model: Model, lives: Labelled, terms: Terms) -> Doubles:
    return follow_plan(model.manifest, lives, lives.scored_by(model), terms)


def of_file(model: Model, file: Path) -> Backtest:
    terms = Terms.of(model.manifest.cap)
    return compare(
        _follow(model, read_evidence(str(file), None, model.manifest).lives, terms), terms
    )


def _of_folds(real: RealSet) -> Backtest:
    terms, parts = Terms.of(real.cap), []
    for fold in range(FOLDS):
        with TemporaryDirectory() as folder:
            table = real.write(real.ids[real.folds != fold], Path(folder))
            model, _ = train_timed(table, real.cap)
        parts.append(_follow(model, real.held_out(fold, model.manifest), terms))
    return compare(np.vstack(parts), terms)


def _of_limit(data: Path, name: str) -> Backtest:
    limit = parse_limit(limits.SETS[name][0])
    ended = limits.ended_lives(data / f"limits/{name}.csv.gz", limit)
    cycles, values = (np.concatenate(column) for column in zip(*ended, strict=True))
    lengths = np.array([len(one) for one, _ in ended])
    lives = Labelled.ending_with(cycles.astype(int), values[:, None].astype("f4"), lengths)
    cap = int(CAP_SHARE * np.median(lives.last_cycles))
    terms = Terms.of(cap, review_every=max(1, cap // REVIEWS_IN_A_CAP))
    return compare(
        _follow(Model(Bundle(manifest_of_limits([limit], cap=cap))), lives, terms), terms
    )


def _row(name: str, found: Backtest) -> str:
    cells = [name, f"{found.lives:,}", str(found.terms.review_every)]
    for one in (found.plan, found.fixed_age):
        cells.append(
            f"{one.failures}, {one.life_thrown_away:.1%}, {found.above_foresight(one):.1%}"
        )
    return f"| {' | '.join(cells)} |"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, type=click.Choice([*TURBOFANS, *REAL_CAPS, *LIMIT_SETS]))
@click.option("--model", type=FOLDER, help="A turbofan bundle, in place of the shipped one.")
def main(data: Path, sets: tuple[str, ...], model: Path | None) -> None:
    """With no SET, the turbofans. A cell holds failures, life thrown away and cost above perfect
    foresight."""
    click.echo("| set | failed lives | review every | the plan | the best fixed age |")
    click.echo("| --- " * 5 + "|")
    for name in sets or TURBOFANS:
        if name in TURBOFANS:
            found = of_file(Model.load(model), next(data.glob(TURBOFANS[name])))
        elif name in LIMIT_SETS:
            found = _of_limit(data, name.removesuffix("-limit"))
        else:
            found = _of_folds(RealSet(data, name))
        click.echo(_row(name, found))


if __name__ == "__main__":
    main()
