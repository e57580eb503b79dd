"""Converting columns of text to and from Arrow, without copying the text."""

import numpy as np
import pyarrow

from transforms.core.ragged import Ragged


def to_arrow(values: np.ndarray, offsets: np.ndarray) -> pyarrow.Array:
    buffers = [None, pyarrow.py_buffer(offsets), pyarrow.py_buffer(values)]
    return pyarrow.Array.from_buffers(pyarrow.large_binary(), len(offsets) - 1, buffers)


def column_to_arrow(text: Ragged) -> pyarrow.Array:
    text = text.compact()
    return to_arrow(text.values, np.append(0, text.stops))


def from_arrow(array: pyarrow.Array | pyarrow.ChunkedArray) -> Ragged:
    """Return an array of strings or bytes as rows. A null becomes an empty row."""
    array = array.cast(pyarrow.large_binary())
    array = array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array
    if not len(array):
        return Ragged.of_text([])
    if array.null_count:
        array = array.fill_null(b"")
    _, offsets, values = array.buffers()
    borders = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1].copy()
    data = np.frombuffer(values or bytearray(), np.uint8)
    return Ragged(data if data.flags.writeable else data.copy(), borders[:-1], borders[1:])
