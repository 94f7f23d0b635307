"""Pinned processes, and what Linux says of their time and memory."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rulstream.errors import RulstreamError

ROOT = Path(__file__).parents[2]
LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 300
POLL_SECONDS = 0.005

Command = Sequence[str | int | float | Path]


class BenchmarkFailed(RulstreamError):
    """A figure can't be trusted, so none is reported."""


def unused_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Process:
    handle: "subprocess.Popen[bytes]"
    output: Path
    errors: Path
    started: float

    @property
    def age(self) -> float:
        return time.perf_counter() - self.started

    def failure(self, what: str) -> BenchmarkFailed:
        last_words = self.output.read_text()[-1500:] + self.errors.read_text()[-3000:]
        return BenchmarkFailed(f"{self.output.stem} {what}:\n{last_words}")

    def wait_for(self, ready: Callable[[], object]) -> None:
        while not ready():
            if self.handle.poll() is not None or self.age > PATIENCE_SECONDS:
                raise self.failure("did not get ready")
            time.sleep(POLL_SECONDS)

    def finish(self) -> tuple[float, float]:
        """Wait for a clean exit. Returns the seconds it ran and its peak memory in MB."""
        peak = 0.0  # not from wait4, whose peak starts at the parent's
        while self.handle.poll() is None and self.age < PATIENCE_SECONDS:
            peak = max(peak, self.megabytes("VmHWM"))
            time.sleep(POLL_SECONDS)
        if self.handle.returncode != 0:
            raise self.failure("failed")
        return self.age, peak

    def megabytes(self, field: str) -> float:
        """VmRSS is resident memory now, and VmHWM its peak. A process that has ended has none."""
        for line in Path(f"/proc/{self.handle.pid}/status").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) * 1024 / 1e6
        return 0.0

    def cpu_seconds(self) -> float:
        return _cpu_ticks(self.handle.pid) / os.sysconf("SC_CLK_TCK")


def _cpu_ticks(pid: int) -> int:
    """User and system time, of a process and all its descendants."""
    return sum(
        int(ticks)
        for member in _family(pid)
        for ticks in Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[11:15]
    )


def _family(pid: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has just ended
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


@contextmanager
def running(
    name: str,
    command: Command,
    cores: Sequence[int],
    folder: Path,
    variables: Mapping[str, str] | None = None,
) -> Iterator[Process]:
    # The user's RULSTREAM_REDIS or a proxy must never lead a load to a real service.
    environment = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith("RULSTREAM_") and not key.lower().endswith("_proxy")
    }
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]
    output, errors = folder / f"{name}.out", folder / f"{name}.err"
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        started = time.perf_counter()
        handle = subprocess.Popen(
            pinned,
            cwd=folder,
            env=environment | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        yield Process(handle, output, errors, started)
    finally:
        _stop(handle)


def _stop(handle: "subprocess.Popen[bytes]") -> None:
    if handle.poll() is None:
        os.killpg(handle.pid, signal.SIGINT)  # on which a profiler writes its report
        try:
            handle.wait(20)
        except subprocess.TimeoutExpired:
            for member in _family(handle.pid):
                with suppress(ProcessLookupError):
                    os.kill(member, signal.SIGKILL)
            handle.wait()
