"""Loops over a life's readings, compiled by numba, for what numpy can't do as a sequence.

A kernel is compiled at its first call, and kept on disk until its own file changes. So it calls
only kernels of that file, and a change to a constant that it imports needs `__pycache__` cleared.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """It releases the GIL, checks no index, and divides by zero as numpy does."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner_kernel(function: Function) -> Function:
    """A kernel that makes no arrays. Counting references to them would take most of its time."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "forceinline": True}
    return cast(Function, numba.njit(_nrt=False, **options)(function))
