"""Measuring how many tokens each piece of a WordPiece vocabulary saves. Every character must be a token."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.trie import EDGE, FREE, NO_TOKEN, SUFFIX_ROOT, TOKEN, WORD_ROOT, slot_of


@helper
def _longest_token(trie: np.ndarray, root: int, text: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """Return the longest token that `text[start:stop]` begins with, and where it ends."""
    node, token, end = root, NO_TOKEN, stop
    for at in range(start, stop):
        node = slot_of(trie, node, np.int64(text[at]))
        if trie[node, EDGE] == FREE:
            break
        if trie[node, TOKEN] != NO_TOKEN:
            token, end = trie[node, TOKEN], at + 1
    return token, end


@kernel
def count_uses(
    trie: np.ndarray,
    is_kept: np.ndarray,
    text: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    counts: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """Return how often greedy matching uses each token, where word `n` occurs `counts[n]` times.

    A word's `lengths[n]` tokens are remembered from `ids[starts[n]]` on, and both start as zeros. A word is matched
    again only once it has lost a token.
    """
    uses = np.zeros(len(is_kept), np.int64)
    for word in range(len(starts)):
        first = starts[word]
        is_current = lengths[word] > 0
        for place in range(first, first + lengths[word]):
            is_current &= is_kept[ids[place]]
        if not is_current:
            at, root, length = first, np.int64(WORD_ROOT), 0
            while at < stops[word]:
                ids[first + length], at = _longest_token(trie, root, text, at, stops[word])
                root = np.int64(SUFFIX_ROOT)
                length += 1
            lengths[word] = length
        for place in range(first, first + lengths[word]):
            uses[ids[place]] += counts[word]
    return uses


@kernel
def lengths_without(
    trie: np.ndarray, text: np.ndarray, starts: np.ndarray, stops: np.ndarray, roots: np.ndarray
) -> np.ndarray:
    """Return into how many tokens each piece would fall if it were not in the trie."""
    lengths = np.ones(len(starts), np.int64)
    for piece in range(len(starts)):
        _, at = _longest_token(trie, roots[piece], text, starts[piece], stops[piece] - 1)
        while at < stops[piece]:
            _, at = _longest_token(trie, np.int64(SUFFIX_ROOT), text, at, stops[piece])
            lengths[piece] += 1
    return lengths
