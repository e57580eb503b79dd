"""BPE-dropout: a word is merged again from its characters, and each merge that is due is dropped by chance.

SentencePiece forgets a dropped merge. Hugging Face's tokenizers queues it again as soon as it takes another entry
from the queue, also an outdated one. So the same rate splits fewer words there.
"""

import numpy as np

from transforms.kernels.draws import draw_fraction
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.merges import HALF_BITS, outcome_at, slot_of
from transforms.kernels.subwords.pairs import NO_VALUE

# An entry of the queue holds a merge's rank, its place and the merged id, so that the least entry is the next merge.
# The queue has the current entry of each place, and behind those the outdated ones.
_PLACE_SHIFT, _RANK_SHIFT = 20, 42
_PLACE_MASK = (1 << _RANK_SHIFT - _PLACE_SHIFT) - 1
_NO_ENTRY = NO_VALUE << _RANK_SHIFT
_DROPPED = 1 << 62  # This is added to an entry that waits to be queued again.
_SYMBOL, _BEFORE, _AFTER, _COLUMNS = range(4)  # of each place in a word
_NEVER = 2.0**62


@helper
def _draw_until_drop(state: np.ndarray, log_kept: float) -> int:
    """Return how many merges pass before the next is dropped. One draw then serves many merges."""
    return np.int64(min(np.log(1 - draw_fraction(state)) / log_kept, _NEVER))


@helper
def _entry(word: np.ndarray, place: int, seeds: np.ndarray, slots: np.ndarray) -> int:
    """Return the entry for merging the symbol at `place` with the next, or at least _NO_ENTRY if there is none."""
    at = np.uint64(place)
    pair = word[at, _SYMBOL] | word[np.uint64(word[at, _AFTER]), _SYMBOL] << HALF_BITS
    outcome = outcome_at(slots, slot_of(seeds, slots, pair), pair)
    return outcome >> HALF_BITS << _RANK_SHIFT | place << _PLACE_SHIFT | outcome & NO_VALUE


@helper
def _merge(
    word: np.ndarray,
    count: int,
    queue: np.ndarray,
    seeds: np.ndarray,
    slots: np.ndarray,
    retries: bool,
    log_kept: float,
    state: np.ndarray,
    until_drop: int,
) -> int:
    """Merge the symbols at the places 1 to `count`, and return what is left of `until_drop`."""
    word[0, _SYMBOL] = word[count + 1, _SYMBOL] = NO_VALUE  # These two merge with nothing.
    word[0, _AFTER], queue[0] = 1, _NO_ENTRY
    for place in range(1, count + 1):
        word[np.uint64(place), _BEFORE], word[np.uint64(place), _AFTER] = place - 1, place + 1
        queue[np.uint64(place)] = _entry(word, place, seeds, slots)
    size = count + 1
    while True:
        entry = np.int64(_NO_ENTRY)
        for at in range(np.uint64(size)):  # A word is short, and a heap would branch more.
            entry = min(entry, queue[at])
        if entry == _NO_ENTRY:
            return until_drop
        place = slot = np.uint64(entry >> _PLACE_SHIFT & _PLACE_MASK)
        while queue[slot] != entry:
            slot = max(slot, np.uint64(count)) + np.uint64(1)
        if not until_drop:
            until_drop = _draw_until_drop(state, log_kept)
            queue[slot] += _DROPPED
            continue
        until_drop -= 1
        queue[slot] = _NO_ENTRY
        before, absorbed = np.uint64(word[place, _BEFORE]), np.uint64(word[place, _AFTER])
        if retries:
            for at in range(np.uint64(size)):
                queue[at] &= _DROPPED - 1
            if slot != place:
                size -= 1
                queue[slot] = queue[size]
                continue
            for outdated in (queue[before], queue[absorbed]):
                queue[size] = outdated
                size += outdated < _NO_ENTRY
        word[place, _SYMBOL], word[place, _AFTER] = entry & NO_VALUE, word[absorbed, _AFTER]
        word[np.uint64(word[place, _AFTER]), _BEFORE], queue[absorbed] = place, _NO_ENTRY
        queue[before] = _entry(word, np.int64(before), seeds, slots)
        queue[place] = _entry(word, np.int64(place), seeds, slots)


@kernel
def drop_merges(
    ids: np.ndarray,
    stops: np.ndarray,
    starts_word: np.ndarray,
    row_seeds: np.ndarray,
    symbols: np.ndarray,
    borders: np.ndarray,
    out: np.ndarray,
    seeds: np.ndarray,
    slots: np.ndarray,
    retries: bool,
    rate: float,
) -> np.ndarray:
    """Write the new ids of rows that lie side by side and end at `stops`, and return where they end in `out`.

    The id `n` is spelled `symbols[borders[n]:borders[n + 1]]`. One without symbols is a word that stays as it is.
    """
    word, queue = np.empty((0, _COLUMNS), np.int64), np.empty(0, np.int64)
    state, log_kept = np.empty(1, np.uint64), np.log1p(-rate)
    new_stops = np.empty(len(stops), np.int64)
    first = end = np.int64(0)
    for row in range(len(stops)):
        state[0] = row_seeds[row]
        until_drop = _draw_until_drop(state, log_kept)
        while first < stops[row]:
            stop, count = first, np.int64(0)
            while stop == first or (stop < stops[row] and not starts_word[np.uint64(stop)]):
                token = np.uint32(ids[np.uint64(stop)])
                out[np.uint64(end + stop - first)] = token
                count += borders[token + 1] - borders[token]
                stop += 1
            merges = max(count - (stop - first), 0)
            if not count or (merges <= until_drop and not retries):  # The word would come out as it is stored.
                first, end, until_drop = stop, end + stop - first, until_drop - merges
                continue
            if count + 2 > len(word):
                word, queue = np.empty((2 * count + 2, _COLUMNS), np.int64), np.empty(6 * count + 2, np.int64)
            place = np.int64(1)
            for at in range(first, stop):
                for symbol in range(borders[ids[at]], borders[ids[at] + 1]):
                    word[np.uint64(place), _SYMBOL] = symbols[np.uint64(symbol)]
                    place += 1
            until_drop = _merge(word, count, queue, seeds, slots, retries, log_kept, state, until_drop)
            first, place = stop, np.int64(1)
            while place <= count:
                out[np.uint64(end)] = word[np.uint64(place), _SYMBOL]
                place = word[np.uint64(place), _AFTER]
                end += 1
        new_stops[row] = end
    return new_stops
