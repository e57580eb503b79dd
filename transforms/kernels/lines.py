"""Finding lines in bytes."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.windows import WINDOW, bytes_within

_LF, _CR = 10, 13
PAGE = 1 << 17


@kernel
def count_line_ends(data: np.ndarray, page: int) -> np.ndarray:
    """Count the LFs in each `page` bytes."""
    counts = np.zeros((len(data) + page - 1) // page, np.int32)
    for index in range(len(counts)):
        count = np.int32(0)
        for at in range(np.uint64(index * page), np.uint64(min((index + 1) * page, len(data)))):
            count = np.int32(count + np.int32(data[at] == _LF))
        counts[index] = count
    return counts


@helper
def _find_ends(data: np.ndarray, at: int, ends: np.ndarray) -> int:
    """Write the places of the LFs from `at` on, as many as fit, and return their number."""
    count = 0
    while at < len(data) and count < len(ends):
        bits = bytes_within(data, at, len(data), _LF, _LF)
        # The first is written even if there is none, because a branch would often be guessed wrong.
        ends[np.uint64(count)] = at + lowest_bit(bits)
        count += bits != 0
        bits &= bits - 1
        while bits and count < len(ends):
            ends[count] = at + lowest_bit(bits)
            count += 1
            bits &= bits - 1
        at += WINDOW
    return count


@kernel
def find_lines(data: np.ndarray, skip: int, starts: np.ndarray, stops: np.ndarray) -> int:
    """Skip `skip` LFs, then write each line's range without its CRs and byte order mark. Return how many were found."""
    at, skipped = np.int64(0), np.empty(skip, np.int64)
    if skip:
        at = skipped[-1] + 1 if _find_ends(data, at, skipped) == skip else len(data)
    ended = _find_ends(data, at, stops)
    for line in range(len(starts)):
        if at >= len(data):
            return line
        start = at
        stop = stops[line] if line < ended else len(data)
        at = stop + 1
        while stop > start and data[stop - 1] == _CR:
            stop -= 1
        if stop - start >= 3 and data[start] == 0xEF and data[start + 1] == 0xBB and data[start + 2] == 0xBF:
            start += 3
        starts[line], stops[line] = start, stop
    return len(starts)
