"""Counting and keeping characters by their properties."""

import numpy as np

from transforms.kernels.intrinsics import count_bits, lowest_bit
from transforms.kernels.jit import kernel
from transforms.kernels.unicode import LETTER, SPACE
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, bytes_within


@kernel
def count_characters(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Count each row's characters, which are its bytes without the continuation bytes."""
    counts = stops - starts
    for row in range(len(starts)):
        for at in range(starts[row], stops[row], WINDOW):
            counts[row] -= count_bits(bytes_within(text, at, stops[row], 0x80, 0xBF))
    return counts


@kernel
def count_words(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray) -> np.ndarray:
    """Count each row's words as `str.split` finds them."""
    counts = np.zeros(len(starts), np.int64)
    for row in range(len(starts)):
        stop, spaces, after_word = stops[row], 0, 0
        for at in range(starts[row], stop, WINDOW):
            spaces |= bytes_within(text, at, stop, 0x09, 0x0D) | bytes_within(text, at, stop, 0x1C, 0x20)
            # Each space outside ASCII starts with one of these bytes.
            leads = bytes_within(text, at, stop, 0xC2, 0xC2) | bytes_within(text, at, stop, 0xE1, 0xE3)
            while leads:
                char, width = decode_at(text, at + lowest_bit(leads))
                if properties[char] & SPACE:
                    spaces |= (1 << width) - 1 << lowest_bit(leads)
                leads &= leads - 1
            in_words = ~spaces & (1 << min(stop - at, WINDOW)) - 1
            counts[row] += count_bits(in_words & ~(in_words << 1 | after_word))
            spaces >>= WINDOW
            after_word = in_words >> WINDOW - 1
    return counts


@kernel
def keep_letters(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Write the rows' letters and marks side by side, and return their lengths."""
    lengths, end = np.zeros(len(starts), np.int64), 0
    for row in range(len(starts)):
        at, first = starts[row], end
        while at < stops[row]:
            char, width = decode_at(text, at)
            if properties[char] & LETTER:
                for step in range(width):
                    out[end + step] = text[at + step]
                end += width
            at += width
        lengths[row] = end - first
    return lengths
