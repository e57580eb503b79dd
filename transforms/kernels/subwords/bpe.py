"""Byte-pair encoding: the neighbours whose merge has the lowest rank are joined until none are left to join."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import NO_VALUE, ROOT, longest_token, slot_of
from transforms.kernels.subwords.unknown import ABSENT, write_unknown

RANK_SHIFT = 32  # An outcome holds a merge's rank above the id of the merged token.
_LOW_HALF = (1 << RANK_SHIFT) - 1
NO_MERGE = ((1 << 31) - 1) << RANK_SHIFT  # The last outcome is this one, which ranks after all others.
_SYMBOL, _MERGED, _NEXT, _PREVIOUS, _LINK_ROWS = range(5)  # what is known about each symbol


@helper
def _candidate(merges: np.ndarray, outcomes: np.ndarray, left: int, right: int, links: np.ndarray, place: int) -> int:
    """Note what the symbols at `place` would merge into. Return a number that orders merges by rank, then by place."""
    merge = merges[slot_of(merges, np.int64(left), np.int64(right))] & NO_VALUE
    outcome = outcomes[np.uint64(min(merge, len(outcomes) - 1))]
    links[_MERGED, np.uint64(place)] = outcome & _LOW_HALF
    return outcome & ~_LOW_HALF | place


@helper
def _update(tree: np.ndarray, leaf: int, candidate: int) -> int:
    """Set a leaf of the tournament tree, in which each node holds the lesser of its two children. Return the root."""
    node = np.uint64(leaf)
    while node > 1:
        tree[node] = candidate
        candidate = min(candidate, tree[node ^ np.uint64(1)])
        node >>= np.uint64(1)
    return candidate


@helper
def _merge(symbols: np.ndarray, merges: np.ndarray, outcomes: np.ndarray, links: np.ndarray, tree: np.ndarray) -> int:
    """Merge a word's symbols in place, and return how many are left. The tree keeps long words at n log n steps.

    The word stands between two symbols that merge with nothing, so that its ends need no branch.
    """
    count = len(symbols)
    leaves = 16
    while leaves < count + 2:
        leaves *= 2
    for place in range(np.uint64(count)):
        at = place + np.uint64(1)
        links[_SYMBOL, at] = symbols[place]
        links[_NEXT, at] = at + np.uint64(1)
        links[_PREVIOUS, at] = place
    links[_SYMBOL, 0] = links[_SYMBOL, count + 1] = NO_VALUE
    for leaf in range(np.uint64(leaves), np.uint64(2 * leaves)):
        tree[leaf] = NO_MERGE
    for place in range(1, count):
        tree[np.uint64(leaves + place)] = _candidate(
            merges, outcomes, links[_SYMBOL, np.uint64(place)], symbols[np.uint64(place)], links, place
        )
    for node in range(leaves - 1, 0, -1):
        tree[np.uint64(node)] = min(tree[np.uint64(2 * node)], tree[np.uint64(2 * node + 1)])

    best = tree[1]
    while best < NO_MERGE:
        place = best & _LOW_HALF
        at = np.uint64(place)
        merged, absorbed, before = links[_MERGED, at], links[_NEXT, at], links[_PREVIOUS, at]
        after = links[_NEXT, np.uint64(absorbed)]
        links[_SYMBOL, at] = merged
        links[_NEXT, at] = after
        links[_PREVIOUS, np.uint64(after)] = place
        to_right = _candidate(merges, outcomes, merged, links[_SYMBOL, np.uint64(after)], links, place)
        to_left = _candidate(merges, outcomes, links[_SYMBOL, np.uint64(before)], merged, links, before)
        _update(tree, leaves + absorbed, np.int64(NO_MERGE))
        _update(tree, leaves + place, to_right)
        best = _update(tree, leaves + before, to_left)

    kept, place = np.int64(0), np.int64(1)
    while place <= count:
        symbols[np.uint64(kept)] = links[_SYMBOL, np.uint64(place)]
        kept += 1
        place = links[_NEXT, np.uint64(place)]
    return kept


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
    longest: int,
    ids: np.ndarray,
) -> np.ndarray:
    """Write the ids of the spans' words side by side, and return the spans' borders in them.

    `alphabet` holds each character's id. A word in the trie `whole_words`, which may have no slots, is one token
    whatever the merges say. No word may start as more than `longest` symbols.
    """
    links = np.empty((_LINK_ROWS, longest + 2), np.int64)
    tree = np.empty(4 * (longest + 8), np.int64)
    id_borders = np.empty(len(first_words), np.int64)
    end = id_borders[0] = np.int64(0)
    for span in range(len(limits)):
        for word in range(first_words[span], first_words[span + 1]):
            start, stop = borders[word], borders[word + 1]
            if len(whole_words):
                token, token_end = longest_token(whole_words, np.int64(ROOT), chars, start, stop)
                if token_end == stop:
                    ids[end] = token
                    end += 1
                    continue
            first = end
            for at in range(start, stop):
                ids[end] = alphabet[chars[at]]
                if ids[end] == ABSENT:
                    end = write_unknown(chars[at], byte_ids, unknown, ids, end, limits, span)
                else:
                    end += 1
            if end - first > 1:
                end = first + _merge(ids[first:end], merges, outcomes, links, tree)
        id_borders[span + 1] = end
    return id_borders
