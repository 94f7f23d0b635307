"""How a timed bundle turns samples into cycles."""

from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat


class RunningRule(BaseModel, frozen=True):
    """A sample is of a running machine while this holds, as in `flow>10`."""

    column: str
    comparison: Literal[">", ">=", "<", "<=", "=", "!="]
    value: FiniteFloat


class Witness(BaseModel, frozen=True):
    """A sensor that tells running from standing: it reads as running between these values."""

    column: str
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None


class Timing(BaseModel, frozen=True):
    step_seconds: FiniteFloat = Field(gt=0)
    """A cycle is one step in which the machine ran. Steps lie on a fixed grid in `timezone`."""
    timezone: str = "UTC"
    running: RunningRule | None = None
    witnesses: tuple[Witness, ...] | None = None
    """A machine whose rule says that it stands is running if most of these say so. None if
    training did not look for them."""
