"""The decorators that compile kernels and their helpers."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from transforms.compat.numba import cache_on_disk, compile_without_reference_counts


@cache
def _sources_stamp() -> bytes:
    """Hash every file in this folder, because a kernel's machine code includes helpers from other files."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):  # No folder is writable, or the package is zipped.
        cache_on_disk(compiled, stamp=_sources_stamp())
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is inlined into them, and must allocate nothing."""
    return compile_without_reference_counts(function, error_model="numpy", forceinline=True)
