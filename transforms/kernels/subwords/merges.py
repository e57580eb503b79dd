"""The table of a byte-pair model's merges. It is a perfect hash table, so a lookup needs no branch.

A pair of ids is one number, with the left id in its low half. Its hash picks a seed, and with that seed no other pair
has its slot. A slot is two int64: the pair, and its outcome, which holds the merge's rank above the merged id.
"""

import numpy as np

from transforms.kernels.intrinsics import either, lowest_bit
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import NO_VALUE

HALF_BITS = 32
LOW_HALF = (1 << HALF_BITS) - 1
NO_MERGE = NO_VALUE << HALF_BITS  # This outcome ranks after all others.
_MIXER, _OTHER_MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_SEEDS = 1 << 16


@helper
def _top_bits(mixed: np.uint64, items: int) -> np.uint64:
    """Return an index below `items`, which is a power of two."""
    return mixed >> np.uint64(64 - lowest_bit(items))


@helper
def _slot_with(seed: int, pair: int, slots: np.ndarray) -> np.uint64:
    return _top_bits(np.uint64(pair) * _OTHER_MIXER * np.uint64(seed), len(slots)) & ~np.uint64(1)


@helper
def slot_of(seeds: np.ndarray, slots: np.ndarray, pair: int) -> np.uint64:
    """Return the only place where the pair can be."""
    return _slot_with(seeds[_top_bits(np.uint64(pair) * _MIXER, len(seeds))], pair, slots)


@helper
def outcome_at(slots: np.ndarray, slot: np.uint64, pair: int) -> int:
    return either(slots[slot] == pair, slots[slot + np.uint64(1)], NO_MERGE)


@kernel
def insert_merges(pairs: np.ndarray, outcomes: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> bool:
    """Choose the seeds and fill the slots, which are FREE. Return False if a pair stands twice."""
    firsts, following = np.full(len(seeds), -1, np.int32), np.empty(len(pairs), np.int32)
    sizes, most = np.zeros(len(seeds), np.int32), 0
    for merge in range(len(pairs)):
        group = _top_bits(np.uint64(pairs[merge]) * _MIXER, len(seeds))
        following[merge], firsts[group] = firsts[group], merge
        sizes[group] += 1
        most = max(most, sizes[group])
    is_taken = np.zeros(len(slots) // 2, np.bool_)  # This fits a nearer cache than the slots do.
    for size in range(most, 0, -1):  # The largest groups choose while most slots are free.
        for group in range(len(seeds)):
            seed, stuck = -1, firsts[group] if sizes[group] == size else -1
            while stuck >= 0:
                seed += 2
                if seed >= _SEEDS:
                    return False
                merge = stuck = firsts[group]
                while stuck >= 0 and not is_taken[_slot_with(seed, pairs[stuck], slots) >> np.uint64(1)]:
                    is_taken[_slot_with(seed, pairs[stuck], slots) >> np.uint64(1)] = True
                    stuck = following[stuck]
                while stuck >= 0 and merge != stuck:
                    is_taken[_slot_with(seed, pairs[merge], slots) >> np.uint64(1)] = False
                    merge = following[merge]
                seeds[group] = seed
    for merge in range(len(pairs)):
        slot = slot_of(seeds, slots, pairs[merge])
        slots[slot], slots[slot + np.uint64(1)] = pairs[merge], outcomes[merge]
    return True
