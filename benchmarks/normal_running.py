"""`python -m benchmarks.normal_running DATA`: `train --healthy` on public sets with faults.

DATA holds `normal/{skab,tep,ims_bearings}.csv.gz`, with the columns `machine`, `timestamp`, sensors
and `fault`. A row is flagged if its status is `abnormal`. Rows count as cycles.
"""

import logging
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import rulstream
from rulstream.arrays import Flags

SKAB_NORMAL_ROWS, BEARINGS_NORMAL_SHARE = 400, 0.3


def _machines(file: Path) -> dict[str, tuple[pa.Table, Flags]]:
    table, machines = pa.csv.read_csv(file), {}
    for name in pc.unique(table["machine"]).to_pylist():
        rows = table.filter(pc.equal(table["machine"], name))
        readings = rows.drop_columns(["timestamp", "fault"])
        cycles = pa.array(np.arange(1, len(rows) + 1))
        machines[name] = readings.add_column(1, "cycle", cycles), rows["fault"].to_numpy() > 0
    return machines


def _flags(normal: pa.Table, *tables: pa.Table) -> list[Flags]:
    model = rulstream.train(normal, healthy=True)
    found = (model.predict(table, all_cycles=True)["status"].to_pylist() for table in tables)
    return [np.array(statuses) == "abnormal" for statuses in found]


def skab(file: Path) -> str:
    machines = [one for name, one in _machines(file).items() if name != "anomaly_free"]
    first = SKAB_NORMAL_ROWS
    flagged = np.concatenate([_flags(rows[:first], rows)[0][first:] for rows, _ in machines])
    faulty = np.concatenate([labels[first:] for _, labels in machines])
    f1 = 2 * (flagged & faulty).sum() / (flagged.sum() + faulty.sum())
    false, missed = flagged[~faulty].mean(), 1 - flagged[faulty].mean()
    return f"F1 {f1:.2f}; {false:.1%} false, {missed:.1%} missed"


def tennessee_eastman(file: Path) -> str:
    machines = _machines(file)
    faulty = [one for one in machines.values() if one[1].any()]
    tables = machines["normal_test"][0], *(rows for rows, _ in faulty)
    false, *flagged = _flags(machines["normal_train"][0], *tables)
    found = np.mean([one[labels].mean() for one, (_, labels) in zip(flagged, faulty, strict=True)])
    return f"{found:.1%} found; {false.mean():.1%} false"


def bearings(file: Path) -> str:
    """The lead is that of the last unbroken alarm, in rows."""
    cells = []
    for name, (rows, _) in _machines(file).items():
        first = int(BEARINGS_NORMAL_SHARE * len(rows))
        (flagged,) = _flags(rows[:first], rows)
        start = np.flatnonzero(~flagged)[-1] + 1
        before = flagged[first:start].mean()
        cells.append(f"{name}: a lead of {len(rows) - start:,} rows, {before:.1%} flagged before")
    return "; ".join(cells)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    logging.getLogger("rulstream").setLevel(logging.ERROR)
    for name, measure in ("skab", skab), ("tep", tennessee_eastman), ("ims_bearings", bearings):
        click.echo(f"| `{name}` | {measure(data / f'normal/{name}.csv.gz')} |")


if __name__ == "__main__":
    main()
