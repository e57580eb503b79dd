"""The private names of Numba that the kernels use. tests/transforms/compat/test_numba.py checks each."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils, codegen, config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

__all__ = ["cache_on_disk", "cgutils", "compile_without_reference_counts", "cpu_has"]  # intrinsics need cgutils


class _StampedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any], stamp: bytes) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load machine code with only the allocator. Numba would first load its compiler, for half a second."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def cache_on_disk(compiled: Any, *, stamp: bytes) -> None:
    """Keep a function's machine code on disk for as long as `stamp` stays the same.

    Numba's `cache=True` looks only at the function's own file, so after an upgrade it could run an old helper's code.
    """
    compiled._cache = _StampedCache(compiled.py_func, stamp)


def compile_without_reference_counts(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that allocates nothing. Reference counts cost two atomic operations for each array passed."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


def cpu_has(feature: str) -> bool:
    """Return whether the processor that Numba compiles for has a feature, such as "sse4.2"."""
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return f"+{feature}" in features.split(",")
