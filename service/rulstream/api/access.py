"""Who may ask what: keys, and without keys a guard against other sites' pages."""

import hashlib
import hmac
import ipaddress
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from rulstream.api.headers import Headers
from rulstream.errors import Forbidden, Unauthorized
from rulstream.worker.options import ServeOptions

OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
READ_METHODS = {"GET", "HEAD"}


def is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith("/static/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(64)
def _names_this_machine(host_header: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header.decode()}").hostname or "")
    except ValueError:
        return False


def _digests(keys: Sequence[str]) -> list[bytes]:
    return [hashlib.sha256(key.encode()).digest() for key in keys]


class Access:
    def __init__(self, options: ServeOptions) -> None:
        self._write_keys, self._read_keys = _digests(options.api_key), _digests(options.read_key)
        self._keyed = bool(options.api_key or options.read_key)
        self._behind_proxy = options.behind_proxy

    def check(self, method: str, headers: Headers) -> None:
        if self._keyed:
            self._check_key(headers.get(b"authorization", b""), method)
        else:
            self._check_site(headers)

    def may_write(self, headers: Headers) -> bool:
        try:
            self.check("POST", headers)
        except Forbidden:
            return False
        return True

    def _check_key(self, authorization: bytes, method: str) -> None:
        scheme, _, key = authorization.partition(b" ")
        # Digests are all of one length, so the time to compare them betrays no key's length.
        offered = hashlib.sha256(key.strip()).digest()
        writes = sum(hmac.compare_digest(offered, known) for known in self._write_keys)
        reads = sum(hmac.compare_digest(offered, known) for known in self._read_keys)
        if scheme.lower() != b"bearer" or not (writes or reads):
            raise Unauthorized("send a valid key in the header Authorization: Bearer KEY")
        if not writes and method not in READ_METHODS:
            raise Forbidden("this key can only read")

    def _check_site(self, headers: Headers) -> None:
        host = headers.get(b"host", b"localhost")
        # A site can point its own name at 127.0.0.1, and is then of the same origin.
        if not self._behind_proxy and not _names_this_machine(host):
            raise Forbidden(
                "Host: without a key only localhost is served; set --api-key or --behind-proxy"
            )
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        if site is not None:
            foreign = site not in (b"same-origin", b"none")
        else:  # browsers send that header only to HTTPS and localhost
            foreign = origin is not None and origin.partition(b"://")[2] != host
        if foreign:
            raise Forbidden("Origin: pages from other sites can't use a service that has no key")
