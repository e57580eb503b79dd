"""Finding the few rows that are worth matching against a regular expression."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import kernel
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within


@kernel
def find_markup_marks(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return for each row whether it has one of `<=>&[{`."""
    found = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        stop, bits = stops[row], 0
        for at in range(starts[row], stop, WINDOW):
            bits |= bytes_within(text, at, stop, 0x3C, 0x3E) | bytes_within(text, at, stop, 0x26, 0x26)
            bits |= bytes_within(text, at, stop, 0x5B, 0x5B) | bytes_within(text, at, stop, 0x7B, 0x7B)
        found[row] = bits != 0
    return found


@kernel
def find_address_marks(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return for each row whether it has a slash, or a full stop before a letter of ASCII."""
    found = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        stop, bits = stops[row], 0
        for at in range(starts[row], stop, WINDOW):
            bits |= bytes_within(text, at, stop, 0x2E, 0x2E) & bytes_within(text, at + 1, stop, 0x41, 0x7A)
            bits |= bytes_within(text, at, stop, 0x2F, 0x2F)
        found[row] = bits != 0
    return found


@kernel
def find_neighbours(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, firsts: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """Return for each row whether a character outside ASCII shares a bit with the character after it.

    The bits of the one are in `firsts`, and those of the other in `seconds`. A NUL stands for the end of the row,
    and the last entry of a table stands for all characters beyond it.
    """
    found = np.zeros(len(starts), np.bool_)
    last = len(firsts) - 1
    for row in range(len(starts)):
        stop, shared = stops[row], 0
        for window in range(starts[row], stop, WINDOW):
            leads = bytes_within(text, window, stop, 0xC2, 0xEF)
            while leads:
                at = window + lowest_bit(leads)
                char, width = decode_at(text, at)
                following = decode_at(text, at + width)[0] if at + width < stop else 0
                shared |= firsts[char] & seconds[min(following, last)]
                leads &= leads - 1
        found[row] = shared != 0
    return found
