"""Joining rows of ids into one stream."""

import numpy as np

from transforms.kernels.jit import kernel


@kernel
def join_rows(ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, end: int, out: np.ndarray) -> None:
    """Write each row and then `end` into `out`, whose type may be narrower than that of the ids."""
    at = np.uint64(0)
    for row in range(len(starts)):
        start, length = np.uint64(starts[row]), np.uint64(stops[row] - starts[row])
        for step in range(length):
            out[at + step] = ids[start + step]
        out[at + length] = end
        at += length + np.uint64(1)
