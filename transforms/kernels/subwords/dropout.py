"""BPE-dropout: a word is merged again from its characters, and each merge that is due is dropped by chance.

SentencePiece forgets a dropped merge. Hugging Face's tokenizers queues it again as soon as it takes another entry
from the queue, also an outdated one. So the same rate splits fewer words there.
"""

import numpy as np

from transforms.kernels.draws import draw_fraction
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.merges import HALF_BITS, NO_MERGE, outcome_at, slot_of
from transforms.kernels.subwords.pairs import NO_VALUE

# An entry of the queue holds a merge's rank, its place and the merged id, so that the least entry is the next merge.
_PLACE_SHIFT, _RANK_SHIFT = 20, 42
_PLACE_MASK = (1 << _RANK_SHIFT - _PLACE_SHIFT) - 1
_NO_ENTRY = -1
_SYMBOL, _BEFORE, _AFTER, _ENTRY, _COLUMNS = range(5)  # of each place in a word
_NEVER = 2.0**62


@helper
def _draw_until_drop(state: np.ndarray, log_kept: float) -> int:
    """Return how many merges pass before the next is dropped. One draw then serves many merges."""
    return np.int64(min(np.log(1 - draw_fraction(state)) / log_kept, _NEVER))


@helper
def _push(queue: np.ndarray, size: int, entry: int) -> int:
    """Add to a queue that is sorted with its least entry last, and return its size."""
    at = size
    while at and queue[np.uint64(at - 1)] < entry:
        queue[np.uint64(at)] = queue[np.uint64(at - 1)]
        at -= 1
    queue[np.uint64(at)] = entry
    return size + 1


@helper
def _offer(word: np.ndarray, place: int, queue: np.ndarray, size: int, seeds: np.ndarray, slots: np.ndarray) -> int:
    """Queue the merge of the symbol at `place` with the next one, if there is one. Return the queue's size."""
    at = np.uint64(place)
    pair = word[at, _SYMBOL] | word[np.uint64(word[at, _AFTER]), _SYMBOL] << HALF_BITS
    outcome = outcome_at(slots, slot_of(seeds, slots, pair), pair)
    if outcome == NO_MERGE:
        word[at, _ENTRY] = _NO_ENTRY
        return size
    word[at, _ENTRY] = outcome >> HALF_BITS << _RANK_SHIFT | place << _PLACE_SHIFT | outcome & NO_VALUE
    return _push(queue, size, word[at, _ENTRY])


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
    word[0, _AFTER] = 1
    size = dropped = np.int64(0)  # Dropped entries wait at the far end of `queue`.
    for place in range(1, count + 1):
        word[place, _BEFORE], word[place, _AFTER] = place - 1, place + 1
        size = _offer(word, place, queue, size, seeds, slots)
    while size:
        size -= 1
        entry = queue[np.uint64(size)]
        place = entry >> _PLACE_SHIFT & _PLACE_MASK
        is_outdated = word[np.uint64(place), _ENTRY] != entry
        if is_outdated and not retries:
            continue
        if not until_drop:
            until_drop = _draw_until_drop(state, log_kept)
            if retries:
                dropped += 1
                queue[len(queue) - dropped] = entry
            continue
        until_drop -= 1
        while dropped:
            size = _push(queue, size, queue[len(queue) - dropped])
            dropped -= 1
        if is_outdated:
            continue
        at = np.uint64(place)
        absorbed = np.uint64(word[at, _AFTER])
        word[at, _SYMBOL], word[at, _AFTER] = entry & NO_VALUE, word[absorbed, _AFTER]
        word[absorbed, _ENTRY], word[np.uint64(word[at, _AFTER]), _BEFORE] = _NO_ENTRY, place
        size = _offer(word, word[at, _BEFORE], queue, size, seeds, slots)
        size = _offer(word, place, queue, size, seeds, slots)
    return until_drop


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
                word, queue = np.empty((2 * count + 2, _COLUMNS), np.int64), np.empty(6 * count, np.int64)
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
