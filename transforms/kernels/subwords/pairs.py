"""A hash table from two numbers to a third, which holds a trie of a model's tokens.

A slot is one int64: 22 bits for the left number, 21 for the right one and 20 for the value. The left number
is a node, the right one a character and the value a token's id. A node is the slot of the edge that leads to it.
"""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.spans import DECLINED, METASPACE, SPACE

_RIGHT_BITS, _VALUE_BITS = 21, 20
MAX_SLOTS = 1 << 22
NO_VALUE = (1 << _VALUE_BITS) - 1
FREE = -1  # Its lowest bits read as NO_VALUE.
ROOT, SUFFIX_ROOT = 0, 1  # No edge leads to these two slots.
RESERVED = -1 << _VALUE_BITS | NO_VALUE - 1


@helper
def _first_slot(table: np.ndarray, left: int, right: int) -> np.uint64:
    """Return the slot where the search for a pair starts."""
    return np.uint64((left << _RIGHT_BITS | right) * 0x1E3779B97F4A7C15 >> 42) & np.uint64(len(table) - 1)


@helper
def _holds_another(content: int, key: int) -> bool:
    """Return whether a slot is taken by another pair. It is one comparison, so that it costs at most one branch."""
    return min(np.uint64(content >> _VALUE_BITS ^ key), np.uint64(content - FREE)) != 0


@helper
def slot_of(table: np.ndarray, left: int, right: int) -> np.uint64:
    """Return the slot that holds the pair, or the FREE slot where it belongs."""
    key = left << _RIGHT_BITS | right
    mask = np.uint64(len(table) - 1)
    slot = _first_slot(table, left, right)
    slot = slot + np.uint64(_holds_another(table[slot], key)) & mask  # The first step is too common for a branch.
    while _holds_another(table[slot], key):
        slot = slot + np.uint64(1) & mask
    return slot


@helper
def slot_content(left: int, right: int, value: int) -> int:
    return (left << _RIGHT_BITS | right) << _VALUE_BITS | value


@helper
def left_of(content: int) -> int:
    return content >> _RIGHT_BITS + _VALUE_BITS


@helper
def right_of(content: int) -> int:
    return content >> _VALUE_BITS & (1 << _RIGHT_BITS) - 1


@kernel
def insert_tokens(trie: np.ndarray, chars: np.ndarray, borders: np.ndarray, roots: np.ndarray, ids: np.ndarray) -> bool:
    """Store each token under its root. Of equal tokens the last wins. Return False if the table gets over half full."""
    room = len(trie) // 2
    for token in range(len(ids)):
        node = roots[token]
        for at in range(borders[token], borders[token + 1]):
            char = np.int64(chars[at])
            child = slot_of(trie, node, char)
            if trie[child] == FREE:
                trie[child] = slot_content(node, char, np.int64(NO_VALUE))
                room -= 1
                if room < 0:
                    return False
            node = np.int64(child)
        if node != roots[token]:
            trie[node] = trie[node] & ~NO_VALUE | ids[token]
    return True


@helper
def longest_token(trie: np.ndarray, node: int, chars: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """Return the id and the end of the longest token at `start`. Without one, return NO_VALUE and `start`."""
    token, end = np.int64(NO_VALUE), start
    for at in range(start, stop):
        slot = slot_of(trie, node, np.int64(chars[at]))
        if trie[slot] == FREE:
            break
        if trie[slot] & NO_VALUE != NO_VALUE:
            token, end = trie[slot] & NO_VALUE, at + 1
        node = np.int64(slot)
    return token, end


@kernel
def decline_tokens(trie: np.ndarray, chars: np.ndarray, borders: np.ndarray, limits: np.ndarray) -> None:
    """Decline each span that holds a token of the trie, or the start of one that could go on in the next span."""
    may_start = np.zeros(256, np.bool_)  # by the lowest byte of a character
    for content in trie:
        may_start[right_of(content) & 0xFF] |= left_of(content) == ROOT
    for span in range(len(limits)):
        stop = borders[span + 1]
        for start in range(borders[span], stop):
            if not may_start[np.uint8(chars[np.uint64(start)])]:
                continue
            node, at = np.int64(ROOT), start
            while at < stop:
                node = np.int64(slot_of(trie, node, np.int64(chars[at])))
                if trie[node] == FREE:
                    break
                if trie[node] & NO_VALUE != NO_VALUE:
                    limits[span] = DECLINED
                at += 1
            if at == stop:
                for following in (SPACE, METASPACE):
                    if trie[slot_of(trie, node, following)] != FREE:
                        limits[span] = DECLINED
