"""Loops over a life's readings, compiled by numba, for what numpy can't do as a sequence."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compiled at its first call, and kept on disk until its own file changes.

    So a kernel calls only kernels of its own file. It releases the GIL, and divides as numpy does.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner_kernel(function: Function) -> Function:
    """A kernel that makes no arrays. Counting references to them would take most of its time."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(Function, compiled(function))
