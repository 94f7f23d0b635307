"""Every failure that a user can cause or must act on, each with its HTTP status."""


class RulstreamError(Exception):
    """The message names the cause and the way out, and is shown without a traceback."""

    status = 400


class Unauthorized(RulstreamError):
    status = 401


class Forbidden(RulstreamError):
    status = 403


class NotFound(RulstreamError):
    status = 404


class Conflict(RulstreamError):
    status = 409


class TooLarge(RulstreamError):
    status = 413


class UnsupportedMedia(RulstreamError):
    status = 415


class InvalidInput(RulstreamError):
    status = 422


class Fault(RulstreamError):
    status = 500

    def __init__(self, detail: str = "a fault in rulstream; its log has the cause") -> None:
        super().__init__(detail)


class Unavailable(RulstreamError):
    """The store is out of reach or the queue is full. The same request is safe to send again."""

    status = 503


class CannotStart(RulstreamError):
    """The bundle, device, store or options can't be served."""
