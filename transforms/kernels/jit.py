"""How kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


@cache
def _sources_stamp() -> bytes:
    folder = Path(__file__).parent
    paths = [*sorted(folder.glob("*.py")), folder.parent / "unicode.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


class _KernelCache(FunctionCache):
    """Numba's own looks at the kernel's file alone, so after an upgrade it could keep an old helper's code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, _sources_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load its whole compiler, for half a second. Machine code needs only the allocator."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):  # no folder is writable, or the package is zipped
        compiled._cache = _KernelCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that kernels call and that allocates nothing.

    It goes without Numba's reference counting, which costs two atomic operations an array a call.
    """
    return numba.njit(
        error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)
