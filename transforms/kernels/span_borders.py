"""Finding where spans, the stretches of text between two spaces, end."""

import numpy as np

from transforms.kernels.jit import helper
from transforms.kernels.windows import WINDOW, bytes_within

_SPACE = 32


@helper
def span_borders(text: np.ndarray, at: int, stop: int) -> int:
    """Return a bit for each space in the two windows at `at`, and one for the row's `stop` if that lies in them."""
    space = np.int64(_SPACE)
    borders = bytes_within(text, at, stop, space, space)
    borders |= bytes_within(text, min(at + WINDOW, stop), stop, space, space) << WINDOW
    if stop - at < 2 * WINDOW:
        borders |= 1 << stop - at
    return borders
