"""uvicorn's HTTP protocol, with the limit on a request's head that httptools lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD = 64 * 1024


class Protocol(HttpToolsProtocol):
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and self.cycle.scope is self.scope:  # the latest head is complete
            self._head_bytes = 0
        elif self._head_bytes > MAX_HEAD:
            self.send_400_response(f"The request's head is over the limit of {MAX_HEAD:,} bytes.")
        else:
            self._head_bytes += len(data)
