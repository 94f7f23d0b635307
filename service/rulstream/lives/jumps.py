"""A reading far ahead of the one before it: the end of an outage, or a mistyped cycle or date.

Until another reading follows it closely, nobody can tell which. So it never makes the answer
better, and one that is beyond belief is set aside. Lives are laid end to end, in cycle order.
"""

import numpy as np

from rulstream.arrays import Flags, Ints

# A jump is longer than this many cycles, and than this many times the gap before it.
JUMP_CYCLES, JUMP_GAPS = 30, 5
BEYOND_BELIEF_CAPS = 2


def is_jump(gaps: Ints, gaps_before: Ints) -> Flags:
    jumps: Flags = gaps > np.maximum(JUMP_CYCLES, JUMP_GAPS * gaps_before)
    return jumps


def jumps(cycles: Ints, lengths: Ints) -> Ints:
    """For each reading, the length of the jump that leads to it, or 0."""
    gaps = np.diff(cycles, prepend=0)
    gaps[(lengths.cumsum() - lengths)[lengths > 0]] = 0
    return gaps * is_jump(gaps, np.roll(gaps, 1))


def beyond_belief(cycles: Ints, lengths: Ints, cap: int) -> Flags:
    """Which readings to set aside: a life's last, after a jump far longer than the model sees."""
    last = np.zeros(len(cycles), bool)
    last[lengths.cumsum()[lengths > 0] - 1] = True
    return last & (jumps(cycles, lengths) > BEYOND_BELIEF_CAPS * cap)


def set_aside_text(where: str) -> str:
    return (
        f"the reading at {where} lies far ahead of the rest, and is set aside until another "
        "follows it: withdraw it if it is mistyped"
    )
