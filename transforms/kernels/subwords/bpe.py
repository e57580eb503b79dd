"""Byte-pair encoding: the neighbours whose merge has the lowest rank are joined until none are left to join."""

import numpy as np

from transforms.kernels.intrinsics import copy_items, copy_sixteen
from transforms.kernels.jit import kernel
from transforms.kernels.subwords.bpe_long import merge_long_word
from transforms.kernels.subwords.bpe_short import LEAST_WIDTH, MOST_WIDTH, merge_short_words
from transforms.kernels.subwords.pairs import ROOT, longest_token
from transforms.kernels.subwords.unknown import ABSENT, write_unknown

SPARE_SYMBOLS = 16  # `join_parts` copies this many at once, which may reach past the last one.


@kernel
def write_symbols(
    chars: np.ndarray,
    borders: np.ndarray,
    first_words: np.ndarray,
    limits: np.ndarray,
    alphabet: np.ndarray,
    whole_words: np.ndarray,
    byte_ids: np.ndarray,
    unknown: int,
    symbols: np.ndarray,
) -> np.ndarray:
    """Write the words' ids before any merge side by side, and return the words' borders in them.

    `alphabet` holds each character's id. A word in the trie `whole_words`, which may have no slots, is one token
    whatever the merges say.
    """
    symbol_borders = np.empty(len(borders), np.int64)
    end = np.int64(0)
    for span in range(len(limits)):
        for word in range(first_words[span], first_words[span + 1]):
            start, stop = borders[word], borders[word + 1]
            symbol_borders[word] = end
            if len(whole_words):
                token, token_end = longest_token(whole_words, np.int64(ROOT), chars, start, stop)
                if token_end == stop:
                    symbols[end] = token
                    end += 1
                    continue
            for at in range(np.uint64(start), np.uint64(stop)):
                symbol = alphabet[np.uint32(chars[at])]
                if symbol == ABSENT:
                    end = write_unknown(chars[at], byte_ids, unknown, symbols, end, limits, span)
                else:
                    symbols[np.uint64(end)] = symbol
                    end += 1
    symbol_borders[-1] = end
    return symbol_borders


@kernel
def merge_words(ids: np.ndarray, starts: np.ndarray, counts: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> None:
    """Merge each word's symbols in place, and lower its count. Short words are merged together with their like."""
    unmerged = counts.copy()
    chosen = np.empty(len(counts) + 1, np.int64)
    merged_up_to, width = 1, np.int64(LEAST_WIDTH)
    while width <= MOST_WIDTH:
        found = 0
        for word in range(len(counts)):
            chosen[found] = word
            found += (unmerged[word] > merged_up_to) & (unmerged[word] <= width)
        merge_short_words(ids, starts, counts, chosen[:found], width, seeds, slots)
        merged_up_to = width
        width *= 2
    for word in range(len(counts)):
        if unmerged[word] > merged_up_to:
            counts[word] = merge_long_word(ids[starts[word] : starts[word] + counts[word]], seeds, slots)


@kernel
def join_parts(
    merged: np.ndarray, starts: np.ndarray, counts: np.ndarray, chosen: np.ndarray, first_parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids of the `chosen` parts side by side, and the spans' borders in them."""
    ids, borders = np.empty(len(merged), np.int32), np.empty(len(first_parts), np.int64)
    end = borders[0] = np.int64(0)
    for span in range(len(first_parts) - 1):
        for part in range(np.uint64(first_parts[span]), np.uint64(first_parts[span + 1])):
            start, count = starts[np.uint64(chosen[part])], counts[np.uint64(chosen[part])]
            copy_sixteen(merged, start, ids, end)
            if count > SPARE_SYMBOLS:
                copy_items(merged, start, ids, end, count)
            end += count
        borders[span + 1] = end
    return ids, borders
