"""The benchmarks still run and their checks can fail. Nothing here is timed."""

import subprocess
import sys

import pytest

from benchmarks.harness.checks import check_answers, check_counts
from benchmarks.harness.processes import BenchmarkFailed
from benchmarks.harness.traffic import Fleet, Traffic
from tests.lives import expected
from tests.needs import ROOT, program


def test_a_short_run_passes_its_own_checks():
    for name in ("wrk", "taskset", "redis-server"):
        program(name)
    command = [sys.executable, "-m", "benchmarks", "--seconds", "0.2", "--scale", "0.01"]
    command += ["singles", "bulk", "timed", "gateways"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0 and "| GET/s, to single readings/s |" in run.stdout, run.stderr
    assert "| Sparkplug B, 300 sensors |" in run.stdout


def test_a_wrong_answer_or_a_lost_reading_spoils_a_run(model, tmp_path):
    traffic, fleet = Traffic(model, tmp_path), Fleet(2, sent=4)
    rul, lower, upper = expected(model, traffic.values[0][:200])
    check_answers(traffic, fleet, [[0, 200, rul, lower, upper]])
    with pytest.raises(BenchmarkFailed, match="wrong"):
        check_answers(traffic, fleet, [[0, 200, rul + 0.05, lower, upper]])
    with pytest.raises(BenchmarkFailed, match="should hold 4"):
        check_counts(fleet, [2, 1])
