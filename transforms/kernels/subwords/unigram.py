"""The unigram model: a word is split into the pieces whose scores have the greatest sum.

The libraries add scores in floating point, SentencePiece in 32 bits from the start of the row. Where two splits tie or
nearly tie, their rounding decides, and it differs with the words before and with the library's version. So this kernel
does not decide such a case. It measures the lead of the best split, and limits the span to rows that are too short
for rounding to overturn that lead.
"""

import numpy as np

from transforms.kernels.intrinsics import copy_items, either, prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.lattice import (
    SIZE_MASK,
    SIZE_SHIFT,
    START_SHIFT,
    STARTS_AT_ONCE,
    WORD_END,
    find_edges,
    sort_edges,
)
from transforms.kernels.subwords.pairs import NO_VALUE
from transforms.kernels.subwords.spans import NO_LIMIT
from transforms.kernels.subwords.unknown import write_unknown

_BEST, _RUNNER_UP = 0, 1  # the two greatest sums of the splits that end at a place
_EDGES_AHEAD = 32
_PLACES_AT_ONCE = 1024  # Spans are searched together until they have about so many places.


@helper
def _lay_out(chars: np.ndarray, borders: np.ndarray, first: int, stop: int, text: np.ndarray, sums: np.ndarray) -> int:
    """Copy the words from `first` up to `stop` into `text`, each with its WORD_END. Return the number of places."""
    size = borders[stop] - borders[first] + stop - first
    for place in range(np.uint64(size)):
        sums[place, _BEST] = sums[place, _RUNNER_UP] = -np.inf
    end = np.int64(0)
    for word in range(first, stop):
        length = borders[word + 1] - borders[word]
        sums[end, _BEST] = 0
        copy_items(chars, borders[word], text, end, length)
        text[end + length] = WORD_END
        end += length + 1
    return size


@helper
def _offer(edges: np.ndarray, first: int, scores: np.ndarray, sums: np.ndarray, choices: np.ndarray) -> None:
    """Extend the best split before each edge by it, as the Viterbi algorithm does. Edges count from `first`."""
    unknown = len(scores) - 1
    for number in range(len(edges)):
        later = edges[np.uint64(min(number + _EDGES_AHEAD, len(edges) - 1))]
        prefetch(scores, min(later & NO_VALUE, unknown))
        edge = edges[np.uint64(number)]
        start = first + (edge >> START_SHIFT)
        end = np.uint64(start + (edge >> SIZE_SHIFT & SIZE_MASK))
        total = sums[np.uint64(start), _BEST] + scores[np.uint64(min(edge & NO_VALUE, unknown))]
        best, choice = sums[end, _BEST], choices[end]
        sums[end, _RUNNER_UP] = max(sums[end, _RUNNER_UP], min(best, total))
        sums[end, _BEST] = max(best, total)
        choices[end] = either(total > best, edge, choice)


@helper
def _trace_back(sums: np.ndarray, choices: np.ndarray, start: int, stop: int, path: np.ndarray) -> tuple[int, float]:
    """Write where the pieces of a word's best split end, from the last one on.

    Return their number, and the split's least lead for each addition that can have rounded.
    """
    place, steps, lead = stop, np.int64(0), np.inf
    while place > start:
        at = np.uint64(place)
        lead = min(lead, (sums[at, _BEST] - sums[at, _RUNNER_UP]) / (place - start + 2))
        path[np.uint64(steps)] = place
        steps += 1
        place -= choices[at] >> SIZE_SHIFT & SIZE_MASK
    return steps, lead


@kernel
def encode_words(
    chars: np.ndarray,
    borders: np.ndarray,
    first_words: np.ndarray,
    limits: np.ndarray,
    trie: np.ndarray,
    scores: np.ndarray,
    longest_piece: int,
    epsilon: float,
    byte_ids: np.ndarray,
    unknown: int,
    ids: np.ndarray,
) -> np.ndarray:
    """Write the ids of the spans' words side by side, and return the spans' borders in them.

    `scores` ends with that of an unknown character. No piece's score may be positive or below that one. `epsilon`
    bounds the relative error of one of the library's additions.
    """
    first_places = np.empty(len(first_words), np.int64)
    room = _PLACES_AT_ONCE
    for span in range(len(first_words)):
        first_places[span] = borders[first_words[span]] + first_words[span]
        room = max(room, first_places[span] - first_places[max(span - 1, 0)])
    text, sums = np.zeros(room + 1, np.int32), np.empty((room, 2), np.float64)
    choices, path = np.empty(room, np.int64), np.empty(room, np.int64)
    walks, counters = np.empty(STARTS_AT_ONCE, np.int64), np.empty(2 * STARTS_AT_ONCE, np.int64)
    most_edges = STARTS_AT_ONCE * min(longest_piece, room) + 1
    edges, ordered = np.empty(most_edges, np.int64), np.empty(most_edges, np.int64)

    id_borders = np.empty(len(first_words), np.int64)
    end = id_borders[0] = stop_span = np.int64(0)
    # In a row of n ids, no sum on the best split exceeds n times the unknown score. Two sums are compared.
    error_per_id = 2 * epsilon * -scores[-1]
    while stop_span < len(limits):
        first_span, stop_span = stop_span, stop_span + 1
        while stop_span < len(limits) and first_places[stop_span + 1] - first_places[first_span] <= _PLACES_AT_ONCE:
            stop_span += 1
        size = _lay_out(chars, borders, first_words[first_span], first_words[stop_span], text, sums)
        for first in range(0, size, STARTS_AT_ONCE):
            starts = min(STARTS_AT_ONCE, size - first)
            count = find_edges(text[first:], starts, trie, walks, edges)
            sort_edges(text[first:], starts, edges[:count], counters, ordered)
            _offer(ordered[:count], first, scores, sums, choices)

        start = np.int64(0)
        for span in range(first_span, stop_span):
            least_lead = np.inf
            for word in range(first_words[span], first_words[span + 1]):
                stop = start + borders[word + 1] - borders[word]
                steps, lead = _trace_back(sums, choices, start, stop, path)
                for step in range(steps - 1, -1, -1):
                    place = np.uint64(path[np.uint64(step)])
                    token = ids[np.uint64(end)] = choices[place] & NO_VALUE
                    if token == NO_VALUE:
                        end = write_unknown(text[path[step] - 1], byte_ids, unknown, ids, end, limits, span)
                    else:
                        end += 1
                start, least_lead = stop + 1, min(least_lead, lead)
            if least_lead < np.inf:
                limits[span] = min(limits[span], np.int64(min(least_lead / error_per_id, NO_LIMIT - 1)))
            id_borders[span + 1] = end
    return id_borders
