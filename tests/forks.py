"""`rulstream` commands, forked from a process that has loaded their libraries and kernels.

Loading is most of a start, and the tests start over a hundred services.
"""

import multiprocessing
import os
import subprocess
import tempfile

from rulstream.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


class Fork:
    """As much of `subprocess.Popen` as the tests use. It leads a session of its own."""

    def __init__(self, arguments, folder, environment, log_path):
        self._process = _CONTEXT.Process(
            target=_run, args=(arguments, folder, environment, log_path)
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("rulstream", timeout)
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run(arguments, folder, environment, log_path):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # so that it is looked up in this environment
    with log_path.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    main(arguments, prog_name="rulstream")
