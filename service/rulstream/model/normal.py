"""What training found to be normal: all that a bundle keeps for its watch."""

from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat

VIEWS = 10
Positive = Annotated[FiniteFloat, Field(gt=0)]


class Pattern(BaseModel):
    """How the sensors move about healthy, and together, in one operating condition."""

    spread: list[Positive]
    """Each sensor's standard deviation over the training lives. The rest is in this unit."""
    mean: list[FiniteFloat]
    covariance: list[list[FiniteFloat]]


class Watch(BaseModel):
    patterns: list[Pattern]
    """One for each of the manifest's conditions."""
    own_levels: bool = False
    """Whether the patterns are of the moves from each life's first readings."""
    below: list[list[Positive]]
    above: list[list[Positive]]
    """[view][sensor]: how far a residual may go to each side. `model.watch` names the views."""
    memory: Positive
    """For how many cycles an engine's own past counts."""
    usual_gap: Positive
    """The cycles between two readings, where none is lost."""
    flicker: list[FiniteFloat]
    """A change up to this is only a sensor's last digit."""
    frozen_after: list[Positive]
    """The cycles without a change after which each sensor is frozen."""
    repeats: bool
    """Whether sound equipment ever repeats a whole reading."""

    def fits(self, conditions: int, sensors: int) -> bool:
        """The kernels check no index, so every size is checked here."""
        rows = [*self.below, *self.above, self.flicker, self.frozen_after]
        for one in self.patterns:
            rows += [one.spread, one.mean, *one.covariance]
        counts = len(self.patterns), len(self.below), len(self.above)
        return (
            counts == (conditions, VIEWS, VIEWS)
            and all(len(row) == sensors for row in rows)
            and all(len(one.covariance) == sensors for one in self.patterns)
        )
