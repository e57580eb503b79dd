"""The unigram model: a word is split into the pieces whose scores have the greatest sum.

The libraries add scores in floating point, SentencePiece in 32 bits from the start of the row. Where two splits tie or
nearly tie, their rounding decides, and it differs with the words before and with the library's version. So this kernel
does not decide such a case. It measures the lead of the best split, and limits the span to rows that are too short
for rounding to overturn that lead.
"""

import numpy as np

from transforms.kernels.intrinsics import prefetch
from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import FREE, NO_VALUE, ROOT, first_slot, slot_of
from transforms.kernels.subwords.spans import NO_LIMIT
from transforms.kernels.subwords.unknown import write_unknown

_BEST, _RUNNER_UP = 0, 1  # the two greatest sums of the splits that end at a place
_CHARS_AHEAD, _EDGES_FETCHED = 8, 5
_SIZE_SHIFT = 32  # A choice holds the size of the best split's last piece above its id.


@helper
def _offer(sums: np.ndarray, choices: np.ndarray, place: int, total: float, choice: int) -> None:
    at = np.uint64(place)
    best = sums[_BEST, at]
    sums[_RUNNER_UP, at] = max(sums[_RUNNER_UP, at], min(best, total))
    sums[_BEST, at] = max(best, total)
    choices[at] ^= (choices[at] ^ choice) & -np.int64(total > best)  # A branch would often be guessed wrong.


@helper
def _fetch_path(trie: np.ndarray, chars: np.ndarray, start: int) -> None:
    """Start fetching the slots in which the first edges from `start` most likely lie. Large tries fit no CPU cache."""
    if start + _EDGES_FETCHED <= len(chars):
        node = np.int64(ROOT)
        for step in range(_EDGES_FETCHED):
            node = np.int64(first_slot(trie, node, np.int64(chars[np.uint64(start + step)])))
            prefetch(trie, node)


@helper
def _search(
    chars: np.ndarray,
    first: int,
    stop: int,
    trie: np.ndarray,
    scores: np.ndarray,
    unknown_score: float,
    sums: np.ndarray,
    choices: np.ndarray,
) -> None:
    """Find the best split of each prefix of the word `chars[first:stop]`, by the Viterbi algorithm."""
    sums[_BEST, 0] = 0
    for place in range(np.uint64(1), np.uint64(stop - first + 1)):
        sums[_BEST, place] = sums[_RUNNER_UP, place] = -np.inf
    for start in range(first, stop):
        _fetch_path(trie, chars, start + _CHARS_AHEAD)
        so_far = sums[_BEST, np.uint64(start - first)]
        node = np.int64(ROOT)
        no_piece = unknown_score  # A single character that is no piece is unknown, and a longer string is impossible.
        for at in range(start, stop):
            slot = slot_of(trie, node, np.int64(chars[np.uint64(at)]))
            token = trie[slot] & NO_VALUE
            score = max(scores[np.uint64(min(token, len(scores) - 1))], no_piece)
            _offer(sums, choices, at + 1 - first, so_far + score, at + 1 - start << _SIZE_SHIFT | token)
            if trie[slot] == FREE:
                break
            node, no_piece = np.int64(slot), -np.inf


@kernel
def encode_words(
    chars: np.ndarray,
    borders: np.ndarray,
    first_words: np.ndarray,
    limits: np.ndarray,
    trie: np.ndarray,
    scores: np.ndarray,
    unknown_score: float,
    epsilon: float,
    byte_ids: np.ndarray,
    unknown: int,
    longest: int,
    ids: np.ndarray,
) -> np.ndarray:
    """Write the ids of the spans' words side by side, and return the spans' borders in them.

    `scores` ends with minus infinity, which stands for no piece. No piece's score may be positive or below
    `unknown_score`, and no word longer than `longest`. `epsilon` bounds the relative
    error of one of the library's additions.
    """
    sums = np.empty((2, longest + 1), np.float64)
    choices, path = np.empty(longest + 1, np.int64), np.empty(longest + 1, np.int64)
    id_borders = np.empty(len(first_words), np.int64)
    end = id_borders[0] = np.int64(0)
    # In a row of n ids, no sum on the best split exceeds n times the unknown score. Two sums are compared.
    error_per_id = 2 * epsilon * -unknown_score
    for span in range(len(limits)):
        lead = np.inf  # the least lead, for each addition that can have rounded
        for word in range(first_words[span], first_words[span + 1]):
            start, stop = borders[word], borders[word + 1]
            _search(chars, start, stop, trie, scores, unknown_score, sums, choices)
            place, steps = stop - start, 0
            while place > 0:
                lead = min(lead, (sums[_BEST, place] - sums[_RUNNER_UP, place]) / (place + 2))
                path[steps] = place
                steps += 1
                place -= choices[place] >> _SIZE_SHIFT
            for step in range(steps - 1, -1, -1):
                ids[end] = choices[path[step]] & NO_VALUE
                if ids[end] == NO_VALUE:
                    end = write_unknown(chars[start + path[step] - 1], byte_ids, unknown, ids, end, limits, span)
                else:
                    end += 1
        if lead < np.inf:
            limits[span] = min(limits[span], np.int64(min(lead / error_per_id, NO_LIMIT - 1)))
        id_borders[span + 1] = end
    return id_borders
