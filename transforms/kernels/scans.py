"""Scans that take one pass here and would take several in NumPy."""

import numpy as np

from transforms.kernels.jit import kernel


@kernel
def count_in_rows(values: np.ndarray, starts: np.ndarray, stops: np.ndarray, value: int) -> np.ndarray:
    """Count how often `value` stands in each row."""
    counts = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        count = 0
        for at in range(np.uint64(starts[row]), np.uint64(stops[row])):
            count += values[at] == value
        counts[row] = count
    return counts


@kernel
def best_stretch(gains: np.ndarray) -> tuple[int, int, float]:
    """Return the start, the stop and the sum of the range with the greatest sum."""
    first = stop = start = 0
    best = total = 0.0
    for at in range(len(gains)):
        total += gains[at]
        start = start if total >= 0 else at + 1
        total = max(total, 0.0)
        if total > best:
            first, stop, best = start, at + 1, total
    return first, stop, best


@kernel
def unpadded_lengths(rows: np.ndarray, pad: int) -> np.ndarray:
    """Return how long each row is without the padding at its end."""
    lengths = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        length = 0
        for place in range(rows.shape[1]):  # Without a branch, this becomes vector instructions.
            length = max(length, (place + 1) * (rows[row, place] != pad))
        lengths[row] = length
    return lengths
