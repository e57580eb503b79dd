"""The byte-pair merges of one long word, in n log n steps."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.merges import HALF_BITS, LOW_HALF, NO_MERGE, outcome_at, slot_of
from transforms.kernels.subwords.pairs import NO_VALUE

_SYMBOL, _MERGED, _NEXT, _PREVIOUS, _LINK_ROWS = range(5)  # what is known about each symbol


@helper
def _candidate(seeds: np.ndarray, slots: np.ndarray, left: int, right: int, links: np.ndarray, place: int) -> int:
    """Note what the symbols at `place` would merge into. Return a number that orders merges by rank, then by place."""
    pair = np.int64(left) | np.int64(right) << HALF_BITS
    outcome = outcome_at(slots, slot_of(seeds, slots, pair), pair)
    links[_MERGED, np.uint64(place)] = outcome & LOW_HALF
    return outcome & ~LOW_HALF | place


@helper
def _update(tree: np.ndarray, leaf: int, candidate: int) -> int:
    """Set a leaf of the tournament tree, in which each node holds the lesser of its two children. Return the root."""
    node = np.uint64(leaf)
    while node > 1:
        tree[node] = candidate
        candidate = min(candidate, tree[node ^ np.uint64(1)])
        node >>= np.uint64(1)
    return candidate


@kernel
def merge_long_word(symbols: np.ndarray, seeds: np.ndarray, slots: np.ndarray) -> int:
    """Merge a word's symbols in place, and return how many are left.

    The word stands between two symbols that merge with nothing, so that its ends need no branch.
    """
    count = len(symbols)
    leaves = 16
    while leaves < count + 2:
        leaves *= 2
    links = np.empty((_LINK_ROWS, count + 2), np.int64)
    tree = np.empty(2 * leaves, np.int64)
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
            seeds, slots, links[_SYMBOL, np.uint64(place)], symbols[np.uint64(place)], links, place
        )
    for node in range(leaves - 1, 0, -1):
        tree[np.uint64(node)] = min(tree[np.uint64(2 * node)], tree[np.uint64(2 * node + 1)])

    best = tree[1]
    while best < NO_MERGE:
        place = best & LOW_HALF
        at = np.uint64(place)
        merged, absorbed, before = links[_MERGED, at], links[_NEXT, at], links[_PREVIOUS, at]
        after = links[_NEXT, np.uint64(absorbed)]
        links[_SYMBOL, at] = merged
        links[_NEXT, at] = after
        links[_PREVIOUS, np.uint64(after)] = place
        to_right = _candidate(seeds, slots, merged, links[_SYMBOL, np.uint64(after)], links, place)
        to_left = _candidate(seeds, slots, links[_SYMBOL, np.uint64(before)], merged, links, before)
        _update(tree, leaves + absorbed, np.int64(NO_MERGE))
        _update(tree, leaves + place, to_right)
        best = _update(tree, leaves + before, to_left)

    kept, place = np.int64(0), np.int64(1)
    while place <= count:
        symbols[np.uint64(kept)] = links[_SYMBOL, np.uint64(place)]
        kept += 1
        place = links[_NEXT, np.uint64(place)]
    return kept
