"""Grouping keys by the range that each falls into."""

import numpy as np

from transforms.kernels.jit import kernel


@kernel
def order_by_group(keys: np.ndarray, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a stable order by group, and where each group starts in it. Group `n` starts at the key `borders[n]`."""
    groups, cuts = np.empty(len(keys), np.uint32), np.zeros(len(borders), np.int64)
    for row in range(len(keys)):
        if not borders[0] <= keys[row] < borders[-1]:
            raise ValueError("A key lies outside all groups.")
        group, left = np.uint64(0), np.uint64(len(borders) - 1)
        while left > 1:  # Every key takes the same steps, so that no branch is guessed wrong.
            half = left >> np.uint64(1)
            group += half * np.uint64(borders[group + half] <= keys[row])
            left -= half
        groups[row] = group
        cuts[group + np.uint64(1)] += 1
    for border in range(1, len(cuts)):
        cuts[border] += cuts[border - 1]
    order, places = np.empty(len(keys), np.int64), cuts.copy()
    for row in range(len(keys)):
        order[np.uint64(places[groups[row]])] = row
        places[groups[row]] += 1
    return order, cuts
