"""The front door. Every request is checked, timed and has its errors worded here.

The two hot routes are then answered directly; FastAPI's routing would cost more than they do.
"""

import logging
import re
import time
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rulstream import metrics
from rulstream.api.access import Access
from rulstream.api.desk import Desk
from rulstream.api.wire import problem_reply, send_json
from rulstream.errors import Fault, InvalidInput, RulstreamError
from rulstream.readings import ENGINE_ID_RULE

logger = logging.getLogger(__name__)

HOT_PATH = re.compile(r"/v1/engines/([^/]+)/(readings|rul)")
HOT_ROUTES = {
    ("POST", "readings"): "/v1/engines/{engine_id}/readings",
    ("GET", "rul"): "/v1/engines/{engine_id}/rul",
}
METHODS = {"GET", "HEAD", "POST", "DELETE"}
HUNG_UP = 499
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
def _meters(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return metrics.REQUESTS.labels(method, route, status), metrics.REQUEST_SECONDS.labels(
        method, route
    )


class Gate:
    def __init__(self, app: ASGIApp, desk: Desk, access: Access) -> None:
        self._app = app
        self._desk = desk
        self._access = access
        self._logged: dict[int, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, method = time.perf_counter(), scope["method"]
        match = HOT_PATH.fullmatch(scope["path"])
        route = HOT_ROUTES.get((method, match[2])) if match else None
        try:
            self._access.check(scope)
            if route and match and not scope["query_string"]:
                if method == "POST":
                    await send_json(send, await self._desk.post_reading(match[1], receive))
                else:
                    await send_json(send, await self._desk.get_rul(match[1]))
                status = 200
            else:
                status = await self._route(scope, receive, send)
        except ClientDisconnect:
            status = HUNG_UP
        except Exception as error:
            status = await self._refuse(error, scope, receive, send)
        route = route or getattr(scope.get("route"), "path", "other")
        requests, seconds = _meters(method if method in METHODS else "other", route, status)
        requests.inc()
        seconds.observe(time.perf_counter() - started)
        return None

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> int:
        if scope["path"].startswith("/v1/engines/") and b"%2f" in scope["raw_path"].lower():
            raise InvalidInput(f"engine_id: {ENGINE_ID_RULE}")

        async def send_on(message: Message) -> None:
            if message["type"] == "http.response.start":
                scope["sent_status"] = message["status"]
                message["headers"] = [*message.get("headers", ()), *SECURITY_HEADERS]
            await send(message)

        await self._app(scope, receive, send_on)
        return int(scope.get("sent_status", HUNG_UP))

    async def _refuse(self, error: Exception, scope: Scope, receive: Receive, send: Send) -> int:
        if "sent_status" in scope:
            raise error  # too late for a reply: the server logs it and breaks the connection
        known = error if isinstance(error, RulstreamError) else Fault()
        status, detail = known.status, str(known)
        # At most one line a second for each status, however many requests fail.
        if status != 404 and time.monotonic() > self._logged.get(status, 0) + 1:
            self._logged[status] = time.monotonic()
            logger.log(
                logging.ERROR if status >= 500 else logging.INFO,
                "Request failed",
                exc_info=None if known is error else error,
                extra={"status": status, "path": scope["path"][:200], "detail": detail},
            )
        await problem_reply(status, detail)(scope, receive, send)
        return status
