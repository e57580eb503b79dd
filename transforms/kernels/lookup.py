"""Looking up the id of each character."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.utf8 import decode_at


@kernel
def look_up_characters(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, table: np.ndarray, ids: np.ndarray
) -> np.ndarray:
    """Write the rows' ids side by side, and return how many each row has."""
    lengths = np.empty(len(starts), np.int64)
    end = 0
    for row in range(len(starts)):
        at, first = starts[row], end
        while at < stops[row]:
            char, width = decode_at(text, at)
            ids[end] = table[char]
            at += width
            end += 1
        lengths[row] = end - first
    return lengths
