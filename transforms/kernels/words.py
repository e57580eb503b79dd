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
) -> int:
    """Write the words side by side and their borders, and return how many there are."""
    count = end = 0
    offsets[0] = 0
    for row in range(len(starts)):
        at = starts[row]
        while at < stops[row]:
            start, at = next_word(text, at, stops[row], properties)
            for index in range(start, at):
                out[end] = text[index]
                end += 1
            count += at > start
            offsets[count] = end
    return count
