"""A seeded permutation of 0..count-1 that any worker can evaluate for any row."""

import numpy as np

from transforms.kernels.jit import helper, kernel


@helper
def mix(value: np.uint64) -> np.uint64:
    """Scramble the bits of a value with the finalizer of SplitMix64."""
    value = (value ^ value >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return value ^ value >> np.uint64(31)


@helper
def _feistel(values: np.ndarray, bits: int, round_keys: np.ndarray) -> None:
    """Permute numbers of so many bits in place. Each round is a loop of its own, which LLVM can vectorize."""
    low_bits = np.uint64(bits // 2)
    low_mask, high_mask = np.uint64((1 << bits // 2) - 1), np.uint64((1 << bits - bits // 2) - 1)
    for step in range(0, len(round_keys), 2):
        low_key, high_key = round_keys[step], round_keys[step + 1]
        for index in range(len(values)):
            low, high = values[index] & low_mask, values[index] >> low_bits
            low ^= mix(high ^ low_key) & low_mask
            high ^= mix(low ^ high_key) & high_mask
            values[index] = high << low_bits | low


@kernel
def permute(rows: np.ndarray, count: int, round_keys: np.ndarray) -> np.ndarray:
    """Return each row's place in the permutation.

    It is a Feistel network over the next power of two, applied again until the result is below `count`.
    """
    bits = 8  # With fewer bits, the halves are too narrow to mix well.
    while 1 << bits < count:
        bits += 1
    places = np.empty(len(rows), np.int64)
    values, owners = np.empty(len(rows), np.uint64), np.empty(len(rows), np.uint64)
    for index in range(len(rows)):
        if not 0 <= rows[index] < count:
            raise ValueError("A row lies outside its split.")
        values[index], owners[index] = rows[index], index
    unplaced = len(rows)
    while unplaced:
        _feistel(values[:unplaced], bits, round_keys)
        kept = np.uint64(0)
        for index in range(unplaced):
            value, owner = values[index], owners[index]
            places[owner], values[kept], owners[kept] = value, value, owner
            kept += np.uint64(value >= np.uint64(count))
        unplaced = np.int64(kept)
    return places
