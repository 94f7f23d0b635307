"""The front door. Every request is checked, timed and has its errors worded here."""

import logging
import time
from collections.abc import Mapping
from functools import cache
from urllib.parse import unquote

from prometheus_client import Counter, Histogram
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rulstream import metrics
from rulstream.api.access import Access, is_open
from rulstream.api.bodies import SMALL_BODY, read_body
from rulstream.api.fleet_paths import split_fleet
from rulstream.api.hot_routes import HotRoutes
from rulstream.api.replies import problem_reply
from rulstream.api.site_routes import WEB_FOLDER
from rulstream.errors import Fault, InvalidInput, NotFound, RulstreamError
from rulstream.readings import ENGINE_ID_RULE

logger = logging.getLogger(__name__)

METHODS = {"GET", "HEAD", "POST", "PATCH", "DELETE"}
HUNG_UP = 499  # counted for a client that left before its reply, as nginx does
SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-cache"),
    (
        b"content-security-policy",
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        b"frame-ancestors 'self'",
    ),
]


@cache
def _meters(fleet: str, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    labels = fleet, method, route
    return metrics.REQUESTS.labels(*labels, status), metrics.REQUEST_SECONDS.labels(*labels)


def count_request(fleet: str, method: str, route: str, status: int, started: float) -> None:
    requests, seconds = _meters(fleet, method if method in METHODS else "other", route, status)
    requests.inc()
    seconds.observe(time.perf_counter() - started)


class Gate:
    def __init__(
        self, apps: Mapping[str, ASGIApp], hot_routes: Mapping[str, HotRoutes], access: Access
    ) -> None:
        """Both are by fleet. The root has an app even where every fleet is named."""
        self._apps = apps
        self.hot_routes = hot_routes
        self.access = access
        self._logged: dict[int, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            scope["state"]["gate"] = self  # each connection finds it there, for the hot routes
            return await self._apps[""](scope, receive, send)

        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                scope.setdefault("sent_status", message["status"])
                message["headers"] = [*message.get("headers", ()), *SECURITY_HEADERS]
            await send(message)

        started, whole_path = time.perf_counter(), scope["path"]
        fleet, within = split_fleet(scope["raw_path"])
        if fleet and fleet in self._apps:
            scope["raw_path"], scope["path"] = within, unquote(within.decode())
        scope["fleet"] = fleet if fleet in self._apps else ""
        try:
            app = await self._app_for(fleet, within, scope, receive)
            await app(scope, receive, send_secured)
        except ClientDisconnect:
            pass
        except Exception as error:
            if "sent_status" in scope:
                raise  # too late for a reply: the server logs it and breaks the connection
            await self.refusal(error, whole_path)(scope, receive, send_secured)
        route = getattr(scope.get("route"), "path", "other")
        status = scope.get("sent_status", HUNG_UP)
        return count_request(scope["fleet"], scope["method"], route, status, started)

    async def _app_for(self, fleet: str, within: bytes, scope: Scope, receive: Receive) -> ASGIApp:
        is_known = fleet == scope["fleet"]
        from_browser = b"text/html" in dict(scope["headers"]).get(b"accept", b"")
        if fleet and not within and (is_known or from_browser):
            return RedirectResponse(f"./{fleet}/", 308)  # the page's addresses are relative to it
        if not is_known and within == b"/" and from_browser:
            return FileResponse(WEB_FOLDER / "no-fleet.html", 404)
        await self._check(scope, receive)
        if not is_known:
            raise NotFound(f"there is no fleet {fleet[:60]!r}; /v1/fleets lists them")
        return self._apps[fleet]

    async def _check(self, scope: Scope, receive: Receive) -> None:
        if not is_open(scope["path"]):
            self.access.check(scope["method"], dict(scope["headers"]))
        if scope["path"].startswith("/v1/engines/") and b"%2f" in scope["raw_path"].lower():
            raise InvalidInput(f"engine_id: {ENGINE_ID_RULE}")
        if scope["method"] not in ("POST", "PATCH"):
            # The body has no use, but a request that proves malformed must not have been acted on.
            await read_body(Request(scope, receive), SMALL_BODY)

    def refusal(self, error: Exception, path: str) -> Response:
        known = error if isinstance(error, RulstreamError) else Fault()
        status, detail = known.status, str(known)
        # At most one line a second for each status, however many requests fail.
        if status != 404 and time.monotonic() > self._logged.get(status, 0) + 1:
            self._logged[status] = time.monotonic()
            logger.log(
                logging.ERROR if status >= 500 else logging.INFO,
                "Request failed",
                exc_info=None if known is error else error,
                extra={"status": status, "path": path[:200], "detail": detail},
            )
        return problem_reply(status, detail)
