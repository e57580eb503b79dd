"""Choosing and replacing the tokens that a masked language model must predict, by BERT's rule."""

import numpy as np

from transforms.kernels.draws import draw_below, draw_chance
from transforms.kernels.jit import helper, kernel

STARTS_WORD, CONTINUES_WORD, NEVER_CHOSEN = range(3)  # the roles of a token


@helper
def _find_words(row: np.ndarray, roles: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> int:
    """Write where each word starts and how many tokens it has, and return the number of words."""
    count, previous = 0, NEVER_CHOSEN
    for place in range(len(row)):
        role = np.int64(roles[row[place]])
        if role == CONTINUES_WORD and previous != NEVER_CHOSEN:
            sizes[count - 1] += 1
        elif role != NEVER_CHOSEN:
            starts[count], sizes[count] = place, 1
            count += 1
        previous = role
    return count


@kernel
def mask_rows(
    ids: np.ndarray, lengths: np.ndarray, seeds: np.ndarray, roles: np.ndarray, rate: float, mask_id: int
) -> np.ndarray:
    """Change the ids in place, and return which of them were chosen. Each row draws from its own seed.

    Words are taken in a random order, and one that would exceed the row's share is skipped. Of the chosen tokens,
    80% become `mask_id`, 10% become any token, and 10% stay.
    """
    chosen = np.zeros(ids.shape, np.bool_)
    starts, sizes = np.empty(ids.shape[1], np.int64), np.empty(ids.shape[1], np.int64)
    state = np.empty(1, np.uint64)
    for row in range(len(ids)):
        state[0] = seeds[row]
        words = _find_words(ids[row, : lengths[row]], roles, starts, sizes)
        wanted = max(1, int(np.rint(lengths[row] * rate)))
        while wanted and words:
            word = draw_below(state, words)
            start, size = starts[word], sizes[word]
            words -= 1
            starts[word], sizes[word] = starts[words], sizes[words]
            if size > wanted:
                continue
            wanted -= size
            for place in range(start, start + size):
                chosen[row, place] = True
                if draw_chance(state, 0.8):
                    ids[row, place] = mask_id
                elif draw_chance(state, 0.5):
                    ids[row, place] = draw_below(state, len(roles))
    return chosen
