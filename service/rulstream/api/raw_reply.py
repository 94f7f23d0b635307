"""Replies written straight to the socket, byte for byte as uvicorn and the gate would send them."""

from starlette.responses import Response
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from rulstream.api.gate import SECURITY_HEADERS
from rulstream.api.headers import HeaderLines


def _joined(lines: HeaderLines) -> bytes:
    return b"".join([b"%s: %s\r\n" % line for line in lines])


_JSON = b"content-length: %d\r\ncontent-type: application/json\r\n"
_KEEPING = _joined(SECURITY_HEADERS) + b"\r\n"
_CLOSING = _joined(SECURITY_HEADERS) + b"connection: close\r\n\r\n"


def write_json(connection: HttpToolsProtocol, body: bytes, keep_alive: bool) -> None:
    _write(connection, 200, _JSON % len(body), body, keep_alive)


def write_problem(connection: HttpToolsProtocol, problem: Response, keep_alive: bool) -> None:
    headers = _joined(problem.raw_headers)
    _write(connection, problem.status_code, headers, bytes(problem.body), keep_alive)


def write_continue(connection: HttpToolsProtocol) -> None:
    connection.transport.write(STATUS_LINE[100] + b"\r\n")


def _write(
    connection: HttpToolsProtocol, status: int, headers: bytes, body: bytes, keep_alive: bool
) -> None:
    date = _joined(connection.server_state.default_headers)
    ending = _KEEPING if keep_alive else _CLOSING
    connection.transport.write(b"".join([STATUS_LINE[status], date, headers, ending, body]))
    if not keep_alive:
        connection.transport.close()
