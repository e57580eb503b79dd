"""A seeded permutation of row numbers that any worker can evaluate for any row."""

import hashlib

import numpy as np

from transforms.kernels.permutation import permute

_ROUNDS = 6


def permuted(rows: np.ndarray, count: int, *, seed: str) -> np.ndarray:
    """Return the positions of `rows` in a random order of `count` rows.

    >>> sorted(permuted(np.arange(5), 5, seed="0").tolist())
    [0, 1, 2, 3, 4]
    """
    keys = np.frombuffer(hashlib.sha512(seed.encode()).digest(), "<u8")[:_ROUNDS].copy()
    return permute(rows, count, keys)
