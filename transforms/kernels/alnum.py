"""Splitting text into runs of letters and digits, and runs of all else."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.utf8 import decode_at

_SPACE = 0x20


@kernel
def split_runs(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, is_alnum: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Write the runs side by side and their borders, without a lone space between two words. Return each row's count.

    A word's end is hard to guess, so nothing here branches on it.
    """
    per_row = np.empty(len(starts), np.int64)
    count = end = np.int64(0)
    for row in range(len(starts)):
        at, stop, first = starts[row], stops[row], count
        in_word, after_lone_space = np.int64(-1), np.int64(0)
        while at < stop:
            char, width = np.int64(text[np.uint64(at)]), 1
            if char >= 0x80:
                char, width = decode_at(text, at)
            is_word = np.int64(is_alnum[np.uint64(char)])
            dropped = after_lone_space & is_word
            count, end = count - dropped, end - dropped
            offsets[np.uint64(count)] = end
            count += is_word != in_word
            after_lone_space, in_word = np.int64((char == _SPACE) & (in_word == 1)), is_word
            out[np.uint64(end)] = text[np.uint64(at)]
            if width > 1:
                for step in range(1, width):
                    out[np.uint64(end + step)] = text[np.uint64(at + step)]
            at, end = at + width, end + width
        per_row[row] = count - first
    offsets[count] = end
    return per_row
