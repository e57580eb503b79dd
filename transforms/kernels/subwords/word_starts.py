"""Finding where encoded text falls into words that can be split anew, each by itself."""

import numpy as np

from transforms.kernels.jit import kernel

CLASSES = 256  # of characters
APART = 0  # A token of this class is joined to no neighbour.


@kernel
def find_word_starts(
    ids: np.ndarray, classes: np.ndarray, may_join: np.ndarray, borders: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return for each id whether it starts a word, and the most ids that all words can become.

    `classes` holds those of each token's first and last character, and `borders` those of its symbols.
    """
    starts, most, before = np.empty(len(ids), np.bool_), 0, np.uint8(APART)
    for at in range(len(ids)):
        token = np.uint32(ids[at])
        starts[at] = not may_join[before, classes[token, 0]]
        before = classes[token, 1]
        most += max(borders[token + 1] - borders[token], 1)
    return starts, most
