"""The name under which the broker keeps messages for the bridge, and for how long."""

import hashlib
import socket
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from rulstream.bridge.topics import TopicPattern
from rulstream.errors import CannotStart

NEVER_EXPIRES = 2**32 - 1
# A member of a group whose host is gone never returns for its messages.
MEMBER_SECONDS = 7 * 86_400
MOST_MEMBERS = 100


class Session(NamedTuple):
    client_id: str
    seconds: int = NEVER_EXPIRES

    @property
    def publisher_id(self) -> str:
        return _client_id(self.client_id, "publisher")


@contextmanager
def session_for(
    patterns: Sequence[TopicPattern], url: str, client_id: str | None
) -> Iterator[Session]:
    """The same at every start. The bridges of a `$share` group each get their own."""
    job = url, *sorted(pattern.text for pattern in patterns)
    if client_id or not any(pattern.shared_filter for pattern in patterns):
        yield Session(client_id or _client_id(*job))
        return
    for number in range(MOST_MEMBERS):
        name = _client_id(*job, socket.gethostname(), str(number))
        try:
            lock = _locked(Path(tempfile.gettempdir(), f"{name}.lock"))
        except (OSError, sqlite3.Error):
            continue
        with closing(lock):
            yield Session(name, MEMBER_SECONDS)
        return
    raise CannotStart("with $share, give each bridge its own --client-id, or a temporary folder")


def _client_id(*parts: str) -> str:
    """Within the 23 letters and digits that any broker takes."""
    return "rulstream" + hashlib.sha256("\n".join(parts).encode()).hexdigest()[:14]


def _locked(path: Path) -> sqlite3.Connection:
    """SQLite's is the one file lock that Python has on every system. It ends with the process."""
    lock = sqlite3.connect(path, timeout=0)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        lock.close()
        raise
    return lock
