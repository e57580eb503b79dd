"""A trie of bytes in one hash table. A node is the slot that holds the edge into it."""

import numpy as np

from transforms.kernels.jit import helper, kernel

EDGE, TOKEN = 0, 1  # the columns of a slot
WORD_ROOT, SUFFIX_ROOT = 0, 1  # No edge leads to these two slots.
FREE = NO_TOKEN = -1
_RESERVED = -2
MAX_SLOTS = 1 << 23  # An edge is `node << 8 | byte`, which must fit 31 bits.


def empty_trie(slots: int) -> np.ndarray:
    """Return a trie without tokens. `slots` must be a power of two."""
    trie = np.full((slots, 2), FREE, np.int32)
    trie[[WORD_ROOT, SUFFIX_ROOT], EDGE] = _RESERVED
    return trie


@helper
def slot_of(trie: np.ndarray, node: int, byte: int) -> int:
    """Return the slot of the edge from `node` by `byte`. The slot is FREE if there is no such edge."""
    edge = node << 8 | byte
    mask = len(trie) - 1
    slot = (edge * 0x3779B97F4A7C15 >> 32) & mask
    while trie[slot, EDGE] != edge and trie[slot, EDGE] != FREE:
        slot = (slot + 1) & mask
    return slot


@kernel
def insert(trie: np.ndarray, text: np.ndarray, starts: np.ndarray, stops: np.ndarray, roots: np.ndarray) -> None:
    """Add each row under its root, with its number as its token. Of equal rows the last wins."""
    for token in range(len(starts)):
        node = roots[token]
        for at in range(starts[token], stops[token]):
            byte = np.int64(text[at])
            child = slot_of(trie, node, byte)
            trie[child, EDGE] = node << 8 | byte
            node = child
        trie[node, TOKEN] = token
