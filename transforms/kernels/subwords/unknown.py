"""The ids of characters that a vocabulary lacks."""

import numpy as np

from transforms.kernels.jit import helper, kernel
from transforms.kernels.subwords.spans import DECLINED
from transforms.kernels.utf8 import encode_at

ABSENT = -1  # the id of a token that the vocabulary does not have


@helper
def write_unknown(
    char: int, byte_ids: np.ndarray, unknown: int, ids: np.ndarray, end: int, limits: np.ndarray, span: int
) -> int:
    """Write the ids of the character's bytes, or `unknown` if `byte_ids` is empty. Return where they end.

    The span is declined if the vocabulary lacks one of those tokens too.
    """
    stop = encode_at(ids, end, np.int64(char)) if len(byte_ids) else end + 1
    for at in range(end, stop):
        ids[at] = byte_ids[ids[at]] if len(byte_ids) else unknown
        if ids[at] == ABSENT:
            limits[span] = DECLINED
            return end
    return stop


@kernel
def fuse_unknowns(ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, unknown: int) -> None:
    """Shorten each run of the unknown id within a row to one id. Such a row keeps its start, and its stop moves."""
    for row in range(len(starts)):
        start, stop = starts[row], stops[row]
        has_run = False
        for at in range(np.uint64(start), np.uint64(max(start, stop - 1))):  # This becomes vector instructions.
            has_run |= (ids[at] == np.int32(unknown)) & (ids[at + np.uint64(1)] == np.int32(unknown))
        if has_run:
            kept, after_unknown = start, False
            for at in range(np.uint64(start), np.uint64(stop)):
                token = ids[np.uint64(kept)] = ids[at]
                kept += 1 - (after_unknown & (token == unknown))
                after_unknown = token == unknown
            stops[row] = kept
