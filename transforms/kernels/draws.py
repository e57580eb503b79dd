"""Seeded random draws by SplitMix64, because NumPy does not promise the same draws in its next version."""

import numpy as np

from transforms.kernels.jit import helper
from transforms.kernels.permutation import mix

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FRACTIONS = 1 << 53


@helper
def draw_below(state: np.ndarray, limit: int) -> int:
    """Return a whole number from 0 to `limit` - 1, and move the generator on. `state` holds one uint64."""
    state[0] += _STEP
    return np.int64(mix(state[0]) % np.uint64(limit))


@helper
def draw_chance(state: np.ndarray, probability: float) -> bool:
    """Return True with this probability."""
    return draw_below(state, _FRACTIONS) < probability * _FRACTIONS


@helper
def draw_fraction(state: np.ndarray) -> float:
    """Return a number from 0 up to, but not including, 1."""
    return draw_below(state, _FRACTIONS) / _FRACTIONS
