"""An engineer's limit on one sensor, and what a site's history says of the way there."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from rulstream.arrays import Doubles, Floats
from rulstream.errors import InvalidInput

LARGEST = 1e30  # readings are float32
_WRITTEN = re.compile(r"([^<>]+)([<>])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


class Site(BaseModel):
    """A site's lives in a few numbers. Distances are from the limit, in the sensor's unit."""

    lives: int = Field(ge=0)
    length: FiniteFloat
    """The typical life's cycles, as far as it was seen."""
    opening: FiniteFloat
    """The typical distance at which a life begins."""
    noise: FiniteFloat
    swing: FiniteFloat
    """How far the typical life moved away from the limit again, as with the seasons."""
    pace: FiniteFloat
    fastest: FiniteFloat
    """The distance covered in a cycle: by the typical life, and by the fastest."""
    crossings: int = Field(ge=0)
    """The lives that stayed past the limit. The fields below describe those alone."""
    crossing_age: FiniteFloat
    crossing_spread: FiniteFloat
    """The standard deviation of the logarithm of their ages."""
    half_way: FiniteFloat
    near_end: FiniteFloat
    """The distance that was left at half of the life, and in its last sixth."""


class Limit(BaseModel):
    sensor: str
    comparison: Literal[">", "<"]
    value: Annotated[float, Field(gt=-LARGEST, lt=LARGEST)]
    site: Site | None = None

    def __str__(self) -> str:
        return f"{self.sensor}{self.comparison}{self.value:.10g}"

    @property
    def direction(self) -> int:
        """1 if the sensor rises to the limit, -1 if it falls."""
        return 1 if self.comparison == ">" else -1

    def distances(self, readings: Floats) -> Doubles:
        """How far inside the limit each reading is: below 0 is past it."""
        # The limit is rounded as the readings were, so a reading of 7.1 is not past 7.1.
        return self.direction * (float(np.float32(self.value)) - readings.astype(np.float64))


def parse_limit(text: str) -> Limit:
    """From a limit as people write it: `vibration>7.1` or `oil pressure < 0.9`."""
    found = _WRITTEN.fullmatch(text.strip())
    if not found or not abs(float(found[3])) < LARGEST:
        raise InvalidInput(
            f"{text!r} is not a limit. Give a sensor, > or <, and a number with no unit, "
            "such as 'vibration>7.1'; a shell needs the quotes"
        )
    comparison: Literal[">", "<"] = ">" if found[2] == ">" else "<"
    return Limit(sensor=found[1].strip(), comparison=comparison, value=float(found[3]))


def distinct(limits: Sequence[Limit]) -> list[Limit]:
    """Each limit once. A sensor may have one on each side, with room between them."""
    found: dict[tuple[str, int], Limit] = {}
    for limit in limits:
        same = found.setdefault((limit.sensor, limit.direction), limit)
        if same.value != limit.value:
            raise InvalidInput(
                f"the limits {same} and {limit} are on one side of a sensor: keep one"
            )
        other = found.get((limit.sensor, -limit.direction))
        if other and limit.direction * (limit.value - other.value) <= 0:
            raise InvalidInput(
                f"no value lies inside both {other} and {limit}. A limit says when the sensor is "
                "too high (>) or too low (<)"
            )
    return list(found.values())
