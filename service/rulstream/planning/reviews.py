"""A planner's terms as a series of reviews: so many cycles apart, or on dates."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from rulstream.arrays import Doubles, Ints
from rulstream.errors import InvalidInput
from rulstream.model.bundle import Manifest
from rulstream.planning.calendar import Calendar, term_name, usual_interval
from rulstream.planning.terms import FAILURE_COST, Terms, usual_review_every


@dataclass(frozen=True)
class PlanRequest:
    """A term that is an int counts cycles."""

    failure_cost: float = FAILURE_COST
    review_every: int | timedelta | None = None
    lead: int | timedelta = 0
    first_review: datetime | None = None
    slots: int | None = None
    prefer_calendar: bool = False


def zone_of(manifest: Manifest) -> ZoneInfo:
    return ZoneInfo(manifest.timing.timezone if manifest.timing else "UTC")


class CountedReviews:
    """Each engine counts from its own last reading, so a review has no one date."""

    def __init__(self, terms: Terms, times: Doubles, paces: Doubles) -> None:
        self.terms, self._times, self._paces = terms, times, paces
        self.due_in: Ints = terms.reviews
        self.review_every: int | str = terms.review_every
        self.lead: int | str = terms.lead
        self.review_times = self.visit_times = np.full(len(self.due_in), np.nan)
        self.unpaced = 0

    def cycles_to_visits(self, rows: slice) -> Doubles:
        """From each engine's last reading: [engines, reviews], or one row for all."""
        return (self.due_in + self.terms.lead)[None].astype(np.float64)

    def times_of(self, rows: Ints, reviews: Ints) -> tuple[Doubles, Doubles]:
        """Of these engines' reviews, and of their visits."""
        due = self._times[rows] + self._paces[rows] * self.due_in[reviews]
        return due, due + self._paces[rows] * self.terms.lead


class DatedReviews:
    """Each engine is taken to run on at its own pace, from its last reading to the visit."""

    def __init__(
        self, manifest: Manifest, asked: PlanRequest, as_of: float, heard: Doubles, paces: Doubles
    ) -> None:
        pace = _usual_pace(manifest, paces)
        every = asked.review_every
        if every is None:
            every = usual_interval(usual_review_every(manifest.cap) * pace)
        lead = asked.lead or timedelta()
        if not isinstance(every, timedelta) or not isinstance(lead, timedelta):
            raise InvalidInput(
                "review_every and lead: by the calendar, give both a unit, as in 7d and 14d. "
                "Bare numbers count cycles, and take no first_review"
            )
        if not every:
            raise InvalidInput("review_every must be more than 0")
        today = datetime.fromtimestamp(as_of, zone_of(manifest))
        calendar = Calendar.of(today, every, lead, asked.first_review, manifest.cap * pace)
        if len(calendar.reviews) < 2:
            sight = timedelta(seconds=manifest.cap * pace)
            raise InvalidInput(
                f"first_review, lead and review_every must put the second visit less than "
                f"{sight / timedelta(1):.3g} days after {today:%Y-%m-%d}: the model sees no further"
            )
        self.review_times, self.visit_times = calendar.reviews, calendar.visits
        self.review_every: int | str = term_name(every)
        self.lead: int | str = term_name(lead)
        in_cycles = [round(span.total_seconds() / pace) for span in (every, lead)]
        self.terms = Terms(asked.failure_cost, max(1, in_cycles[0]), in_cycles[1], manifest.cap)
        self.due_in: Ints = np.ceil((calendar.reviews - as_of) / pace).astype(np.int64).clip(min=0)
        first_day = datetime.fromtimestamp(calendar.reviews[0], today.tzinfo).date()
        if every.days and first_day == today.date():
            self.due_in[0] = 0
        self._as_of, self._heard = as_of, heard
        self._paces = np.where(np.isnan(paces), pace, paces)
        self.unpaced = int(np.isnan(paces).sum())

    def cycles_to_visits(self, rows: slice) -> Doubles:
        seconds = np.maximum(self.visit_times, self._as_of) - self._heard[rows, None]
        cycles: Doubles = (seconds / self._paces[rows, None]).clip(min=0)
        return cycles

    def times_of(self, rows: Ints, reviews: Ints) -> tuple[Doubles, Doubles]:
        return self.review_times[reviews], self.visit_times[reviews]


Reviews = CountedReviews | DatedReviews


def choose_reviews(
    manifest: Manifest, asked: PlanRequest, as_of: float, facts: np.ndarray
) -> Reviews:
    every, lead, paces = asked.review_every, asked.lead, facts["pace"]
    if isinstance(every, timedelta) or isinstance(lead, timedelta) or asked.first_review:
        return DatedReviews(manifest, asked, as_of, facts["heard"], paces)
    if asked.prefer_calendar and every is None and not lead and has_dates(manifest, paces):
        return DatedReviews(manifest, asked, as_of, facts["heard"], paces)
    terms = Terms.of(manifest.cap, asked.failure_cost, every, lead)
    return CountedReviews(terms, facts["time"], paces)


def has_dates(manifest: Manifest, paces: Doubles) -> bool:
    return bool(manifest.timing or np.isfinite(paces).any())


def _usual_pace(manifest: Manifest, paces: Doubles) -> float:
    """Calendar seconds for each cycle."""
    if np.isfinite(paces).any():
        return float(np.nanmedian(paces))
    if manifest.timing:
        return manifest.timing.step_seconds
    raise InvalidInput(
        "review_every, lead and first_review: no engine has two readings with times, so there is "
        "no calendar to plan by. Give bare numbers, which count cycles"
    )
