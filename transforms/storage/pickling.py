"""Values full of arrays to temp files and back, without copying the arrays."""

import pickle
import struct
from typing import Any

import numpy as np

from transforms import storage

_ALIGNMENT = 8


def dump(value: Any, writer: storage.Writer) -> int:
    """Returns the bytes written: the number of pieces, their sizes, the pickle, and each array."""
    buffers: list[pickle.PickleBuffer] = []
    pieces = [memoryview(pickle.dumps(value, protocol=5, buffer_callback=buffers.append))]
    pieces += [buffer.raw() for buffer in buffers]
    writer.write(struct.pack(f"<{len(pieces) + 1}q", len(pieces), *map(len, pieces)))
    for piece in pieces:
        writer.write(piece)
        writer.write(bytes(-len(piece) % _ALIGNMENT))
    return sum(8 + len(piece) + -len(piece) % _ALIGNMENT for piece in pieces) + 8


def load(path: str, start: int, stop: int) -> Any:
    data = storage.read_range(path, start, stop)
    at, pieces = 8 * (1 + int(data[:8].view("<i8")[0])), []
    for size in np.frombuffer(data[8:at].data, "<i8").tolist():
        pieces.append(data[at : at + size].data)
        at += size + -size % _ALIGNMENT
    if at != len(data):
        raise OSError(f"The temporary file {path} is cut short.")
    return pickle.loads(pieces[0], buffers=pieces[1:])
