"""keras_nlp's WordPiece, from UTF-8 bytes to ids in one pass.

The text between two spaces always gives the same ids, lower-casing included, so most of it is
answered from a cache and only the rest is split and matched.
"""

import numpy as np

from transforms.kernels.intrinsics import WINDOW, find_byte, load_word
from transforms.kernels.jit import helper, kernel
from transforms.kernels.lowercase import lower_span
from transforms.kernels.trie import EDGE, FREE, NO_TOKEN, SUFFIX_ROOT, TOKEN, WORD_ROOT, slot_of
from transforms.kernels.utf8 import decode_at
from transforms.unicode import SEPARATES, STANDS_ALONE

MAX_WORD_BYTES = 100
_SPACE = 32

# A cache entry is one 64-byte line: 31 bytes of text and their count, then 7 ids and their count.
_CACHE_BITS = 17
CACHED_IDS = 7
_FIRST_ID, _ID_COUNT = 8, 15
_MASKS = (np.tri(WINDOW, WINDOW, -1, np.uint8) * np.uint8(255)).view(np.uint64)
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F], np.uint64)


def empty_cache() -> np.ndarray:
    words = np.zeros((8 << _CACHE_BITS) + 8, np.uint64)
    aligned = -words.ctypes.data % 64 // 8
    return words[aligned : aligned + (8 << _CACHE_BITS)].reshape(-1, 8)


@helper
def next_word(text: np.ndarray, at: int, stop: int, properties: np.ndarray) -> tuple[int, int]:
    """The span of the first word in `text[at:stop]`, which is empty if there is none."""
    start = at
    while at < stop:
        char, width = decode_at(text, at)
        if properties[char] & (SEPARATES | STANDS_ALONE):
            if at > start:
                break
            if properties[char] & STANDS_ALONE:
                return start, at + width
            start += width
        at += width
    return start, at


@helper
def _match_word(text: np.ndarray, start: int, stop: int, trie: np.ndarray, unknown: int, ids: np.ndarray, first: int) -> int:
    """Write the word's longest pieces from `ids[first]`, and return where they end."""
    end, root = first, WORD_ROOT
    while start < stop and (root == SUFFIX_ROOT or stop - start <= MAX_WORD_BYTES):
        node, token, piece_stop = root, NO_TOKEN, start
        for at in range(start, stop):
            node = slot_of(trie, node, np.int64(text[at]))
            if trie[node, EDGE] == FREE:
                break
            if trie[node, TOKEN] != NO_TOKEN:
                token, piece_stop = trie[node, TOKEN], at + 1
        if token == NO_TOKEN:
            break
        ids[end] = token
        end, start, root = end + 1, piece_stop, SUFFIX_ROOT
    if start < stop:
        ids[first] = unknown
        return first + 1
    return end


@helper
def _match_span(
    text: np.ndarray, at: int, stop: int, properties: np.ndarray, trie: np.ndarray, unknown: int, ids: np.ndarray, end: int
) -> int:
    while at < stop:
        start, at = next_word(text, at, stop, properties)
        end = _match_word(text, start, at, trie, unknown, ids, end)
    return end


@kernel
def encode_rows(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    lowercase: bool,
    properties: np.ndarray,
    trie: np.ndarray,
    unknown: int,
    keys: np.ndarray,
    answers: np.ndarray,
    lowered: np.ndarray,
    ids: np.ndarray,
) -> np.ndarray:
    """Write the rows' ids side by side, and return how many each row has.

    `keys` is the cache and `answers` its int32 view. `lowered` has room for the longest row in
    lower case, and `ids` for an id a byte and CACHED_IDS more.
    """
    lengths = np.empty(len(starts), np.int64)
    end = zero = np.int64(0)
    for row in range(len(starts)):
        at, stop, row_start = starts[row], stops[row], end
        while at < stop:
            width = min(find_byte(text, at, _SPACE), stop - at) if at + WINDOW <= len(text) else WINDOW
            cacheable = width < WINDOW
            if cacheable:
                masks = np.uint64(width)
                a = load_word(text, at) & _MASKS[masks, 0]
                b = load_word(text, at + 8) & _MASKS[masks, 1]
                c = load_word(text, at + 16) & _MASKS[masks, 2]
                d = load_word(text, at + 24) & _MASKS[masks, 3] | masks << np.uint64(56)
                slot = (a * _MIXERS[0] + b * _MIXERS[1] + c * _MIXERS[2] + d * _MIXERS[3]) >> np.uint64(64 - _CACHE_BITS)
                if not (keys[slot, 0] ^ a | keys[slot, 1] ^ b | keys[slot, 2] ^ c | keys[slot, 3] ^ d):
                    for step in range(CACHED_IDS):
                        ids[np.uint64(end + step)] = answers[slot, _FIRST_ID + step]
                    end += answers[slot, _ID_COUNT]
                    at += width + 1
                    continue
            else:
                width = 0
                while at + width < stop and text[at + width] != _SPACE:
                    width += 1
            first = end
            if lowercase:
                size = lower_span(text, at, at + width, properties, lowered, zero)
                end = _match_span(lowered, zero, size, properties, trie, unknown, ids, end)
            else:
                end = _match_span(text, at, at + width, properties, trie, unknown, ids, end)
            if cacheable and end - first <= CACHED_IDS:
                keys[slot, 0], keys[slot, 1], keys[slot, 2], keys[slot, 3] = a, b, c, d
                for step in range(end - first):
                    answers[slot, _FIRST_ID + step] = ids[first + step]
                answers[slot, _ID_COUNT] = end - first
            at += width + 1
        lengths[row] = end - row_start
    return lengths
