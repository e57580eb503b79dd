"""Measuring how deeply JSON's brackets nest."""

import numpy as np

from transforms.kernels.jit import kernel

_QUOTE, _BACKSLASH, _OPENS, _CLOSES = 0x22, 0x5C, 0x7B, 0x7D  # With bit 5 set, square brackets are curly ones.


@kernel
def deepest(data: np.ndarray, state: np.ndarray) -> int:
    """Return the greatest depth within a chunk. `state` starts as three zeros, and carries over to the next chunk."""
    depth, in_string, escaped = state[0], state[1] != 0, state[2] != 0
    most = depth
    for byte in data:
        if in_string:
            in_string = escaped or byte != _QUOTE
            escaped = byte == _BACKSLASH and not escaped
        else:
            depth += np.int64(byte | 32 == _OPENS) - np.int64(byte | 32 == _CLOSES)
            most = max(most, depth)
            in_string = byte == _QUOTE
    state[0], state[1], state[2] = depth, in_string, escaped
    return most
