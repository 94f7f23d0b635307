"""One client's connection: uvicorn's HTTP protocol, with limits, and a way out for the hot routes.

The parser is fed in pieces that never run past the end of the headers or of a request. So their
size is known exactly, and a request is not even parsed until the one before it has its reply.
"""

import asyncio
import math
from time import monotonic, perf_counter
from typing import Any

from httptools import HttpParserCallbackError, HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from rulstream.api.gate import HUNG_UP, Gate, count_request
from rulstream.api.headers import check_headers
from rulstream.api.hot_request import HotRequest
from rulstream.api.raw_reply import write_problem
from rulstream.errors import RulstreamError, Unavailable

MAX_HEADER_BYTES, MAX_HEADERS = 64 * 1024, 1000
HEADER_SECONDS, BODY_SECONDS, REPLY_SECONDS = 30, 120, 120
# Longer than a proxy keeps an idle connection, so that it never sends into a closing one.
IDLE_SECONDS = 75
# A connection parses about TURN bytes and then lets the others run. A piece costs a call, however
# short it is, so it counts as PIECE_COST bytes more.
PIECE_COST, LONGEST_PIECE, TURN = 256, 32 * 1024, 128 * 1024


class HeadersTimeout(RulstreamError):
    status = 408


class Flow(FlowControl):
    """Keeps the socket paused while there are bytes that wait to be parsed."""

    unparsed = b""

    def resume_reading(self) -> None:
        if not self.unparsed:
            super().resume_reading()


