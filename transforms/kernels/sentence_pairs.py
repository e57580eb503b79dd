"""Drawing pairs of spans from documents, by the rule of BERT's next sentence prediction."""

import numpy as np

from transforms.kernels.draws import draw_below, draw_chance
from transforms.kernels.jit import helper, kernel

# The columns of a pair. It uses up the lines from FIRST_LINE to STOP_LINE, and A and B are spans of ids.
FIRST_LINE, STOP_LINE, A_START, A_STOP, B_START, B_STOP, IS_RANDOM = range(7)
_SHORT_DOCUMENTS = 0.1  # This share of the documents gets shorter pairs, like those that a model is later tuned on.


@helper
def _line_after(borders: np.ndarray, first: int, stop: int, wanted: int) -> int:
    """Return the line after those from `first` on that hold `wanted` ids. It takes one at least, and ends by `stop`."""
    line = first + 1
    while line < stop and borders[line] - borders[first] < wanted:
        line += 1
    return line


@helper
def _other_document(state: np.ndarray, document: int, count: int) -> int:
    """Draw any document but this one, unless it is the only one."""
    return (document + 1 + draw_below(state, max(count - 1, 1))) % count


@helper
def _trim(pair: np.ndarray, room: int, state: np.ndarray) -> None:
    """Take one id after another from the longer span, at its front or its back, until the pair fits."""
    while pair[A_STOP] - pair[A_START] + pair[B_STOP] - pair[B_START] > room:
        start = A_START if pair[A_STOP] - pair[A_START] > pair[B_STOP] - pair[B_START] else B_START
        if draw_chance(state, 0.5):
            pair[start] += 1
        else:
            pair[start + 1] -= 1


@kernel
def draw_pairs(borders: np.ndarray, documents: np.ndarray, room: int, state: np.ndarray) -> np.ndarray:
    """Return pairs that use up each line once, as part of A or of a B that follows it.

    Line `n` has the ids from `borders[n]` to `borders[n + 1]`, and `documents` divides the lines in the same way.
    """
    pairs = np.empty((len(borders) - 1, IS_RANDOM + 1), np.int64)
    count = 0
    for document in range(len(documents) - 1):
        line, stop = documents[document], documents[document + 1]
        wanted = 2 + draw_below(state, room - 1) if draw_chance(state, _SHORT_DOCUMENTS) else room
        while line < stop:
            b_stop = _line_after(borders, line, stop, wanted)
            a_stop = b_first = line + 1 + draw_below(state, max(b_stop - line - 1, 1))
            is_random = a_stop == b_stop or draw_chance(state, 0.5)
            if is_random:
                other = _other_document(state, document, len(documents) - 1)
                b_first = documents[other] + draw_below(state, documents[other + 1] - documents[other])
                b_stop = _line_after(borders, b_first, documents[other + 1], wanted - borders[a_stop] + borders[line])
            pair = pairs[count]
            pair[FIRST_LINE], pair[STOP_LINE] = line, a_stop if is_random else b_stop
            pair[A_START], pair[A_STOP] = borders[line], borders[a_stop]
            pair[B_START], pair[B_STOP] = borders[b_first], borders[b_stop]
            pair[IS_RANDOM] = is_random
            _trim(pair, room, state)
            line = pair[STOP_LINE]
            count += 1
    return pairs[:count]
