"""A life's last reading, if it lies over two caps after the one before, may be mistyped.

It is set aside until another reading follows it, and meanwhile the engine is not called healthy.
"""

import numpy as np

from rulstream.arrays import Flags, Ints

BEYOND_BELIEF_CAPS = 2


def beyond_belief(cycles: Ints, lengths: Ints, cap: int) -> Flags:
    """Which readings to set aside, of lives laid end to end in cycle order."""
    aside, lasts = np.zeros(len(cycles), bool), lengths.cumsum()[lengths > 1] - 1
    aside[lasts] = cycles[lasts] - cycles[lasts - 1] > BEYOND_BELIEF_CAPS * cap
    return aside


def set_aside_text(where: str) -> str:
    """`where` is the reading's time, or as in "cycle 600"."""
    return (
        f"the reading at {where} lies far ahead of the rest, and is set aside until another "
        "follows it: withdraw it if it is mistyped"
    )
