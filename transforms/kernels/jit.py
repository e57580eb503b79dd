"""The decorators that compile kernels and their helpers."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from transforms.compat.numba import cache_on_disk, compile_without_reference_counts

_KERNEL_IMPORT = re.compile(r"^from transforms\.kernels\.([\w.]+) import", re.MULTILINE)


@cache
def sources_stamp(path: Path) -> bytes:
    """Hash a file and the kernel files that it imports, because a kernel's machine code includes their helpers."""
    source = path.read_text(encoding="utf-8")
    imported = [Path(__file__).parent / f"{name.replace('.', '/')}.py" for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256(source.encode() + b"".join(map(sources_stamp, imported))).digest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the machine code on disk where that is possible."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):  # No folder is writable, or the package is zipped.
        cache_on_disk(compiled, stamp=sources_stamp(Path(function.__code__.co_filename)))
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is inlined into them, and must allocate nothing."""
    return compile_without_reference_counts(function, error_model="numpy", forceinline=True)
