"""Building the hash tables that the kernels read."""

from collections.abc import Collection, Sequence

import numpy as np

from transforms.kernels.memory import zeros_on_huge_pages
from transforms.kernels.subwords import double_array, merges, pairs
from transforms.tokenizers.fast.steps import Strings, UnsupportedError

_TOO_LARGE = "its vocabulary is too large for the kernels' tables"
_SLOTS_PER_ITEM = 4  # Most lookups find nothing, and those are quick only in a table with many free slots.


def trie_of(tokens: Collection[str], ids: Sequence[int] | np.ndarray, roots: Sequence[int] | None = None) -> np.ndarray:
    """Return a trie from the tokens to their ids. They stand under ROOT unless `roots` names one for each."""
    strings = Strings.of(tokens)
    id_array = np.array(ids, np.int64)
    if id_array.max(initial=0) >= pairs.NO_VALUE:
        raise UnsupportedError(_TOO_LARGE)
    root_array = np.full(len(tokens), pairs.ROOT) if roots is None else np.array(roots, np.int64)
    slots = _slots_for(len(tokens))
    while slots <= pairs.MAX_SLOTS:  # The number of nodes is known only once they are inserted.
        trie = _empty_table(slots)
        trie[[pairs.ROOT, pairs.SUFFIX_ROOT]] = pairs.RESERVED
        if pairs.insert_tokens(trie, *strings, root_array, id_array):
            return trie
        slots *= 2
    raise UnsupportedError(_TOO_LARGE)


def double_array_of(trie: np.ndarray) -> np.ndarray:
    """Return a trie of `trie_of` as a double array, which takes longer to build and is quicker to walk."""
    children, borders = double_array.group_children(trie)
    counts = np.diff(borders)
    parents = np.flatnonzero(counts)
    parents = parents[np.argsort(-counts[parents], kind="stable")]
    size = len(trie)
    while size <= pairs.MAX_SLOTS:
        units = _empty_table(size)
        if double_array.place_nodes(trie, children, borders, parents, units):
            return units
        size *= 2
    raise UnsupportedError(_TOO_LARGE)


def merge_table(listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the seeds and the slots for merges that are each a left id, a right id, the merged id and a rank."""
    lefts, rights, merged, ranks = listed.T
    seeds = np.ones(2 << (len(listed) // 6).bit_length(), np.uint16)
    slots = _empty_table(2 << (len(listed) * 4 // 3 + 64).bit_length())
    if not merges.insert_merges(rights << merges.HALF_BITS | lefts, ranks << merges.HALF_BITS | merged, seeds, slots):
        raise UnsupportedError("it lists a merge twice")
    return seeds, slots


def _slots_for(items: int) -> int:
    return min(1 << (_SLOTS_PER_ITEM * items + 1024).bit_length(), pairs.MAX_SLOTS)


def _empty_table(slots: int) -> np.ndarray:
    table = zeros_on_huge_pages(slots, np.int64)
    table.fill(pairs.FREE)
    return table
