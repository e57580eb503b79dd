"""Counting and keeping characters by their properties."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.utf8 import decode_at
from transforms.unicode import LETTER, SPACE


@kernel
def count_units(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray, words: bool
) -> np.ndarray:
    """Each row's characters, or its words as `str.split` finds them."""
    counts = np.zeros(len(starts), np.int64)
    for row in range(len(starts)):
        at, count, in_word = starts[row], 0, False
        while at < stops[row]:
            char, width = decode_at(text, at)
            solid = properties[char] & SPACE == 0
            count += (solid & (not in_word)) | (not words)
            at, in_word = at + width, solid
        counts[row] = count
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
            for step in range(width if properties[char] & LETTER else 0):
                out[end], end = text[at + step], end + 1
            at += width
        lengths[row] = end - first
    return lengths
