"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    try:
        return numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(nogil=True, error_model="numpy")(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that kernels call and that allocates nothing.

    It goes without Numba's reference counting, which costs two atomic operations an array a call.
    """
    return numba.njit(
        error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)
