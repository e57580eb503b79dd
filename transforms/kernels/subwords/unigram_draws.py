"""Drawing one of all the splits of a word, each with a chance in proportion to the product of its pieces' weights."""

import numpy as np

from transforms.kernels.draws import draw_fraction
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.double_array import NO_CHILDREN, child
from transforms.kernels.subwords.pairs import NO_VALUE, ROOT, left_of

_LEAST_SUM = 1e-100  # The sums of a long word are scaled, so that they stay within these bounds of a float.
_MOST_SUM = 1e100


@helper
def _choose_pieces(
    chars: np.ndarray,
    count: int,
    trie: np.ndarray,
    weights: np.ndarray,
    state: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    found: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Draw for each place, from the last one on, the piece that is taken if a piece starts there.

    `sums` gets the weight of all splits of the rest of the word. `totals` and `found` are room for one place's pieces.
    """
    sums[count] = 1
    for start in range(count - 1, -1, -1):
        base, stop, pieces, total = left_of(trie[ROOT]), start, np.uint64(0), 0.0
        while stop < count and base != NO_CHILDREN:
            unit = child(trie, base, np.int64(chars[np.uint64(stop)]))
            base, token = left_of(unit), unit & NO_VALUE
            stop += 1
            total += weights[np.uint64(min(token, len(weights) - 1))] * sums[np.uint64(stop)]
            totals[pieces], found[pieces] = total, token
            pieces += np.uint64(1)
        drawn, chosen = draw_fraction(state) * total, np.uint64(0)
        for piece in range(pieces):
            chosen += np.uint64(totals[piece] <= drawn)
        choices[np.uint64(start)], sums[np.uint64(start)] = found[chosen], total
        if 0 < total < _LEAST_SUM or total > _MOST_SUM:
            for place in range(start, count + 1):
                sums[place] = min(sums[place] / total, _MOST_SUM * _MOST_SUM)


@kernel
def draw_splits(
    ids: np.ndarray,
    stops: np.ndarray,
    starts_word: np.ndarray,
    row_seeds: np.ndarray,
    symbols: np.ndarray,
    borders: np.ndarray,
    out: np.ndarray,
    trie: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Take and give rows as `drop_merges` does. The symbols are characters, and `weights` ends with a 0 for no piece."""
    chars, found, choices = np.empty((3, 0), np.int32)
    sums, totals = np.empty((2, 0), np.float64)
    state = np.empty(1, np.uint64)
    new_stops = np.empty(len(stops), np.int64)
    first = end = np.int64(0)
    for row in range(len(stops)):
        state[0] = row_seeds[row]
        room = 1
        for at in range(first, stops[row]):
            room += borders[ids[at] + 1] - borders[ids[at]]
        if room > len(chars):
            chars, found, choices = np.empty((3, 2 * room), np.int32)
            sums, totals = np.empty((2, 2 * room), np.float64)
        while first < stops[row]:
            stop, count = first, np.int64(0)
            while stop == first or (stop < stops[row] and not starts_word[np.uint64(stop)]):
                for symbol in range(borders[ids[stop]], borders[ids[stop] + 1]):
                    chars[np.uint64(count)] = symbols[np.uint64(symbol)]
                    count += 1
                stop += 1
            if not count:
                out[end] = ids[first]
                end += 1
            _choose_pieces(chars, count, trie, weights, state, sums, totals, found, choices)
            first, place = stop, np.int64(0)
            while place < count:
                token = out[np.uint64(end)] = choices[np.uint64(place)]
                place += borders[token + 1] - borders[token]
                end += 1
        new_stops[row] = end
    return new_stops
