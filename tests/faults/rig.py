"""Servers that can be killed and started again at the same address."""

import os
import shutil
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis

from tests.needs import ROOT, lacking
from tests.servers import running_redis, running_service, wait_until

SHIPPED_REDIS_CONF = ROOT / "deploy" / "redis" / "redis.conf"


class Restartable:
    def __init__(self, start, port, stack):
        self._start, self.port, self._stack = start, port, stack
        self._earlier_logs = ""
        self.server = stack.enter_context(start(port))
        self.url = self.server.url

    @property
    def pid(self):
        return self.server.process.pid

    def kill(self):
        self.server.kill()

    def start(self):
        self._earlier_logs = self.log()
        self.server = self._stack.enter_context(self._start(self.port))

    def restart(self):
        self.kill()
        self.start()

    def log(self):
        return self._earlier_logs + self.server.log()

    @contextmanager
    def hung(self, worker=None):
        os.kill(worker or self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(worker or self.pid, signal.SIGCONT)

    def workers(self):
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        commands = {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in children}
        return [pid for pid, command in commands.items() if "spawn_main" in command]

    def kill_a_worker(self, of=2):
        wait_until(lambda: len(self.workers()) == of)
        victim = min(self.workers())  # the older one, which has had time to take connections
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: victim not in self.workers())


class Rig(ExitStack):
    """Everything that it starts is killed when it closes."""

    def __init__(self, folder):
        super().__init__()
        if sys.platform != "linux":
            lacking("Linux, to watch and limit processes")
        self.folder = Path(folder)

    def port(self):
        """A port that no one else is given, even while its server is dead."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def redis(self, *arguments, conf=SHIPPED_REDIS_CONF, folder=None, password=None):
        port = self.port()
        folder = folder or self.folder / f"redis-{port}"
        folder.mkdir(parents=True, exist_ok=True)
        conf = shutil.copy(conf, folder / "redis.conf")  # a failover rewrites it
        if password:
            arguments += ("--requirepass", password, "--masterauth", password)
        server = Restartable(
            lambda port: running_redis(folder, conf, *arguments, port=port), port, self
        )
        server.folder = folder
        options = {"password": password, "protocol": 2, "decode_responses": True, "retry": None}
        client = self.enter_context(redis.Redis("127.0.0.1", port, **options))
        client.response_callbacks.clear()
        server.call = client.execute_command
        return server

    def service(self, *arguments, store=None, folder=None):
        """On SQLite, services with the same folder share one store."""
        folder = folder or self.folder
        arguments += ("--device", "cpu", *(["--redis", store] if store else []))
        return Restartable(
            lambda port: running_service(folder, *arguments, port=port), self.port(), self
        )
