"""Finding the word in each line of a text file of vectors."""

import numpy as np

from transforms.kernels.jit import kernel

_SPACE, _TAB = 32, 9


@kernel
def find_words(data: np.ndarray, starts: np.ndarray, stops: np.ndarray, width: int) -> np.ndarray:
    """Return where each line's word ends, or -1 if the line has too few fields.

    The word is everything before the last `width` fields, so it may hold spaces.
    """
    ends = np.full(len(starts), -1, np.int64)
    for line in range(len(starts)):
        start, stop = starts[line], stops[line]
        while stop > start and (data[stop - 1] == _SPACE or data[stop - 1] == _TAB):
            stop -= 1
        gaps = np.int32(0)
        for at in range(np.uint64(start), np.uint64(stop)):
            gaps = np.int32(gaps + np.int32((data[at] == _SPACE) | (data[at] == _TAB)))
        at = start
        while gaps >= width and at < stop:
            if data[at] == _SPACE or data[at] == _TAB:
                ends[line] = at
                gaps -= 1
            at += 1
    return ends
