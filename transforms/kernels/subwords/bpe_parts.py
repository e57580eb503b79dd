"""Cutting words into parts that no merge joins, so that equal parts need to be merged only once.

Text without spaces has long words that never repeat, but their parts often do.
"""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import NO_VALUE

CLASSES = 256  # A symbol's class is its id modulo this, which tells the symbols of a byte-level model apart.
_RECENT_PARTS = 1 << 14
_SHORT_PART, _SYMBOL_BITS = 3, NO_VALUE.bit_length()
_MIXER = 0x1E3779B97F4A7C15


@kernel
def cut_words(
    symbols: np.ndarray, borders: np.ndarray, first_words: np.ndarray, may_join: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the words where `may_join` is False for the classes on both sides.

    Return the borders of the parts, and each span's first part.
    """
    part_borders, first_parts = np.empty(borders[-1] + len(borders), np.int64), np.empty(len(first_words), np.int64)
    parts = np.int64(0)
    for span in range(len(first_words) - 1):
        first_parts[span] = parts
        for word in range(first_words[span], first_words[span + 1]):
            part_borders[np.uint64(parts)] = borders[word]
            parts += 1
            for at in range(borders[word] + 1, borders[word + 1]):
                left, right = symbols[np.uint64(at - 1)] & CLASSES - 1, symbols[np.uint64(at)] & CLASSES - 1
                part_borders[np.uint64(parts)] = at
                parts += not may_join[np.uint64(left), np.uint64(right)]
    first_parts[-1] = parts
    part_borders[parts] = borders[-1]
    return part_borders[: parts + 1], first_parts


@helper
def _are_equal(symbols: np.ndarray, one: int, other: int, count: int) -> bool:
    for offset in range(count):  # noqa: SIM110 (Numba has no generators)
        if symbols[np.uint64(one + offset)] != symbols[np.uint64(other + offset)]:
            return False
    return True


@helper
def _key(symbols: np.ndarray, start: int, count: int) -> int:
    """Return a short part's symbols and their count as one number, or a longer part's hash, which is negative."""
    if count <= _SHORT_PART:
        packed = np.int64(0)
        for offset in range(_SHORT_PART):
            packed |= (symbols[np.uint64(start + offset)] & NO_VALUE) << offset * _SYMBOL_BITS
        return (packed & (1 << count * _SYMBOL_BITS) - 1) << 2 | count
    mixed = np.int64(0)
    for at in range(np.uint64(start), np.uint64(start + count)):
        mixed = (mixed + symbols[at] + 1) * _MIXER
    return mixed | -1 << 63


@kernel
def distinct_parts(symbols: np.ndarray, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the starts and sizes of the parts without most repeats, and for each part the one that stands for it.

    `symbols` has a few spare items after the last part.
    """
    starts, counts = np.empty(len(borders), np.int64), np.empty(len(borders), np.int64)
    chosen = np.empty(len(borders) - 1, np.int64)
    keys, recent = np.zeros(_RECENT_PARTS, np.int64), np.zeros(_RECENT_PARTS, np.int32)
    starts[0] = counts[0] = 0  # Every slot starts with the empty part.
    found = np.int64(1)
    for part in range(len(chosen)):
        start, count = borders[part], borders[part + 1] - borders[part]
        key = _key(symbols, start, count)
        slot = np.uint64(key * _MIXER >> 50 & _RECENT_PARTS - 1)
        earlier = np.uint64(recent[slot])
        is_known = keys[slot] == key
        if is_known and key < 0:
            is_known = counts[earlier] == count and _are_equal(symbols, starts[earlier], start, count)
        if not is_known:
            starts[np.uint64(found)], counts[np.uint64(found)] = start, count
            keys[slot], recent[slot] = key, found
            found += 1
        chosen[part] = recent[slot]
    return starts[:found], counts[:found], chosen
