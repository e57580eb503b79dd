"""A seeded permutation of 0..count-1 that any worker can evaluate for any row."""

import numpy as np

from transforms.kernels.jit import helper, kernel


@helper
def mix(value: np.uint64) -> np.uint64:
    """Scramble the bits of a value with the finalizer of SplitMix64."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@kernel
def permute(rows: np.ndarray, count: int, round_keys: np.ndarray) -> np.ndarray:
    """Return each row's place in the permutation.

    It is a Feistel network over the next power of two, applied again until the result is below `count`.
    """
    bits = 8  # With fewer bits, the halves are too narrow to mix well.
    while 1 << bits < count:
        bits += 1
    low_bits = np.uint64(bits // 2)
    low_mask, high_mask = np.uint64((1 << bits // 2) - 1), np.uint64((1 << bits - bits // 2) - 1)
    places = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        if not 0 <= rows[index] < count:
            raise ValueError("A row lies outside its split.")
        value = np.uint64(rows[index])
        while True:
            low, high = value & low_mask, value >> low_bits
            for step in range(0, len(round_keys), 2):
                low ^= mix(high ^ round_keys[step]) & low_mask
                high ^= mix(low ^ round_keys[step + 1]) & high_mask
            value = high << low_bits | low
            if value < np.uint64(count):
                break
        places[index] = value
    return places
