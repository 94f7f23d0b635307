"""The two hot routes, answered straight from the HTTP parser.

A task, ASGI's messages and FastAPI's routing would cost more than all the rest of their work.
The same routes exist in FastAPI, for requests with a query or a packed body, and a property test
holds the two to the same replies.
"""

import asyncio
import re
import time
from typing import NamedTuple
from urllib.parse import unquote

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from rulstream.api.bodies import SMALL_BODY, check_size
from rulstream.api.fleet_paths import prefix_of
from rulstream.api.gate import HUNG_UP, Gate, count_request
from rulstream.api.headers import Headers
from rulstream.api.raw_reply import write_continue, write_json, write_problem
from rulstream.api.replies import encode
from rulstream.errors import RulstreamError
from rulstream.schemas import Prediction


class Route(NamedTuple):
    method: str
    path: str


PATH = re.compile(rb"(?:/fleets/([\w-]+))?/v1/engines/([^/?#\x80-\xff]+)/(readings|rul)")
ROUTES = {
    (b"POST", b"readings"): Route("POST", "/v1/engines/{engine_id}/readings"),
    (b"GET", b"rul"): Route("GET", "/v1/engines/{engine_id}/rul"),
}


class HotRequest:
    """Stands in for uvicorn's request cycle, so that a shutdown waits for it."""

    message_event = asyncio.Event()  # uvicorn sets this on a disconnect; nothing waits for it
    response_started = response_complete = disconnected = False
    keep_alive = _awaits_body = True

    @classmethod
    def match(
        cls, connection: HttpToolsProtocol, gate: Gate, headers: Headers
    ) -> "HotRequest | None":
        """The request whose headers were just read, if it is for a hot route."""
        found = PATH.fullmatch(connection.url)
        if found and (route := ROUTES.get((connection.parser.get_method(), found[3]))):
            fleet, engine_id = (found[1] or b"").decode(), unquote(found[2].decode())
            # To FastAPI, an encoded slash makes another path.
            plain = "/" not in engine_id and b"content-encoding" not in headers
            if plain and fleet in gate.hot_routes:
                return cls(connection, gate, fleet, route, engine_id)
        return None

    def __init__(
        self, connection: HttpToolsProtocol, gate: Gate, fleet: str, route: Route, engine_id: str
    ) -> None:
        self._started = time.perf_counter()
        self._connection, self._gate, self._fleet = connection, gate, fleet
        self._route, self._engine_id, self._body = route, engine_id, bytearray()

    def begin(self, headers: Headers, stated_length: int, expects_continue: bool) -> None:
        try:
            self._gate.access.check(self._route.method, headers)
            check_size(stated_length, SMALL_BODY)
        except RulstreamError as error:
            self._answer(error)
        if expects_continue and self._awaits_body:
            write_continue(self._connection)

    def add(self, chunk: bytes) -> None:
        if self._awaits_body:
            self._body += chunk
            try:
                check_size(len(self._body), SMALL_BODY)
            except RulstreamError as error:
                self._answer(error)

    def abandon(self, status: int) -> None:
        """The connection is ending. A request that was submitted is counted when it is done."""
        if self._awaits_body:
            self._awaits_body = False
            count_request(self._fleet, *self._route, status, self._started)

    def submit(self) -> None:
        self._awaits_body = False
        routes = self._gate.hot_routes[self._fleet]
        try:
            if self._route.method == "POST":
                routes.post_reading(self._engine_id, self._body, self._answer)
            else:
                routes.get_rul(self._engine_id, self._answer)
        except Exception as error:
            self._answer(error)

    def _answer(self, result: Prediction | Exception) -> None:
        connection, self._awaits_body = self._connection, False
        self.response_started = self.response_complete = True
        if connection.transport.is_closing():
            status = HUNG_UP
        elif isinstance(result, Exception):
            path = prefix_of(self._fleet) + self._route.path.format(engine_id=self._engine_id)
            problem = self._gate.refusal(result, path)
            status = problem.status_code
            write_problem(connection, problem, self.keep_alive)
        else:
            status = 200
            write_json(connection, encode(result), self.keep_alive)
        connection.on_response_complete()
        count_request(self._fleet, *self._route, status, self._started)
