"""Hiding spans of tokens behind sentinels, by T5's rule."""

import numpy as np

from transforms.kernels.draws import draw_below
from transforms.kernels.jit import helper, kernel


@helper
def _draw_length(state: np.ndarray, tokens: int, spans: int) -> int:
    """Return the length of the first of so many spans that share the tokens. All cuts are equally likely."""
    length = 1
    while length < tokens and draw_below(state, tokens - length) >= spans - 1:
        length += 1
    return length


@kernel
def hide_spans(
    ids: np.ndarray, seeds: np.ndarray, hidden: int, sentinels: np.ndarray, end: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs and the labels, in which each row has `hidden` tokens in one span for each sentinel.

    A row starts with a token that stays, and ends with a hidden one.
    """
    spans, shown = len(sentinels), ids.shape[1] - hidden
    inputs, labels = (
        np.empty((len(ids), shown + spans + 1), np.int64),
        np.empty((len(ids), hidden + spans + 1), np.int64),
    )
    state = np.empty(1, np.uint64)
    for row in range(len(ids)):
        state[0] = seeds[row]
        shown_so_far = hidden_so_far = np.int64(0)
        for span in range(spans):
            for _ in range(_draw_length(state, shown - shown_so_far, spans - span)):
                inputs[row, shown_so_far + span] = ids[row, shown_so_far + hidden_so_far]
                shown_so_far += 1
            inputs[row, shown_so_far + span] = labels[row, hidden_so_far + span] = sentinels[span]
            for _ in range(_draw_length(state, hidden - hidden_so_far, spans - span)):
                labels[row, hidden_so_far + span + 1] = ids[row, shown_so_far + hidden_so_far]
                hidden_so_far += 1
        inputs[row, -1] = labels[row, -1] = end
    return inputs, labels
