"""How the training fleet wore out, in the few statistics that the simulator needs."""

from pydantic import BaseModel


class Wear(BaseModel):
    life_lengths: list[float]
    """Evenly spaced quantiles of the training lives, in cycles."""
