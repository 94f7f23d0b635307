"""Loops over a life's readings, compiled by numba, for what numpy can't do as a sequence.

A kernel is compiled at its first call, and kept on disk until its own file changes. So it calls
only kernels of that file, and a change to a constant that it imports needs `__pycache__` cleared.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., object])
Number = TypeVar("Number", bound=np.generic)


def kernel(function: Function, **options: bool) -> Function:
    """It releases the GIL, checks no index, and divides by zero as numpy does."""
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    with suppress(RuntimeError):  # no folder can be written to, so each start compiles it
        compiled.enable_caching()
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no arrays. Counting references to them would take most of its time."""
    return kernel(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels may call. A way in from Python is slow to compile."""
    return kernel(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def plain(array: NDArray[Any], dtype: type[Number]) -> NDArray[Number]:
    """As kernels take it. For a strided or read-only array, one would be compiled anew."""
    if array.dtype == dtype and array.flags.carray:
        return array
    return np.array(array, dtype, order="C")
