"""Drawing one of all the splits of a word, each with a chance in proportion to the product of its pieces' weights.

A place's *ratio* is the weight of all splits from the next place on, divided by that of all splits from this one. A
piece that starts there has as its chance its weight times the ratios of its places. Unlike the weights of whole
splits, ratios never get too small for a float.
"""

import numpy as np

from transforms.kernels.draws import draw_fraction
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.double_array import NO_CHILDREN, child
from transforms.kernels.subwords.pairs import NO_VALUE, ROOT, left_of

_DEAD_END = 1e-30  # the weight of a place at which no piece starts


@helper
def _fill_ratios(
    chars: np.ndarray, first: int, stop: int, trie: np.ndarray, weights: np.ndarray, ratios: np.ndarray
) -> None:
    for start in range(stop - 1, first - 1, -1):
        base, at, scale, total = left_of(trie[ROOT]), start, 1.0, _DEAD_END
        ratios[np.uint64(start)] = 1
        while at < stop and base != NO_CHILDREN:
            unit = child(trie, base, np.int64(chars[np.uint64(at)]))
            scale *= ratios[np.uint64(at)]
            total += weights[np.uint64(min(unit & NO_VALUE, len(weights) - 1))] * scale
            base, at = left_of(unit), at + 1
        ratios[np.uint64(start)] = 1 / total


@helper
def _draw_pieces(
    chars: np.ndarray,
    at: int,
    stop: int,
    trie: np.ndarray,
    weights: np.ndarray,
    ratios: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
    end: int,
) -> int:
    """Write the pieces of a word from `out[end]` on, and return where they end."""
    first, first_end = at, end
    while at < stop:
        base, scale, left = left_of(trie[ROOT]), 1.0, draw_fraction(state)
        while left >= 0 and at < stop and base != NO_CHILDREN:
            unit = child(trie, base, np.int64(chars[np.uint64(at)]))
            scale *= ratios[np.uint64(at)]
            left -= weights[np.uint64(min(unit & NO_VALUE, len(weights) - 1))] * scale
            base, at, out[np.uint64(end)] = left_of(unit), at + 1, unit & NO_VALUE
        end += 1
        if left >= 0:  # Rounding can leave the chances a little short of 1.
            at, end = first, first_end
    return end


@kernel
def token_ratios(symbols: np.ndarray, borders: np.ndarray, trie: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the ratios of each token as a word by itself, which most words are."""
    ratios = np.empty(len(symbols), np.float64)
    for token in range(len(borders) - 1):
        _fill_ratios(symbols, borders[token], borders[token + 1], trie, weights, ratios)
    return ratios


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
    known_ratios: np.ndarray,
) -> np.ndarray:
    """Take and give rows as `drop_merges` does. Symbols are characters, and `weights` ends with a 0 for no piece."""
    chars, ratios = np.empty(len(out), np.int32), np.empty(len(out), np.float64)  # Only what is written takes memory.
    state, new_stops = np.empty(1, np.uint64), np.empty(len(stops), np.int64)
    first = end = np.int64(0)
    for row in range(len(stops)):
        state[0] = row_seeds[row]
        while first < stops[row]:
            token, stop = np.uint32(ids[np.uint64(first)]), first + 1
            while stop < stops[row] and not starts_word[np.uint64(stop)]:
                stop += 1
            if stop > first + 1:
                count = np.int64(0)
                for at in range(first, stop):
                    for symbol in range(borders[ids[at]], borders[ids[at] + 1]):
                        chars[np.uint64(count)] = symbols[np.uint64(symbol)]
                        count += 1
                _fill_ratios(chars, np.int64(0), count, trie, weights, ratios)
                end = _draw_pieces(chars, np.int64(0), count, trie, weights, ratios, state, out, end)
            elif borders[token + 1] - borders[token] > 1:
                end = _draw_pieces(
                    symbols, borders[token], borders[token + 1], trie, weights, known_ratios, state, out, end
                )
            else:
                out[np.uint64(end)] = token
                end += 1
            first = stop
        new_stops[row] = end
    return new_stops
