"""The byte-pair merges of many short words at once.

Each merge of a word waits for two lookups in tables that are too large for the processor's nearest caches. So a group
of words takes one merge each in turn, and their lookups wait at the same time.

Each word has `width` places. It stands between two symbols that merge with nothing, so that its ends need no branch.
"""

import numpy as np

from transforms.kernels.intrinsics import least_of_sixteen, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import LOW_HALF, NO_VALUE, RANK_SHIFT, first_slot, slot_of

LEAST_WIDTH, MOST_WIDTH = 16, 256
_PLACE_BITS = 11  # A candidate holds a merge's rank above its place, so that the least is the one to make.
_PLACES = 1 << _PLACE_BITS
_NO_CANDIDATE = NO_VALUE << _PLACE_BITS
_SYMBOL, _MERGED, _NEXT, _PREVIOUS, _LINK_ROWS = range(5)  # what is known about each place


@helper
def _ask(links: np.ndarray, left: int, right: int, merges: np.ndarray, asked: np.ndarray, count: int) -> None:
    """Note that the symbols at two places have become neighbours, and start fetching their merge."""
    asked[np.uint64(count)] = left
    symbol, following = links[_SYMBOL, np.uint64(left)], links[_SYMBOL, np.uint64(right)]
    prefetch(merges, first_slot(merges, np.int64(symbol), np.int64(following)))


@helper
def _answer(
    links: np.ndarray, candidates: np.ndarray, asked: np.ndarray, merges: np.ndarray, outcomes: np.ndarray
) -> None:
    """Find what the symbol at each of the places `asked` would merge into with the next one."""
    for place in asked:
        at = np.uint64(place)
        following = links[_SYMBOL, np.uint32(links[_NEXT, at])]
        slot = slot_of(merges, np.int64(links[_SYMBOL, at]), np.int64(following))
        index = min(merges[slot] & NO_VALUE, len(outcomes) - 1)
        links[_MERGED, at] = index
        prefetch(outcomes, index)
    for place in asked:
        at = np.uint64(place)
        outcome = outcomes[np.uint32(links[_MERGED, at])]
        links[_MERGED, at] = outcome & LOW_HALF
        candidates[at] = outcome >> RANK_SHIFT << _PLACE_BITS | place


@helper
def _choose_merges(candidates: np.ndarray, places: np.ndarray, width: int) -> int:
    """Replace a place in each word by that of its next merge. Leave finished words out, and return how many stay."""
    kept = np.int64(0)
    for word in range(len(places)):
        first = places[word] & -width
        best = least_of_sixteen(candidates, first)
        for part in range(first + LEAST_WIDTH, first + width, LEAST_WIDTH):
            best = min(best, least_of_sixteen(candidates, part))
        places[np.uint64(kept)] = best & _PLACES - 1
        kept += best < _NO_CANDIDATE
    return kept


@kernel
def merge_short_words(
    ids: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    words: np.ndarray,
    width: int,
    merges: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    """Merge the symbols of these words in place, and lower their counts. None has more than `width - 2`."""
    links = np.empty((_LINK_ROWS, _PLACES + 80), np.int32)  # Rows a whole page apart would slow each other.
    candidates = np.empty(_PLACES, np.int32)
    asked = np.empty(_PLACES, np.int64)
    places = np.empty(_PLACES // width, np.int64)
    for first_word in range(0, len(words), len(places)):
        group = words[first_word : first_word + len(places)]
        candidates[:] = _NO_CANDIDATE
        questions = np.int64(0)
        for number, word in enumerate(group):
            first, count, start = number * width, counts[word], starts[word]
            places[number] = first
            links[_SYMBOL, first] = links[_SYMBOL, first + count + 1] = NO_VALUE
            links[_NEXT, first] = first + 1
            for offset in range(count):
                place = first + offset + 1
                at = np.uint64(place)
                links[_SYMBOL, at] = ids[np.uint64(start + offset)]
                links[_NEXT, at] = place + 1
                links[_PREVIOUS, at] = place - 1
            for place in range(first + 1, first + count):
                _ask(links, place, place + 1, merges, asked, questions)
                questions += 1

        unfinished = len(group)
        while unfinished:
            _answer(links, candidates, asked[:questions], merges, outcomes)
            unfinished = _choose_merges(candidates, places[:unfinished], width)
            questions = 2 * unfinished
            for number in range(unfinished):
                place = places[number]
                at = np.uint64(place)
                absorbed, before = np.uint32(links[_NEXT, at]), links[_PREVIOUS, at]
                after = links[_NEXT, absorbed]
                links[_SYMBOL, at] = links[_MERGED, at]
                links[_NEXT, at] = after
                links[_PREVIOUS, np.uint32(after)] = place
                candidates[absorbed] = _NO_CANDIDATE
                _ask(links, place, after, merges, asked, 2 * number)
                _ask(links, before, place, merges, asked, 2 * number + 1)

        for number, word in enumerate(group):
            place, stop, end = number * width + 1, number * width + counts[word], starts[word]
            while place <= stop:
                ids[np.uint64(end)] = links[_SYMBOL, np.uint64(place)]
                end += 1
                place = links[_NEXT, np.uint64(place)]
            counts[word] = end - starts[word]
