"""uvicorn's HTTP protocol, with a limit on a request's head, and one write for a reply."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD = 64 * 1024


class Corked:
    """A transport that keeps the head of a 200 for its body: a write costs more than our reply."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data[:12] == b"HTTP/1.1 200":
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class Protocol(HttpToolsProtocol):
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.app_state["server"] = self.server_state  # tells readiness of a SIGTERM
        self._corked = Corked(transport)
        super().connection_made(cast(asyncio.Transport, self._corked))

    def on_response_complete(self) -> None:
        self._corked.flush()  # a reply to HEAD has no body
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and self.cycle.scope is self.scope:  # the latest head is complete
            self._head_bytes = 0
        elif self._head_bytes > MAX_HEAD:
            self.send_400_response(f"The request's head is over the limit of {MAX_HEAD:,} bytes.")
        else:
            self._head_bytes += len(data)
