"""Finding every piece of a vocabulary that stands in a text.

A walk down a trie waits for memory at each step, and ends where the processor cannot guess. So the walks from many
places take one step each in turn, without branches, and their lookups wait at the same time.
"""

import numpy as np

from transforms.kernels.intrinsics import prefetch
from transforms.kernels.jit import helper
from transforms.kernels.subwords.double_array import NO_CHILDREN, child, child_place
from transforms.kernels.subwords.pairs import NO_VALUE, ROOT, left_of

STARTS_AT_ONCE = 1024
WORD_END = 0x110000  # This is no character, so no piece reaches over it.
# An edge is a piece at a place. It holds that place, counted from the first start, then the piece's size and its id.
SIZE_SHIFT, START_SHIFT = 20, 52
SIZE_MASK = (1 << START_SHIFT - SIZE_SHIFT) - 1


@helper
def _step(
    text: np.ndarray,
    trie: np.ndarray,
    start: int,
    size: int,
    base: int,
    walks: np.ndarray,
    kept: int,
    edges: np.ndarray,
    found: int,
) -> tuple[int, int]:
    """Step to `size`, and write the walk and its edge. Return whether it goes on, and whether it is a piece."""
    unit = child(trie, base, np.int64(text[np.uint64(start + size - 1)]))
    edges[np.uint64(found)] = start << START_SHIFT | size << SIZE_SHIFT | unit & NO_VALUE
    walks[np.uint64(kept)] = start << START_SHIFT | left_of(unit)
    prefetch(trie, child_place(trie, left_of(unit), np.int64(text[np.uint64(start + size)])))
    return np.int64(left_of(unit) != NO_CHILDREN), np.int64(unit & NO_VALUE != NO_VALUE)


@helper
def find_edges(text: np.ndarray, starts: int, trie: np.ndarray, walks: np.ndarray, edges: np.ndarray) -> int:
    """Write the edges at the first `starts` places, shortest first, and return their number.

    A single character is an edge even if it is no piece, and then has NO_VALUE. The text ends with WORD_END and one
    more item. A walk is like an edge, but holds its node's base in place of a size and an id.
    """
    walking = found = np.int64(0)
    size, root = np.int64(1), left_of(trie[ROOT])
    for start in range(starts):
        walking += _step(text, trie, start, size, root, walks, walking, edges, found)[0]
        found += text[np.uint64(start)] != WORD_END
    while walking:
        kept, size = np.int64(0), size + 1
        for number in range(np.uint64(walking)):
            start, base = walks[number] >> START_SHIFT, walks[number] & SIZE_MASK
            goes_on, is_piece = _step(text, trie, start, size, base, walks, kept, edges, found)
            kept += goes_on
            found += is_piece
        walking = kept
    return found


@helper
def sort_edges(text: np.ndarray, starts: int, edges: np.ndarray, counters: np.ndarray, ordered: np.ndarray) -> None:
    """Write the edges to `ordered` by how far into their word they start, with a counting sort.

    An edge then follows all that lead to it, and its neighbours belong to other words and need not wait for it.
    `counters` has two items for each start.
    """
    depths, places = counters[:starts], counters[starts:]
    depth = 0
    for start in range(np.uint64(starts)):
        depths[start], places[start] = depth, 0
        depth = depth + 1 & -np.int64(text[start] != WORD_END)
    for edge in edges:
        places[np.uint64(depths[np.uint64(edge >> START_SHIFT)])] += 1
    total = 0
    for start in range(np.uint64(starts)):
        places[start], total = total, total + places[start]
    for edge in edges:
        key = np.uint64(depths[np.uint64(edge >> START_SHIFT)])
        ordered[np.uint64(places[key])] = edge
        places[key] += 1
