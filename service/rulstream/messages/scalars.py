"""Times and numbers as gateways write them."""

import math
import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from rulstream.errors import InvalidInput
from rulstream.messages.fields import Target
from rulstream.readings import MAX_TIME, MAX_VALUE, MIN_TIME, timestamp

# From 1973 to 2200, counts of seconds, milliseconds, microseconds and nanoseconds don't overlap.
# A smaller count is the time since a device started, or that of a clock that was never set.
EARLIEST_COUNT = 1e8
PER_SECOND = (1, 10**3, 10**6, 10**9)
LONGEST_TEXT = 60
TIME_FORMS = "RFC 3339, or seconds, milliseconds, microseconds or nanoseconds since 1970"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_NO_VALUE = re.compile(r"|-+|n/?a|[+-]?(nan|inf|infinity)|null|none|unavailable|unknown", re.I)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}")
_FIVE_YEARS = 5 * 365 * 86_400


def shown(sent: object) -> str:
    if isinstance(sent, list | dict):
        return "a list" if isinstance(sent, list) else "an object"
    return repr(sent[:40]) if isinstance(sent, str) else repr(sent)[:40]


def unquoted(sent: object) -> object:
    """The number that a text spells. Anything else stays as it is."""
    if type(sent) is str and len(sent) <= LONGEST_TEXT and _NUMBER.fullmatch(text := sent.strip()):
        return int(text) if text.isdecimal() else float(text)
    return sent


def value_for(target: Target, sent: object) -> object:
    """A word for a text setting, or else a number. None if it is missing."""
    if type(sent) is float and -MAX_VALUE <= sent <= MAX_VALUE:
        return sent
    if sent is None or (target.takes_words and not isinstance(sent, list)):
        return sent
    number = unquoted(sent)
    if type(number) is float or type(number) is int:
        if abs(number) <= MAX_VALUE:
            return number
    elif type(sent) is bool and target.takes_booleans:
        return int(sent)
    elif type(sent) is str and _NO_VALUE.fullmatch(sent.strip()):
        return None
    raise InvalidInput(f"{target.name}: {shown(sent)} is not a finite number")


def time_text(sent: object, zone: tzinfo | None, zone_option: str) -> str:
    """RFC 3339 in UTC."""
    if not isinstance(sent, (str, int, float)) or (type(sent) is str and len(sent) > LONGEST_TEXT):
        raise InvalidInput(f"time: use {TIME_FORMS}")
    return _time_text(sent, zone, zone_option)


@lru_cache(4096)
def _time_text(sent: str | float, zone: tzinfo | None, zone_option: str) -> str:
    count = unquoted(sent)
    if isinstance(count, int | float):
        seconds = _seconds(count)
    else:
        try:
            moment = datetime.fromisoformat(str(sent).strip().upper().replace(" UTC", "Z"))
        except ValueError:
            raise InvalidInput(f"time: {shown(sent)} is not {TIME_FORMS}") from None
        seconds = (moment if moment.tzinfo else _in_zone(moment, zone, zone_option)).timestamp()
    if not MIN_TIME <= seconds <= MAX_TIME:
        raise InvalidInput(f"time: {shown(sent)} is not a time of our day. Use {TIME_FORMS}")
    return timestamp(seconds)


def _seconds(count: float) -> float:
    for unit in PER_SECOND:
        if EARLIEST_COUNT * unit <= count <= MAX_TIME * unit:
            return count / unit
    return math.nan


def _in_zone(moment: datetime, zone: tzinfo | None, zone_option: str) -> datetime:
    if zone is None:
        raise InvalidInput(
            f"time: should end in its offset from UTC, such as Z or +01:00; or give {zone_option}"
        )
    first, second = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if zone is not UTC and first.utcoffset() != second.utcoffset():
        raise InvalidInput(f"time: the clocks of {zone} change at {moment}, so it needs its offset")
    return first


def looks_like_a_time(sent: object, now: float) -> bool:
    count = unquoted(sent)
    if isinstance(count, int | float):
        return abs(_seconds(count) - now) < _FIVE_YEARS
    return isinstance(sent, str) and bool(_DATE.match(sent))
