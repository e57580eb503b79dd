"""Copying rows of unequal length."""

import numpy as np

from transforms.kernels.jit import kernel


@kernel
def copy_rows(values: np.ndarray, starts: np.ndarray, stops: np.ndarray, out: np.ndarray, places: np.ndarray) -> None:
    """Copy each `values[start:stop]` to its place in `out`."""
    for row in range(len(starts)):
        start, place = np.uint64(starts[row]), np.uint64(places[row])
        # Unsigned indices spare the check for negative ones, which would keep the loop scalar.
        for step in range(np.uint64(stops[row] - starts[row])):
            out[place + step] = values[start + step]
