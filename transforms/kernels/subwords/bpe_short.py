"""The byte-pair merges of many short words at once.

Each merge of a word waits for two lookups in a table that is too large for the processor's nearest caches. So a group
of words takes one merge each in turn, and their lookups wait at the same time.

A word has three rows: its symbols, and the rank and the result of each symbol's merge with the next. It stands between
two symbols that merge with nothing, and a merge moves a fixed number of places up, so that nothing needs a branch.
"""

import numpy as np

from transforms.kernels.intrinsics import copy_items, copy_sixteen, least_of_sixteen, load_word, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.merges import HALF_BITS, outcome_at, slot_of
from transforms.kernels.subwords.pairs import NO_VALUE

LEAST_WIDTH, MOST_WIDTH = 16, 128
_PLACE_BITS = 8  # A rank leaves room for its place below it, so that the least sum names the merge to make.
_NO_RANK = NO_VALUE << _PLACE_BITS
_GROUP_PLACES = 768
# Where a word's symbols start, with their count two places before, then its next merge and the slots for its sides.
_FIRST, _PLACE, _LEFT, _RIGHT, _COLUMNS = range(5)


@helper
def _note(rows: np.ndarray, place: int, stride: int, outcome: int) -> None:
    """Note the merge of the symbol at `place` with the next one."""
    rows[np.uint64(place + stride)] = outcome >> HALF_BITS << _PLACE_BITS
    rows[np.uint64(place + 2 * stride)] = outcome


@helper
def _merge_once(
    rows: np.ndarray,
    words: np.ndarray,
    count: int,
    longest: int,
    stride: int,
    seeds: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Make one merge in each of the first `count` words. Leave finished words out, and return how many stay."""
    kept = np.uint64(0)
    for word in range(np.uint64(count)):
        first, part = words[word, _FIRST], LEAST_WIDTH
        best = np.int64(least_of_sixteen(rows, first + stride))
        while part < longest:
            best = min(best, least_of_sixteen(rows, first + stride + part) + part)
            part += LEAST_WIDTH
        words[kept, _FIRST], words[kept, _PLACE] = first, first + (best & (1 << _PLACE_BITS) - 1)
        kept += np.uint64(best < _NO_RANK)
    for word in range(kept):
        place, part = words[word, _PLACE], 0
        merged = np.int64(rows[np.uint64(place + 2 * stride)])
        left = words[word, _LEFT] = slot_of(seeds, slots, rows[np.uint64(place - 1)] | merged << HALF_BITS)
        right = words[word, _RIGHT] = slot_of(seeds, slots, merged | np.int64(rows[np.uint64(place + 2)]) << HALF_BITS)
        prefetch(slots, left)
        prefetch(slots, right)
        rows[np.uint64(place)] = merged
        rows[np.uint64(words[word, _FIRST] - 2)] -= 1
        while part < longest:
            for row in range(3):
                copy_sixteen(rows, place + part + row * stride + 2, rows, place + part + row * stride + 1)
            part += LEAST_WIDTH
    for word in range(kept):
        for side in range(2):
            place, slot = words[word, _PLACE] - 1 + side, np.uint64(words[word, _LEFT + side])
            _note(rows, place, stride, outcome_at(slots, slot, np.int64(load_word(rows, place))))
    return np.int64(kept)


@kernel
def merge_short_words(
    ids: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    width: int,
    seeds: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Merge the symbols of these words in place, and lower their counts. None has more than `width`."""
    stride, size = 2 * width + 8, max(_GROUP_PLACES // width, 12)
    # Finished words leave the rows of ranks without any, so those are cleared only once.
    rows = np.full(3 * stride * size + 8, _NO_RANK, np.int32)
    state = np.empty((size, _COLUMNS), np.int64)
    for first_word in range(0, len(words), size):
        group, longest = words[first_word : first_word + size], np.int64(0)
        for number, word in enumerate(group):
            first, count, start = 3 * stride * number + 4, counts[word], starts[word]
            for part in range(0, count, LEAST_WIDTH):
                copy_sixteen(ids, start + part, rows, first + part)
            state[number, _FIRST], rows[first - 2], longest = first, count, max(longest, count)
            rows[first - 1] = rows[first + count] = NO_VALUE
            for offset in range(count - 1):
                pair = np.int64(load_word(ids, start + offset))
                _note(rows, first + offset, stride, outcome_at(slots, slot_of(seeds, slots, pair), pair))
        unfinished = len(group)
        while longest > LEAST_WIDTH:
            unfinished = _merge_once(rows, state, unfinished, longest, stride, seeds, slots)
            longest -= 1
        while unfinished:  # With a constant, the inner loops vanish.
            unfinished = _merge_once(rows, state, unfinished, np.int64(LEAST_WIDTH), stride, seeds, slots)
        for number, word in enumerate(group):
            first = 3 * stride * number + 4
            counts[word] = rows[first - 2]
            copy_items(rows, first, ids, starts[word], counts[word])
