"""Pickling values that hold arrays to temporary files and back, without copying the arrays."""

import pickle
import struct
from typing import Any

import numpy as np

from transforms import storage

_ALIGNMENT = 8


def dump(value: Any, writer: storage.Writer) -> int:
    """Write `value`, and return the number of bytes written.

    The layout is the number of pieces, their sizes, and then the pieces: the pickle and each array.
    """
    buffers: list[pickle.PickleBuffer] = []
    pieces = [memoryview(pickle.dumps(value, protocol=5, buffer_callback=buffers.append))]
    pieces += [buffer.raw() for buffer in buffers]
    writer.write(struct.pack(f"<{len(pieces) + 1}q", len(pieces), *map(len, pieces)))
    for piece in pieces:
        writer.write(piece)
        writer.write(bytes(_padded(len(piece)) - len(piece)))
    return sum(8 + _padded(len(piece)) for piece in pieces) + 8


def load(path: str, start: int, stop: int) -> Any:
    """Read the value that `dump` wrote to this range of a file."""
    return loads(storage.read_range(path, start, stop), path)


def loads(data: np.ndarray, path: str) -> Any:
    """Return the value that `dump` wrote as these bytes, which come from `path`."""
    piece_count = int(data[:8].view("<i8")[0])
    at = 8 * (1 + piece_count)
    pieces = []
    for size in np.frombuffer(data[8:at].data, "<i8").tolist():
        pieces.append(data[at : at + size].data)
        at += _padded(size)
    if at != len(data):
        raise OSError(f"The temporary file {path} is cut short.")
    return pickle.loads(pieces[0], buffers=pieces[1:])


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT
