"""Reviews on dates, for engines whose readings have times."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from rulstream.arrays import Doubles
from rulstream.errors import InvalidInput
from rulstream.planning.terms import MOST_REVIEWS

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "min": MINUTE, "s": 1}
USUAL_INTERVALS = (WEEK, DAY, HOUR, 10 * MINUTE, MINUTE, 10, 1)
LONGEST = 3660 * DAY
SATURDAY = 5
# A date stands for its noon, which no change of the clocks skips or repeats.
NOON = time(12)


def parse_term(name: str, text: str) -> int | timedelta:
    """A bare number counts cycles; one with a unit is calendar time."""
    found = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(UNITS)})?", text.strip())
    if found and not found[2] and float(found[1]).is_integer():
        return int(float(found[1]))
    if found and found[2] and (seconds := float(found[1]) * UNITS[found[2]]) <= LONGEST:
        return timedelta(seconds=round(seconds))
    raise InvalidInput(
        f"{name}: give whole cycles, or up to ten years in s, min, h, d or w, as in 10 or 7d"
    )


def term_name(span: timedelta) -> str:
    seconds = int(span.total_seconds())
    unit = next(one for one in ("d", "h", "min", "s") if seconds % UNITS[one] == 0)
    return f"{seconds // UNITS[unit]}{unit}"


def parse_first_review(text: str, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or not 1900 <= moment.year <= 2200:
        raise InvalidInput("first_review: give a date or a time, as in 2027-03-01")
    if len(text) <= len("2027-03-01"):
        return datetime.combine(moment, NOON, zone)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def usual_interval(seconds: float) -> timedelta:
    """The longest round interval that is no longer than this."""
    return timedelta(seconds=next((one for one in USUAL_INTERVALS if one <= seconds), 1))


@dataclass(frozen=True)
class Calendar:
    """When each review is held, and when its visits are. The last is the plan's horizon."""

    reviews: Doubles
    visits: Doubles

    @classmethod
    def of(
        cls,
        as_of: datetime,
        every: timedelta,
        lead: timedelta,
        first: datetime | None,
        sight: float,
    ) -> Self:
        """The reviews from `as_of` on whose visits lie within `sight` seconds of it."""
        first = first or _first_by_default(as_of, every)
        # A review of earlier today is still today's review.
        start = datetime.combine(as_of, time(), as_of.tzinfo) if _is_days(every) else as_of
        past = max(0, math.floor((start - first) / every))
        moments = (_after(first, every, n) for n in range(past, past + MOST_REVIEWS + 2))
        reviews, visits = [], []
        for review in moments:
            visit = _after(review, lead, 1).timestamp()
            if visit - as_of.timestamp() >= min(sight, 10 * LONGEST):
                break
            if review >= start:
                reviews.append(review.timestamp())
                visits.append(visit)
        return cls(np.array(reviews[: MOST_REVIEWS + 1]), np.array(visits[: MOST_REVIEWS + 1]))


def _first_by_default(as_of: datetime, every: timedelta) -> datetime:
    if not _is_days(every):
        return as_of
    day: date = as_of.date()
    if every.days % 7 == 0 and day.weekday() >= SATURDAY:  # or all would fall on weekends
        day += timedelta(7 - day.weekday())
    return datetime.combine(day, NOON, as_of.tzinfo)


def _is_days(span: timedelta) -> bool:
    return span.total_seconds() % DAY == 0


def _after(moment: datetime, span: timedelta, times: int) -> datetime:
    """Whole days follow the zone's clocks. Other spans keep their length when the clocks change."""
    if _is_days(span):
        return moment + times * span
    return (moment.astimezone(UTC) + times * span).astimezone(moment.tzinfo)
