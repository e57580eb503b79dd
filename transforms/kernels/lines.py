"""Finding lines in bytes."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.windows import WINDOW, bytes_within

_LF, _CR = 10, 13
PAGE = 1 << 17


@kernel
def count_line_ends(data: np.ndarray, page: int) -> np.ndarray:
    """How many LFs each `page` bytes hold."""
    counts = np.zeros((len(data) + page - 1) // page, np.int32)
    for index in range(len(counts)):
        count = np.int32(0)
        for at in range(np.uint64(index * page), np.uint64(min((index + 1) * page, len(data)))):
            count = np.int32(count + np.int32(data[at] == _LF))
        counts[index] = count
    return counts


@helper
def _line_end(data: np.ndarray, at: int) -> int:
    while at < len(data):
        ends = bytes_within(data, at, len(data), _LF, _LF)
        if ends:
            return at + lowest_bit(ends)
        at += WINDOW
    return len(data)


@kernel
def find_lines(data: np.ndarray, skip: int, starts: np.ndarray, stops: np.ndarray) -> int:
    """Pass `skip` LFs, then note each line without its CRs and byte order mark. Return how many were found."""
    at = np.int64(0)
    for _ in range(skip):
        at = _line_end(data, at) + 1
    for line in range(len(starts)):
        if at >= len(data):
            return line
        start, stop = at, _line_end(data, at)
        at = stop + 1
        while stop > start and data[stop - 1] == _CR:
            stop -= 1
        if stop - start >= 3 and data[start] == 0xEF and data[start + 1] == 0xBB and data[start + 2] == 0xBF:
            start += 3
        starts[line], stops[line] = start, stop
    return len(starts)
