"""Hashing each run of so many words in a row. Stored state holds the hashes, so they must never change.

A word is what stands between white space, in lower case and with only its letters and ASCII digits. An ideograph is a
word by itself. A row with fewer words than a run has one hash, of all its words.
"""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.permutation import mix
from transforms.kernels.unicode import LETTER, LOWER_MASK, SPACE, STANDS_ALONE
from transforms.kernels.utf8 import decode_at

_CHAR_FACTOR, _WORD_FACTOR = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
_SIGMA, _FINAL_SIGMA = 0x3C3, 0x3C2


@helper
def _next_word(text: np.ndarray, at: int, stop: int, properties: np.ndarray) -> tuple[np.uint64, int, int]:
    """Return the hash, the start and the end of the next word. The start is -1 if there is no further word."""
    word, start = np.uint64(0), np.int64(-1)
    while at < stop:
        char, width = decode_at(text, at)
        flags = properties[char]
        if flags & LETTER or 0x30 <= char <= 0x39:
            if flags & STANDS_ALONE and start >= 0:
                break
            start = at if start < 0 else start
            lower = flags & LOWER_MASK
            word = (word ^ np.uint64(_SIGMA if lower == _FINAL_SIGMA else lower)) * _CHAR_FACTOR
            if flags & STANDS_ALONE:
                return mix(word), start, at + width
        elif flags & SPACE and start >= 0:
            break
        at += width
    return mix(word), start, at


@kernel
def hash_runs(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, properties: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the hash of each run of `length` words, the start and the end of its text, and each row's words."""
    most = (stops - starts).sum() // 2 + len(starts)
    hashes, spans = np.empty(most, np.uint64), np.empty((most, 2), np.int64)
    word_counts = np.zeros(len(starts), np.int64)
    words, word_starts = np.empty(length, np.uint64), np.empty(length, np.int64)  # the last words, in a ring
    oldest_factor = np.uint64(1)
    for _ in range(length):
        oldest_factor *= _WORD_FACTOR
    runs = 0
    for row in range(len(starts)):
        at, run, slot = starts[row], np.uint64(0), 0
        words[:] = 0
        while True:
            word, start, at = _next_word(text, at, stops[row], properties)
            if start < 0:
                break
            run = run * _WORD_FACTOR + word - words[slot] * oldest_factor
            words[slot], word_starts[slot] = word, start
            slot = slot + 1 if slot + 1 < length else 0
            word_counts[row] += 1
            if word_counts[row] >= length:
                hashes[runs], spans[runs, 0], spans[runs, 1] = mix(run), word_starts[slot], at
                runs += 1
        if 0 < word_counts[row] < length:
            hashes[runs], spans[runs, 0], spans[runs, 1] = mix(run), word_starts[0], stops[row]
            runs += 1
    return hashes[:runs], spans[:runs], word_counts


@kernel
def mark_hashes(hashes: np.ndarray, bits: np.ndarray) -> None:
    """Set a bit for each hash. The number of bytes in `bits` must be a power of two."""
    for each in hashes:
        bits[each >> np.uint64(3) & np.uint64(len(bits) - 1)] |= np.uint8(1 << (np.int64(each) & 7))


@kernel
def first_known(hashes: np.ndarray, counts: np.ndarray, known: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Return the index of the first hash that is among the sorted `known`, or -1, for each row of `counts` hashes.

    `bits` has the marks of the known hashes, which spare most others the search.
    """
    firsts = np.full(len(counts), -1, np.int64)
    stop = 0
    for row in range(len(counts)):
        start, stop = stop, stop + counts[row]
        for index in range(start, stop):
            each = hashes[index]
            if np.int64(bits[each >> np.uint64(3) & np.uint64(len(bits) - 1)]) >> (np.int64(each) & 7) & 1:
                place = np.searchsorted(known, each)
                if place < len(known) and known[place] == each:
                    firsts[row] = index
                    break
    return firsts
