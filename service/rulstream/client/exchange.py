"""One request to the service, with its retries and errors, but with no input or output.

A plan is a generator. It yields a request and is sent the response or the transport's error, or
yields the seconds to wait. `Client` and `AsyncClient` differ only in how they carry plans out.
"""

import copy
import itertools
import os
import random
import re
from collections.abc import Generator, Mapping
from typing import Any, Self, TypeVar

import httpx
import orjson

from rulstream import errors
from rulstream.errors import InvalidInput, RulstreamError, Unavailable

DEFAULT_URL = "http://127.0.0.1:8000"
FIRST_WAIT, LONGEST_WAIT = 0.1, 5.0
# The service's own 503, and what a proxy answers while the service is away or busy.
RETRIED = {429, 502, 503, 504}
ERRORS = {
    kind.status: kind
    for kind in (
        errors.Unauthorized,
        errors.Forbidden,
        errors.NotFound,
        errors.Conflict,
        errors.TooLarge,
        errors.UnsupportedMedia,
        errors.InvalidInput,
    )
}
_FLEET = re.compile(r"/fleets/([^/]+)$")

T = TypeVar("T")
Answer = httpx.Response | httpx.RequestError | None
Plan = Generator[httpx.Request | float, Answer, T]


class Exchange:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 6,
    ) -> None:
        """`url` and `api_key` default to RULSTREAM_URL and RULSTREAM_API_KEY."""
        self._base = _parse_url(url or os.environ.get("RULSTREAM_URL") or DEFAULT_URL)
        self._retries = retries
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, 5))
        self._headers = {}
        # While keys are rotated, the service's variable holds two.
        if key := (api_key or os.environ.get("RULSTREAM_API_KEY", "").split(",")[0]).strip():
            if not (key.isascii() and key.isprintable()):
                raise InvalidInput("the API key may hold only printable ASCII characters")
            self._headers["Authorization"] = f"Bearer {key}"
        self._connect()

    def _connect(self) -> None:
        raise NotImplementedError

    @property
    def url(self) -> str:
        """Without a user or password."""
        return str(self._base.copy_with(userinfo=b"")).rstrip("/")

    @property
    def fleet_name(self) -> str:
        """Empty for the fleet at the service's root."""
        found = _FLEET.search(self._base.path)
        return found[1] if found else ""

    def of_fleet(self, name: str) -> Self:
        """A client of another fleet of the same service. It shares this one's connections."""
        other, root = copy.copy(self), _FLEET.sub("", self._base.path).rstrip("/")
        other._base = self._base.copy_with(path=f"{root}/fleets/{name}" if name else root)
        return other

    @property
    def _uses_proxies(self) -> bool:
        return self._base.host not in ("127.0.0.1", "localhost", "::1")

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        content_type: str = "application/json",
        *,
        once: bool = False,
    ) -> Plan[Any]:
        """The reply's JSON. A request that is not safe to send twice must be sent `once`."""
        request = httpx.Request(
            method,
            str(self._base).rstrip("/") + path,
            params={name: value for name, value in (query or {}).items() if value is not None},
            headers=self._headers | ({"Content-Type": content_type} if body else {}),
            content=body,
            extensions={"timeout": self._timeout.as_dict()},
        )
        for attempt in itertools.count():
            answer = yield request
            assert answer is not None
            if isinstance(answer, httpx.Response) and answer.status_code not in RETRIED:
                return self._reply(answer)
            if once or attempt >= self._retries:
                break
            yield _wait(answer, attempt)
        if isinstance(answer, httpx.Response):
            raise Unavailable(self._explanation(answer))
        raise Unavailable(
            f"no answer from {self.url} ({answer or type(answer).__name__}). "
            "Is `rulstream serve` running there?"
        ) from answer

    def _reply(self, response: httpx.Response) -> Any:
        if not response.is_success and not _lists_rejections(response):
            error = ERRORS.get(response.status_code, RulstreamError)(self._explanation(response))
            error.status = response.status_code
            raise error
        try:
            return None if response.status_code == 204 else orjson.loads(response.content)
        except orjson.JSONDecodeError as error:
            raise RulstreamError(
                f"{self.url} is not a rulstream service: it sent no JSON"
            ) from error

    def _explanation(self, response: httpx.Response) -> str:
        try:
            return str(orjson.loads(response.content)["detail"])
        except (orjson.JSONDecodeError, KeyError, TypeError):
            return f"{self.url} answered {response.status_code} {response.reason_phrase}"


def _lists_rejections(response: httpx.Response) -> bool:
    """Whether this is a bulk reply with no good row, which callers treat as any with bad rows."""
    try:
        return isinstance(orjson.loads(response.content)["rejected"], list)
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return False


def _parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 2**16:
        raise InvalidInput(f"the service's address must be a URL like {DEFAULT_URL}")
    return url.copy_with(path=url.path.rstrip("/"), query=None, fragment=None)


def _wait(answer: Answer, attempt: int) -> float:
    """Twice as long each time, jittered so that clients don't return together."""
    wait: float = min(FIRST_WAIT * 2**attempt, LONGEST_WAIT) * random.uniform(0.5, 1)
    asked = answer.headers.get("Retry-After", "") if isinstance(answer, httpx.Response) else ""
    return wait + min(int(asked), 60) if asked.isdecimal() else wait
