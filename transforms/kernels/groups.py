"""Grouping and sorting keys by the range that each falls into."""

import numpy as np

from transforms.kernels.jit import kernel

_FULLEST_BUCKET = 32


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


@kernel
def order_of_spread_keys(keys: np.ndarray, low: int, high: int, order: np.ndarray) -> bool:
    """Write a stable sorting order of keys that are evenly spread from `low` to `high`, as shuffled positions are.

    It is a bucket sort with about one key in a bucket. Return False, and write nothing, if the keys clump.
    """
    shift = 0
    while (high - low) >> shift >= 2 * len(keys):
        shift += 1
    places = np.zeros(((high - low) >> shift) + 1, np.uint32)
    for row in range(len(keys)):
        places[np.uint64((keys[row] - low) >> shift)] += 1
    before = fullest = 0
    for bucket in range(len(places)):
        size = np.int64(places[bucket])
        places[bucket] = before
        before, fullest = before + size, max(fullest, size)
    if fullest > _FULLEST_BUCKET:
        return False

    for row in range(len(keys)):
        own = np.uint64((keys[row] - low) >> shift)
        order[places[own]] = row
        places[own] += 1
    if shift:  # Otherwise the keys of a bucket are equal.
        ordered = keys[order]
        for row in range(1, len(keys)):
            key, owner, at = ordered[row], order[row], row
            while at and ordered[at - 1] > key:
                ordered[at], order[at] = ordered[at - 1], order[at - 1]
                at -= 1
            ordered[at], order[at] = key, owner
    return True
