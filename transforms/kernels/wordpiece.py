"""keras_nlp's WordPiece, from UTF-8 bytes to ids in one pass.

The text between two spaces, a span, always gives the same ids, even with lower-casing. So most spans are answered from
a cache, and only the rest are split and matched.
"""

import numpy as np

from transforms.kernels.intrinsics import lowest_bit, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.lowercase import lower_span
from transforms.kernels.memory import zeros_on_huge_pages
from transforms.kernels.span_borders import span_borders
from transforms.kernels.trie import EDGE, FREE, NO_TOKEN, SUFFIX_ROOT, TOKEN, WORD_ROOT, slot_of
from transforms.kernels.unicode import SEPARATES, STANDS_ALONE
from transforms.kernels.utf8 import decode_at
from transforms.kernels.windows import WINDOW, copy_padded, copy_window, windows_equal

CONTINUES = "##"  # the prefix of a token that continues a word
MAX_WORD_BYTES = 100
_SPACE = 32

# A cache entry is one 64-byte line: up to 31 bytes of text padded with spaces, then 7 ids and their count.
# Two entries share a hash. New text goes in the second, and moves to the first only if it comes again.
_CACHE_BITS, _ENTRY_INTS, _KEY_INTS = 17, 16, 8
CACHED_IDS = 7
_SPANS_AHEAD = 128
_ENTRY, _AT, _STOP, _ROW, _COLUMNS = range(4, 9)  # A queued span has these after the four words of its key.
_NO_KEY = -1  # As the last word of a key this is no UTF-8, so no entry has it.
_MIXER, _OTHER_MIXER = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F


def empty_cache() -> np.ndarray:
    """Return a cache that holds no word. Each thread needs its own."""
    return zeros_on_huge_pages(_ENTRY_INTS << _CACHE_BITS, np.int32)


@helper
def next_word(text: np.ndarray, at: int, stop: int, properties: np.ndarray) -> tuple[int, int]:
    """Return the range of the first word in `text[at:stop]`. The range is empty if there is no word."""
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
        end += 1
        start = piece_stop
        root = SUFFIX_ROOT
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
    """Write the ids of all words in `text[at:stop]` from `ids[end]`, and return where they end."""
    while at < stop:
        start, at = next_word(text, at, stop, properties)
        end = _match_word(text, start, at, trie, unknown, ids, end)
    return end


@helper
def _queue_span(text: np.ndarray, at: int, stop: int, cache: np.ndarray, spans: np.ndarray, span: int) -> None:
    """Put a span into the queue with its key, and start fetching its two entries of the cache."""
    entry = 0
    if stop - at < WINDOW and at + WINDOW <= len(text):
        copy_padded(text, at, spans, span, stop - at, _SPACE)
        front = spans[np.uint64(span)] + spans[np.uint64(span + 2)] * 31
        back = spans[np.uint64(span + 1)] + spans[np.uint64(span + 3)]
        entry = ((front * _MIXER + back * _OTHER_MIXER) >> 64 - _CACHE_BITS & (1 << _CACHE_BITS) - 2) * _ENTRY_INTS
        prefetch(cache, entry)
        prefetch(cache, entry + _ENTRY_INTS)
    else:
        spans[np.uint64(span + 3)] = _NO_KEY
    spans[np.uint64(span + _ENTRY)] = entry
    spans[np.uint64(span + _AT)] = at
    spans[np.uint64(span + _STOP)] = stop


@helper
def _promote(spans: np.ndarray, span: int, cache: np.ndarray, entry: int) -> bool:
    """Move the span to the first of its two entries if it is in the second, and return whether it was."""
    if not windows_equal(spans, span, cache, entry + _ENTRY_INTS):
        return False
    copy_window(cache, entry, cache, entry + _ENTRY_INTS)
    copy_window(spans, span, cache, entry)
    copy_window(cache, entry + _KEY_INTS, spans, span)
    copy_window(cache, entry + _ENTRY_INTS + _KEY_INTS, cache, entry + _KEY_INTS)
    copy_window(spans, span, cache, entry + _ENTRY_INTS + _KEY_INTS)
    return True


@kernel
def encode_rows(
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    lowercase: bool,
    properties: np.ndarray,
    trie: np.ndarray,
    unknown: int,
    cache: np.ndarray,
    lowered: np.ndarray,
    ids: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Write the rows' ids side by side, and write to `ends` where each row's ids end.

    `lowered` needs room for the longest row in lower case. `ids` needs room for an id for each byte, and WINDOW more.
    """
    spans = np.empty((_SPANS_AHEAD + 2 * WINDOW) * _COLUMNS, np.int64)
    row = end = zero = np.int64(0)
    at = scanned = starts[0] if len(starts) else 0
    while row < len(starts):
        # Spans are queued well before they are looked up, so that memory has time to answer.
        queued = np.int64(0)
        while queued < _SPANS_AHEAD * _COLUMNS and row < len(starts):
            stop = stops[np.uint64(row)]
            borders = span_borders(text, scanned, stop)
            while borders:
                border = scanned + lowest_bit(borders)
                _queue_span(text, at, border, cache, spans, queued)
                spans[np.uint64(queued + _ROW)] = row
                at = border + 1
                queued += _COLUMNS
                borders &= borders - 1
            scanned += 2 * WINDOW
            if at > stop:
                row += 1
                at = scanned = starts[np.uint64(min(row, len(starts) - 1))]
        for span in range(0, queued, _COLUMNS):
            entry = spans[np.uint64(span + _ENTRY)]
            if windows_equal(spans, span, cache, entry) or _promote(spans, span, cache, entry):
                copy_window(cache, entry + _KEY_INTS, ids, end)
                end += cache[np.uint64(entry + _KEY_INTS + CACHED_IDS)]
            else:
                first, start, stop = end, spans[span + _AT], spans[span + _STOP]
                if lowercase:
                    size = lower_span(text, start, stop, properties, lowered, zero)
                    end = _match_span(lowered, zero, size, properties, trie, unknown, ids, end)
                else:
                    end = _match_span(text, start, stop, properties, trie, unknown, ids, end)
                if spans[span + 3] != _NO_KEY and end - first <= CACHED_IDS:
                    entry += _ENTRY_INTS
                    copy_window(spans, span, cache, entry)
                    copy_window(ids, first, cache, entry + _KEY_INTS)
                    cache[entry + _KEY_INTS + CACHED_IDS] = end - first
            ends[np.uint64(spans[np.uint64(span + _ROW)])] = end
