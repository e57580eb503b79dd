"""Byte-pair encoding: the neighbours whose merge has the lowest rank are joined until none are left to join."""

import numpy as np

from transforms.kernels.jit import kernel
from transforms.kernels.subwords.bpe_long import merge_long_word
from transforms.kernels.subwords.bpe_short import LEAST_WIDTH, MOST_WIDTH, merge_short_words
from transforms.kernels.subwords.pairs import ROOT, longest_token
from transforms.kernels.subwords.unknown import ABSENT, write_unknown


@kernel
def encode_words(
    chars: np.ndarray,
    borders: np.ndarray,
    first_words: np.ndarray,
    limits: np.ndarray,
    alphabet: np.ndarray,
    merges: np.ndarray,
    outcomes: np.ndarray,
    whole_words: np.ndarray,
    byte_ids: np.ndarray,
    unknown: int,
    ids: np.ndarray,
) -> np.ndarray:
    """Write the ids of the spans' words side by side, and return the spans' borders in them.

    `alphabet` holds each character's id. A word in the trie `whole_words`, which may have no slots, is one token
    whatever the merges say.
    """
    starts, counts = np.empty(len(borders) - 1, np.int64), np.empty(len(borders) - 1, np.int64)
    end = np.int64(0)
    for span in range(len(limits)):
        for word in range(first_words[span], first_words[span + 1]):
            start, stop = borders[word], borders[word + 1]
            starts[word] = end
            if len(whole_words):
                token, token_end = longest_token(whole_words, np.int64(ROOT), chars, start, stop)
                if token_end == stop:
                    ids[end] = token
                    end += 1
                    counts[word] = 1
                    continue
            for at in range(np.uint64(start), np.uint64(stop)):
                symbol = alphabet[np.uint32(chars[at])]
                if symbol == ABSENT:
                    end = write_unknown(chars[at], byte_ids, unknown, ids, end, limits, span)
                else:
                    ids[np.uint64(end)] = symbol
                    end += 1
            counts[word] = end - starts[word]

    _merge_all(ids, starts, counts, merges, outcomes)

    id_borders = np.empty(len(first_words), np.int64)
    end = id_borders[0] = np.int64(0)
    for span in range(len(limits)):
        for word in range(first_words[span], first_words[span + 1]):
            for at in range(np.uint64(starts[word]), np.uint64(starts[word] + counts[word])):
                ids[np.uint64(end)] = ids[at]
                end += 1
        id_borders[span + 1] = end
    return id_borders


@kernel
def _merge_all(
    ids: np.ndarray, starts: np.ndarray, counts: np.ndarray, merges: np.ndarray, outcomes: np.ndarray
) -> None:
    """Merge each word's symbols in place, and lower its count. Short words are merged together with their like."""
    unmerged = counts.copy()
    chosen = np.empty(len(counts) + 1, np.int64)
    merged_up_to, width = 1, np.int64(LEAST_WIDTH)
    while width <= MOST_WIDTH:
        found = 0
        for word in range(len(counts)):
            chosen[found] = word
            found += (unmerged[word] > merged_up_to) & (unmerged[word] <= width - 2)
        merge_short_words(ids, starts, counts, chosen[:found], width, merges, outcomes)
        merged_up_to = width - 2
        width *= 2
    for word in range(len(counts)):
        if unmerged[word] > merged_up_to:
            counts[word] = merge_long_word(ids[starts[word] : starts[word] + counts[word]], merges, outcomes)
