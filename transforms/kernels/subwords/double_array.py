"""A trie as a double array, in which a step is one addition and one load.

A unit is laid out like a slot of `pairs`. It holds the base of its node's children, the character that leads to the
node, and a token's id. The child for a character lies that far after the base. No two nodes share a base, so a unit
that holds the character is that child. The first two units hold the bases of the two roots.
"""

import numpy as np

from transforms.kernels.intrinsics import either
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import FREE, NO_VALUE, SUFFIX_ROOT, left_of, right_of, slot_content

NO_CHILDREN = 0  # This is the base of a leaf, and of no other node.
_NO_CHARACTER = (1 << 21) - 1


@helper
def child_place(units: np.ndarray, base: int, char: int) -> np.uint64:
    return np.uint64(base + char) & np.uint64(len(units) - 1)


@helper
def child(units: np.ndarray, base: int, char: int) -> int:
    """Return the child's unit. Where there is none, return one that has neither children nor a token."""
    unit = units[child_place(units, base, char)]
    return either(right_of(unit) == char, unit, NO_VALUE)


@helper
def _fits(units: np.ndarray, base: int, trie: np.ndarray, children: np.ndarray) -> bool:
    for slot in children:  # noqa: SIM110 (Numba has no generator expressions.)
        if units[child_place(units, base, right_of(trie[slot]))] != FREE:
            return False
    return True


@kernel
def group_children(trie: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes of a hashed trie in the order of their parents, and each parent's borders among them."""
    borders = np.zeros(len(trie) + 2, np.int32)
    for slot in range(SUFFIX_ROOT + 1, len(trie)):
        if trie[slot] != FREE:
            borders[left_of(trie[slot]) + 2] += 1
    for node in range(1, len(borders)):
        borders[node] += borders[node - 1]
    children = np.empty(borders[-1], np.int32)
    for slot in range(SUFFIX_ROOT + 1, len(trie)):
        if trie[slot] != FREE:
            parent = left_of(trie[slot])
            children[borders[parent + 1]] = slot
            borders[parent + 1] += 1
    return children, borders[:-1]


@kernel
def place_nodes(
    trie: np.ndarray, children: np.ndarray, borders: np.ndarray, parents: np.ndarray, units: np.ndarray
) -> bool:
    """Write a hashed trie into FREE `units`, whose number is a power of two. Return False if they are too few.

    `parents` lists the nodes that have children. Those with the most must come first, while there is room for them.
    """
    mask = len(units) - 1
    bases, is_taken = np.zeros(len(trie), np.int32), np.zeros(len(units), np.bool_)
    is_taken[NO_CHILDREN] = True
    units[: SUFFIX_ROOT + 1] = 0
    place = 0  # The search goes on where the last one ended.
    for parent in parents:
        own = children[borders[parent] : borders[parent + 1]]
        first_char, last_place = right_of(trie[own[0]]), place + mask
        while is_taken[place - first_char & mask] or not _fits(units, place - first_char & mask, trie, own):
            if place == last_place:
                return False
            place += 1
        bases[parent] = base = place - first_char & mask
        is_taken[base] = True
        for slot in own:
            at = child_place(units, base, right_of(trie[slot]))
            if units[at] != FREE:  # Two siblings lie a whole array apart.
                return False
            units[at] = 0
    for root in range(SUFFIX_ROOT + 1):
        units[root] = slot_content(np.int64(bases[root]), np.int64(_NO_CHARACTER), np.int64(NO_VALUE))
    for slot in children:
        char = right_of(trie[slot])
        unit = slot_content(np.int64(bases[slot]), char, trie[slot] & NO_VALUE)
        units[child_place(units, np.int64(bases[left_of(trie[slot])]), char)] = unit
    return True
