"""What HTTP/1.1 asks of headers, beyond the grammar that the parser checks (RFC 9112)."""

import re
from functools import lru_cache

from rulstream.errors import RulstreamError

HeaderLines = list[tuple[bytes, bytes]]
Headers = dict[bytes, bytes]

_HOST = re.compile(rb"(?:[\w.~%!$&'()*+,;=-]*|\[[\w:.%-]+\])(?::\d*)?")
_is_host = lru_cache(16)(_HOST.fullmatch)
# With two of these, a proxy and the service could each believe another one.
_ONLY_ONCE = (b"host", b"transfer-encoding", b"authorization")


def check_headers(version: str, lines: HeaderLines) -> Headers:
    """The headers by name, if the request is fit to be answered."""
    headers = dict(lines)
    if len(headers) < len(lines):
        names = [name for name, _ in lines]
        for name in _ONLY_ONCE:
            if names.count(name) > 1:
                raise RulstreamError(f"{name.decode().title()}: send this header only once")
    if version != "1.1" and version != "1.0":
        raise RulstreamError(f"HTTP/{version} is not served: use HTTP/1.1")
    host = headers.get(b"host")
    if not (version == "1.0" if host is None else _is_host(host)):
        raise RulstreamError("Host: send this header, with the service's name or address")
    coding = headers.get(b"transfer-encoding")
    if coding is not None and (version == "1.0" or coding.lower() != b"chunked"):
        raise RulstreamError("Transfer-Encoding: only chunked is read, and only in HTTP/1.1")
    return headers