class Connection(HttpToolsProtocol):
    cycle: Any
    """The latest request whose headers are complete: a `HotRequest`, or uvicorn's own."""
    flow: Flow
    _due: float
    """When the wait for the client ends; infinite while the client waits for a reply."""
    _body_left: int
    """Bytes still to come of a body with a Content-Length."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state["server"] = self.server_state  # tells readiness of a SIGTERM
        self.flow = Flow(transport)
        self.heard_at = self._sent_at = monotonic()
        self._due = self.heard_at + HEADER_SECONDS
        self._gate: Gate = self.app_state["gate"]
        self._hot: HotRequest | None = None
        self._next_turn: asyncio.Handle | None = None
        self._in_headers = self._in_body = False
        self._header_bytes = self._body_left = self._unsent = self._work = 0
        self._without_offer = b""
        self.app_state["connections"].admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state["connections"].forget(self)
        self.flow.unparsed = b""
        if self._hot:
            self._hot.abandon(HUNG_UP)

    @property
    def waits_for_client(self) -> bool:
        return self._due < math.inf or self.flow.write_paused

    def enforce_deadlines(self, now: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._sent_at = unsent, now
        if now > self._sent_at + REPLY_SECONDS:
            self.transport.abort()  # `close` would wait for the client to take the reply
        elif now < self._due or unsent or self.transport.is_closing():
            return
        elif self._in_body:
            self._refuse(Unavailable(f"the body took over {BODY_SECONDS} s to arrive"))
        elif self._in_headers:
            self._refuse(HeadersTimeout(f"the headers took over {HEADER_SECONDS} s to arrive"))
        else:
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        self.heard_at, flow = monotonic(), self.flow
        if flow.unparsed:
            data, flow.unparsed = flow.unparsed + data, b""
        start = self._work = 0
        while start < len(data) and not self.transport.is_closing():
            must_wait = not self._in_body and (self._due == math.inf or flow.write_paused)
            if must_wait or self._work >= TURN:
                flow.unparsed = data[start:]
                flow.pause_reading()
                if not must_wait:
                    self._parse_soon()
                return
            end = self._piece_end(data, start)
            try:
                self._feed(data[start:end])
            except RulstreamError as error:
                self._refuse(error)
            start, self._work = end, self._work + PIECE_COST + end - start

    def _parse_soon(self) -> None:
        if self._next_turn:
            self._next_turn.cancel()
        self._next_turn = self.loop.call_soon(self._parse_on)

    def _parse_on(self) -> None:
        self._next_turn = None
        self.data_received(b"")
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def _piece_end(self, data: bytes, start: int) -> int:
        """A body ends after its stated length; headers or a chunked body end at an empty line."""
        if self._body_left:
            return min(start + self._body_left, len(data))
        if data[start] in b"\r\n":  # the rest of an empty line, perhaps, that began in another read
            return start + 1
        found = data.find(b"\r\n\r\n", start, start + LONGEST_PIECE)
        return found + 4 if found >= 0 else min(start + LONGEST_PIECE, len(data))

    def _feed(self, piece: bytes) -> None:
        if self._body_left:
            self._body_left -= len(piece)
        else:
            self._header_bytes += len(piece)
            if self._header_bytes > MAX_HEADER_BYTES:
                part = "trailers" if self._in_body else "headers"
                raise RulstreamError(f"the {part} are over the limit of {MAX_HEADER_BYTES:,} bytes")
        try:
            self.parser.feed_data(piece)
        except HttpParserUpgrade:
            self.parser = HttpRequestParser(self)
            start, self._without_offer = self._without_offer, b""
            self._body_left = self._header_bytes = 0
            self._feed(start)
        except HttpParserCallbackError as error:
            if isinstance(error.__context__, RulstreamError):
                raise error.__context__ from None
            raise RulstreamError("the request's target is not a percent-encoded URL") from error
        except HttpParserError as error:
            raise RulstreamError(f"the request is not valid HTTP: {error}") from error

    def _refuse(self, error: RulstreamError) -> None:
        """End the connection, as there is no telling where its next request would begin."""
        if not self._in_body:
            count_request("", "other", "other", error.status, perf_counter())
        elif self.cycle.response_started:
            return self.transport.close()
        elif self._hot:
            self._hot.abandon(error.status)
        else:
            self.cycle.disconnected, self.cycle.scope["sent_status"] = True, error.status
        return write_problem(self, self._gate.refusal(error, path=""), keep_alive=False)

    def on_message_begin(self) -> None:
        self.url, self.headers, self._in_headers = b"", [], True
        if self.cycle:  # a connection's first request is timed from when it opened
            self._due = self.heard_at + HEADER_SECONDS

    def on_header(self, name: bytes, value: bytes) -> None:
        # uvicorn would add trailers to the headers, where they could pass for a key.
        if self._in_headers:
            if len(self.headers) == MAX_HEADERS:
                raise RulstreamError(f"the request is over the limit of {MAX_HEADERS:,} headers")
            self.headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        parser, version = self.parser, self.parser.get_http_version()
        headers = check_headers(version, self.headers)
        if parser.should_upgrade():
            return self._decline_upgrade(version)
        keep_alive = version == "1.1" and parser.should_keep_alive()
        expects = version == "1.1" and headers.get(b"expect", b"").lower() == b"100-continue"
        hot = self._hot = HotRequest.match(self, self._gate, headers)
        if hot:
            self.cycle, hot.keep_alive = hot, keep_alive and self.heard_at < self.deadline
        else:
            self._pass_to_the_app(expects)
            if b"transfer-encoding" in headers:
                self._work = TURN  # so that a fault of the headers is told before one of a chunk
        self._in_headers, self._in_body, self._due = False, True, self.heard_at + BODY_SECONDS
        self._header_bytes, self._body_left = 0, int(headers.get(b"content-length", 0))
        return hot.begin(headers, self._body_left, expects) if hot else None

    def _pass_to_the_app(self, expects_continue: bool) -> None:
        url, lines = self.url, self.headers
        super().on_message_begin()  # makes the ASGI scope, which a hot request does without
        self.url, self.headers[:], self.expect_100_continue = url, lines, expects_continue
        super().on_headers_complete()

    def _decline_upgrade(self, version: str) -> None:
        """Java's client offers HTTP/2 unasked, and the parser skips the body of such a request.
        So the headers are parsed again, without the offer."""
        method = self.parser.get_method()
        if method == b"CONNECT":
            raise RulstreamError("CONNECT: this service is not a proxy")
        lines = [b"%s:%s\r\n" % line for line in self.headers if line[0] != b"upgrade"]
        first = b"%s %s HTTP/%s\r\n" % (method, self.url, version.encode())
        self._without_offer = b"".join([first, *lines, b"\r\n"])

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0  # from here it counts what follows a chunk: in the end, the trailers
        if self._hot:
            self._hot.add(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._in_body:  # an offer to upgrade
            return
        self._in_body, self._header_bytes = False, 0
        if self.cycle.response_complete:
            self._due = self.heard_at + IDLE_SECONDS
            return
        self._due = math.inf
        if self._hot:
            self._hot.submit()
        else:
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self._in_body:
            self._due = monotonic() + IDLE_SECONDS
        if self.flow.read_paused:
            self._parse_soon()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._parse_soon()
