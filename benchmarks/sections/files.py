"""Whole lives: backfilled into the service, and scored by `predict`."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness.checks import as_answer, check_last_answers, check_service
from benchmarks.harness.processes import BenchmarkFailed, Process, running
from benchmarks.harness.rig import RULSTREAM, Rig, Server
from benchmarks.harness.traffic import LIFE_LENGTH, Fleet
from benchmarks.sections.rates import RATE

FD004_READINGS = 61_249
PREDICT_RUNS = 3

LIVES_TABLE, PEAK = "Whole lives", "peak MB"
BY_JSON, BY_CSV, BY_REPLAY = "JSON bodies", "CSV bodies", "`replay`"
EXPORT = "`export`"
PREDICT_SMALL, PREDICT = "`predict`", "`predict`, ten times that"
PREDICT_ON_TWO = f"{PREDICT}, on two cores"


def whole_lives(rig: Rig, times_fd004: int = 10, first: int = 0) -> Fleet:
    engines = times_fd004 * rig.scaled(FD004_READINGS // LIFE_LENGTH + 1)
    return Fleet(engines, first, stagger=0)


@contextmanager
def replaying(rig: Rig, server: Server, fleet: Fleet) -> Iterator[Process]:
    with rig.scratch() as folder:
        file = rig.traffic.write_lives(fleet, folder / "lives.csv")
        command = [*RULSTREAM, "replay", str(file), "--url", server.url]
        with running("replay", command, rig.load_cores, folder) as process:
            yield process


def backfill(rig: Rig) -> None:
    """Whole lives as JSON, as CSV, and by `rulstream replay`; then their export."""
    for row, make, media_type in (
        (BY_JSON, rig.json_bodies, "application/json"),
        (BY_CSV, rig.csv_bodies, "text/csv"),
    ):
        with rig.service() as server:
            fleet = whole_lives(rig)
            seconds = server.post_bodies(make(fleet, LIFE_LENGTH), media_type)
            _put(rig, row, fleet, seconds, server.process.megabytes("VmHWM"))
            check_service(rig.traffic, server, fleet)
    fleet = whole_lives(rig)
    with rig.service() as server, replaying(rig, server, fleet) as replay:
        _put(rig, BY_REPLAY, fleet, *replay.finish())
        check_service(rig.traffic, server, fleet)
        _export(rig, server, fleet)


def _export(rig: Rig, server: Server, fleet: Fleet) -> None:
    with rig.scratch() as folder:
        command = [*RULSTREAM, "export", "--url", server.url]
        with running("export", command, rig.load_cores, folder) as process:
            _put(rig, EXPORT, fleet, *process.finish())
        if process.output.read_bytes().count(b"\n") != 1 + fleet.sent:
            raise BenchmarkFailed("the export should have a row for each reading")


def predict(rig: Rig) -> None:
    """`rulstream predict` on a file of FD004's size and of ten times it, start-up included."""
    for row, fleet, cores in (
        (PREDICT_SMALL, whole_lives(rig, 1), rig.server_cores),
        (PREDICT, whole_lives(rig), rig.server_cores),
        (PREDICT_ON_TWO, whole_lives(rig), rig.two_cores),
    ):
        with rig.scratch() as folder:
            file = rig.traffic.write_lives(fleet, folder / "lives.csv")
            command = [*RULSTREAM, "predict", str(file), "--model", str(rig.bundle)]
            runs = []
            for _ in range(PREDICT_RUNS):
                with running("predict", command, cores, folder) as process:
                    runs.append(process.finish())
            _check_predictions(rig, fleet, process.output)
        runs.sort()
        _put(rig, row, fleet, *runs[PREDICT_RUNS // 2])


def _check_predictions(rig: Rig, fleet: Fleet, output: Path) -> None:
    answers = sorted(map(as_answer, csv.DictReader(output.read_text().splitlines())), key=list)
    check_last_answers(rig.traffic, fleet, answers)


def _put(rig: Rig, row: str, fleet: Fleet, seconds: float, peak: float) -> None:
    rig.figures.put(LIVES_TABLE, row, {RATE: fleet.sent / seconds, "readings": fleet.sent})
    rig.figures.put(LIVES_TABLE, row, {"seconds": seconds, PEAK: peak})
