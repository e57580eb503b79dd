"""Searching for texts that are known only by their hashes."""

import numpy as np

from transforms.kernels.jit import helper, kernel

ANCHOR_BYTES = 4
_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # those of FNV-1a


@helper
def _hash(text: np.ndarray, start: int, length: int) -> int:
    state = _BASIS
    for at in range(start, start + length):
        state = (state ^ np.uint64(text[np.uint64(at)])) * _PRIME
    return np.int64(state >> np.uint64(1))


@kernel
def anchor_and_hash(text: np.ndarray) -> tuple[int, int]:
    """Return 16 bits of a hash of the text's first bytes, which tell little about them, and a hash of all of it."""
    return _hash(text, 0, ANCHOR_BYTES) & 0xFFFF, _hash(text, 0, len(text))


@kernel
def find_marks(text: np.ndarray, starts: np.ndarray, stops: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Return which rows hold a marked text. Each mark is an anchor, a length and a hash, and they are sorted."""
    firsts = np.full(1 << 16, len(marks), np.int32)
    for number in range(len(marks) - 1, -1, -1):
        firsts[marks[number, 0]] = number
    found = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        for at in range(starts[row], stops[row] - ANCHOR_BYTES + 1):
            anchor = _hash(text, at, ANCHOR_BYTES) & 0xFFFF
            number = firsts[anchor]
            while number < len(marks) and marks[number, 0] == anchor:
                length = marks[number, 1]
                if at + length <= stops[row] and _hash(text, at, length) == marks[number, 2]:
                    found[row] = True
                number += 1
            if found[row]:
                break
    return found


@kernel
def join_spaces(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows side by side and their lengths, with one space for each run of white space in ASCII."""
    out, lengths, end = np.empty((stops - starts).sum(), np.uint8), np.empty(len(starts), np.int64), 0
    for row in range(len(starts)):
        first, before = end, 0
        for at in range(starts[row], stops[row]):
            byte = max(np.int64(text[np.uint64(at)]), 32)
            out[np.uint64(end)] = byte
            end += (byte != 32) | (before != 32)
            before = byte
        lengths[row] = end - first
    return out[:end], lengths
