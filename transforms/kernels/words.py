"""Splitting text into the words that WordPiece matches."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.wordpiece import next_word


@kernel
def split_words(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    properties: np.ndarray,
    out: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Write the words side by side and their borders, and return how many words each row has."""
    per_row = np.empty(len(starts), np.int64)
    count = end = 0
    offsets[0] = 0
    for row in range(len(starts)):
        at, first = starts[row], count
        while at < stops[row]:
            start, at = next_word(text, at, stops[row], properties)
            for index in range(start, at):
                out[end] = text[index]
                end += 1
            count += at > start
            offsets[count] = end
        per_row[row] = count - first
    return per_row
