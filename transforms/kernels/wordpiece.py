"""keras_nlp's WordPiece, from UTF-8 bytes to ids in one pass.

The text between two spaces always gives the same ids, lower-casing included, so most of it is
answered from a cache and only the rest is split and matched.
"""

import numpy as np

from transforms.kernels.intrinsics import WINDOW, copy_window, find_byte, load_word, prefetch_row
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
_SPANS_AHEAD = 128
_SLOT, _AT, _WIDTH, _ROW = range(4, 8)  # the columns of a noted span, after its key
_NO_KEY = np.uint64(0xFFFFFFFFFFFFFFFF)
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
def _match_word(
    text: np.ndarray, start: int, stop: int, trie: np.ndarray, unknown: int, ids: np.ndarray, first: int
) -> int:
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
    text: np.ndarray,
    at: int,
    stop: int,
    properties: np.ndarray,
    trie: np.ndarray,
    unknown: int,
    ids: np.ndarray,
    end: int,
) -> int:
    while at < stop:
        start, at = next_word(text, at, stop, properties)
        end = _match_word(text, start, at, trie, unknown, ids, end)
    return end


@helper
def _note_span(text: np.ndarray, at: int, stop: int, keys: np.ndarray, spans: np.ndarray, span: np.uint64) -> int:
    """Note the text from `at` to the next space, with its key and its slot in the cache. Return its width."""
    width = min(find_byte(text, at, _SPACE), stop - at) if at + WINDOW <= len(text) else WINDOW
    if width < WINDOW:
        masks = np.uint64(width)
        a = spans[span, 0] = load_word(text, at) & _MASKS[masks, 0]
        b = spans[span, 1] = load_word(text, at + 8) & _MASKS[masks, 1]
        c = spans[span, 2] = load_word(text, at + 16) & _MASKS[masks, 2]
        d = spans[span, 3] = load_word(text, at + 24) & _MASKS[masks, 3] | masks << np.uint64(56)
        slot = (a * _MIXERS[0] + b * _MIXERS[1] + c * _MIXERS[2] + d * _MIXERS[3]) >> np.uint64(64 - _CACHE_BITS)
        prefetch_row(keys, slot)
    else:
        width, slot, spans[span, 3] = 0, np.uint64(0), _NO_KEY
        while at + width < stop and text[at + width] != _SPACE:
            width += 1
    spans[span, _SLOT], spans[span, _AT], spans[span, _WIDTH] = slot, at, width
    return width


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
    ends: np.ndarray,
) -> None:
    """Write the rows' ids side by side, and in `ends` where each row's end. An empty row gets no entry there.

    `keys` is the cache and `answers` its flat int32 view. `lowered` has room for the longest row in
    lower case, and `ids` for an id a byte and WINDOW more.
    """
    spans = np.empty((_SPANS_AHEAD, 8), np.uint64)
    row = end = zero = np.int64(0)
    at = starts[0] if len(starts) else 0
    while row < len(starts):
        # Spans are noted well before they are looked up, so that memory has time to answer.
        count = np.uint64(0)
        while count < _SPANS_AHEAD and row < len(starts):
            stop = stops[np.uint64(row)]
            while count < _SPANS_AHEAD and at < stop:
                spans[count, _ROW] = row
                at += _note_span(text, at, stop, keys, spans, count) + 1
                count += np.uint64(1)
            if at >= stop:
                row += 1
                at = starts[min(row, len(starts) - 1)]
        for span in range(count):
            slot, differs = spans[span, _SLOT], np.uint64(0)
            answer = slot * np.uint64(16) + np.uint64(8)
            for word in range(4):
                differs |= keys[slot, word] ^ spans[span, word]
            if not differs:
                copy_window(answers, answer, ids, end)
                end += answers[answer + np.uint64(CACHED_IDS)]
            else:
                first, start, stop = end, np.int64(spans[span, _AT]), np.int64(spans[span, _AT] + spans[span, _WIDTH])
                if lowercase:
                    size = lower_span(text, start, stop, properties, lowered, zero)
                    end = _match_span(lowered, zero, size, properties, trie, unknown, ids, end)
                else:
                    end = _match_span(text, start, stop, properties, trie, unknown, ids, end)
                if spans[span, 3] != _NO_KEY and end - first <= CACHED_IDS:
                    for word in range(4):
                        keys[slot, word] = spans[span, word]
                    copy_window(ids, first, answers, answer)
                    answers[answer + np.uint64(CACHED_IDS)] = end - first
            ends[spans[span, _ROW]] = end
