"""Finding the few rows that are worth matching against a regular expression."""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit
from transforms.kernels.jit import helper, kernel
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


@helper
def _tail_pages(text: np.ndarray, at: int, stop: int, tails: np.ndarray) -> tuple[int, int]:
    """Return the entry of `tails` for the character at `at`, and where the next one starts."""
    if at >= stop:
        return 0, at
    char, width = decode_at(text, at)
    return np.int64(tails[min(char, len(tails) - 1)]), at + width


@kernel
def find_misread_sequences(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, leads: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """Return for each row whether some of its characters would begin a sequence of UTF-8 in some code page.

    The tables have a bit for each page. `leads[char, n]` has those in which the character is a byte that needs `n`
    more, up to 2, and `tails[char]` those in which it is a continuation byte.
    """
    found = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        stop, pages = stops[row], 0
        for window in range(starts[row], stop, WINDOW):
            candidates = bytes_within(text, window, stop, 0xC2, 0xEF)
            while candidates:
                at = window + lowest_bit(candidates)
                candidates &= candidates - 1
                char, width = decode_at(text, at)
                second, at = _tail_pages(text, at + width, stop, tails)
                pages |= leads[char, 0] | leads[char, 1] & second
                if leads[char, 2] & second:
                    pages |= leads[char, 2] & second & _tail_pages(text, at, stop, tails)[0]
        found[row] = pages != 0
    return found
