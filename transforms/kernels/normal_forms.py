"""Finding the few stretches of a text that normalization may change."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import kernel
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within

CHANGES = 0xFF  # A character's entry is this, or else its canonical combining class.
_FIRST_PLAIN, _LAST_PLAIN = 0x20, 0x7E  # These characters never change, and never join the one before.


@kernel
def find_changing(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, entries: np.ndarray, found: np.ndarray
) -> int:
    """Write the row, the start and the stop of each such stretch to `found`, and return how many there are.

    A stretch is a run of characters that are not plain, with the character before it. It is listed if one of them
    changes, or if its marks are out of order.
    """
    count, low, high = 0, np.int64(_FIRST_PLAIN), np.int64(_LAST_PLAIN)
    for row in range(len(starts)):
        at, stop = starts[row], stops[row]
        while at < stop:
            plain = lowest_bit(~bytes_within(text, at, stop, low, high))
            at += plain
            if plain == WINDOW:
                continue
            start, previous, changes = max(at - 1, starts[row]), np.int64(0), False
            while at < stop and not low <= text[np.uint64(at)] <= high:
                char, width = decode_at(text, at)
                entry = np.int64(entries[np.uint64(char)])
                changes |= (entry == CHANGES) | (entry > 0) & (entry < previous)
                at, previous = at + width, entry
            if changes:
                found[count, 0], found[count, 1], found[count, 2] = row, start, at
                count += 1
    return count
