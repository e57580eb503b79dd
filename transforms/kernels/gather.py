"""Copying rows of unequal length."""

import numpy as np

from transforms.kernels.intrinsics import copy_items, prefetch
from transforms.kernels.jit import kernel

_ROWS_AHEAD = 8


@kernel
def copy_rows(values: np.ndarray, starts: np.ndarray, stops: np.ndarray, out: np.ndarray, places: np.ndarray) -> None:
    """Copy each `values[start:stop]` to its place in `out`."""
    for row in range(len(starts)):
        later = min(row + _ROWS_AHEAD, len(starts) - 1)
        if stops[later] > starts[later]:  # Shuffled rows lie far apart, so they are fetched early.
            prefetch(values, starts[later])
            prefetch(out, places[later])
            prefetch(out, places[later] + stops[later] - starts[later] - 1)
        copy_items(values, starts[row], out, places[row], stops[row] - starts[row])


@kernel
def places_in_order(lengths: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lay rows side by side in the order of a permutation.

    Return their starts and stops in that order, and their starts in the order of `lengths`, which they overwrite.
    """
    starts, stops = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    at = 0
    for row in range(len(order)):
        own = np.uint64(order[row])
        length = lengths[own]
        lengths[own] = starts[row] = at
        at += length
        stops[row] = at
    return starts, stops, lengths


@kernel
def pad_rows(
    values: np.ndarray, starts: np.ndarray, stops: np.ndarray, pad: int, out: np.ndarray, rows: np.ndarray
) -> None:
    """Write each `values[start:stop]` into its row of `out`, cut or padded to fit."""
    for number in range(len(rows)):
        row, own = out[rows[number]], values[starts[number] : stops[number]]
        for place in range(np.uint64(len(row))):
            row[place] = pad
        for place in range(np.uint64(min(len(own), len(row)))):
            row[place] = own[place]
