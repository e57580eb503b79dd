"""Memory for tables that kernels read at random places, and giving memory back."""

import ctypes
import mmap
from contextlib import suppress

import numpy as np


def zeros_on_huge_pages(count: int, dtype: type[np.generic]) -> np.ndarray:
    """Return zeros that start at a page border, on huge pages where the system has them.

    With ordinary pages, nearly every lookup in a large table would cost a walk of the page table.
    """
    pages = mmap.mmap(-1, count * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype)


def release_freed_memory() -> None:
    """Make glibc give freed memory back. It keeps that for reuse, but a very large array seldom fits the gaps."""
    with suppress(AttributeError, OSError, TypeError):  # Other C libraries lack the function.
        ctypes.CDLL(None).malloc_trim(0)
