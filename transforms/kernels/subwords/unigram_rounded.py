"""The unigram model with the libraries' own order of additions, so that their rounding decides a tie here too."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.pairs import FREE, NO_VALUE, ROOT, slot_of
from transforms.kernels.subwords.spans import METASPACE
from transforms.kernels.subwords.unknown import write_unknown


@helper
def _offer(
    sums: np.ndarray, sizes: np.ndarray, tokens: np.ndarray, place: int, total: float, size: int, token: int
) -> None:
    """Keep the better split of the text up to `place`. Of two equal ones the first stays."""
    if sizes[place] == 0 or total > sums[place]:
        sums[place] = total
        sizes[place] = size
        tokens[place] = token


@kernel
def best_split(
    chars: np.ndarray,
    trie: np.ndarray,
    scores: np.ndarray,
    total: float,
    reset_beyond: float,
    splits_words: bool,
    byte_ids: np.ndarray,
    unknown: int,
    ids: np.ndarray,
) -> tuple[int, float]:
    """Write the ids of a text that follows a split with the sum `total`. Return their number and the new sum.

    Sums have the type of `scores`, whose last entry is the score of an unknown character.
    """
    count = len(chars)
    sums = np.empty(count + 1, scores.dtype)
    sizes, tokens = np.zeros(count + 1, np.int32), np.empty(count + 1, np.int32)
    sums[0] = total
    furthest = 0
    for start in range(count):
        so_far = sums[start]
        if abs(so_far) > reset_beyond or (splits_words and chars[start] == METASPACE):
            for place in range(start, max(start, furthest) + 1):
                sums[place] -= so_far
            so_far = sums[start]
        node, is_known = np.int64(ROOT), False
        for at in range(start, count):
            node = np.int64(slot_of(trie, node, np.int64(chars[at])))
            if trie[node] == FREE or (splits_words and at > start and chars[at] == METASPACE):
                break
            token = trie[node] & NO_VALUE
            if token != NO_VALUE:
                _offer(sums, sizes, tokens, at + 1, so_far + scores[token], at + 1 - start, token)
                furthest = max(furthest, at + 1)
                is_known |= at == start
        if not is_known:
            _offer(sums, sizes, tokens, start + 1, so_far + scores[-1], np.int64(1), np.int64(NO_VALUE))

    path = np.empty(count, np.int32)
    place, steps = count, 0
    while place > 0:
        path[steps] = place
        steps += 1
        place -= sizes[place]
    end, limits = np.int64(0), np.empty(1, np.int32)
    for step in range(steps - 1, -1, -1):
        ids[end] = tokens[path[step]]
        if ids[end] == NO_VALUE:
            end = write_unknown(chars[path[step] - 1], byte_ids, unknown, ids, end, limits, np.int64(0))
        else:
            end += 1
    return end, np.float64(sums[count])
