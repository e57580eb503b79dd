"""Finding the characters that some program takes for the end of a line."""

import numpy as np

from transforms.kernels.jit import kernel


@kernel
def find_line_breaks(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return which rows of valid UTF-8 hold LF, VT, FF, CR, U+001C to U+001E, U+0085, U+2028 or U+2029."""
    found = np.empty(len(starts), np.bool_)
    one, two = np.uint64(1), np.uint64(2)
    for row in range(len(starts)):
        start, stop, count = np.uint64(starts[row]), np.uint64(stops[row]), 0
        for at in range(start, stop):  # Without branches, these loops become vector instructions.
            count += (data[at] >= 0x0A) & (data[at] <= 0x0D) | (data[at] >= 0x1C) & (data[at] <= 0x1E)
        for at in range(start + one, stop):
            count += (data[at - one] == 0xC2) & (data[at] == 0x85)
        for at in range(start + two, stop):
            count += (data[at - two] == 0xE2) & (data[at - one] == 0x80) & (data[at] | 1 == 0xA9)
        found[row] = count > 0
    return found
