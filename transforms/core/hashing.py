"""128-bit hashes of rows. Stored state holds them, so they must never change."""

import numpy as np

from transforms.core.ragged import Ragged
from transforms.kernels.murmur import hash_rows


def hashes_of(*columns: Ragged) -> np.ndarray:
    """Return two uint64 for each row, over the bytes of all columns. Each column's hash seeds the next one's."""
    states = np.zeros((len(columns[0]), 2), np.uint64)
    for column in columns:
        hash_rows(column.values, column.starts, column.stops, states)
    return states


KEY_SPACE = 1 << 62


def keys_of(hashes: np.ndarray) -> np.ndarray:
    """Return a key below KEY_SPACE for each hash, by which rows can be grouped."""
    return (hashes[:, 0] >> np.uint64(2)).view(np.int64)
