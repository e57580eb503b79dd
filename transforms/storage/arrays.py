"""Writing named arrays to temporary files and reading them back, without copying them and without running any code."""

import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import msgspec
import numpy as np

from transforms import storage
from transforms.core.messages import Messages
from transforms.core.ragged import Ragged

Arrays: TypeAlias = Mapping[str, "np.ndarray | Ragged | Messages | Arrays"]

_ALIGNMENT = 8
_SIZE = struct.Struct("<q")


def dump(arrays: Arrays, writer: storage.Writer) -> int:
    """Write the size of a header, that header and the bytes of each array. Return the number of bytes written."""
    contents: list[np.ndarray] = []
    header = msgspec.msgpack.encode(_described(arrays, contents))
    size = 0
    pieces = [
        memoryview(_SIZE.pack(len(header)) + header),
        *(each.reshape(-1).view(np.uint8).data for each in contents),
    ]
    for piece in pieces:
        writer.write(piece)
        if padding := -len(piece) % _ALIGNMENT:
            writer.write(bytes(padding))
        size += len(piece) + padding
    return size


def loads(data: np.ndarray, path: str) -> dict[str, Any]:
    """Return the arrays that `dump` wrote as these bytes, which come from `path`."""
    at = 0

    def take(size: int) -> np.ndarray:
        nonlocal at
        start, at = at, at + size + -size % _ALIGNMENT
        return data[start : start + size]

    try:
        (header_size,) = _SIZE.unpack(take(_SIZE.size).data)
        arrays = _restored(msgspec.msgpack.decode(take(header_size).data, type=dict[str, Any]), take)
    except (ValueError, TypeError, LookupError, struct.error):
        arrays = None
    if arrays is None or at != len(data):
        raise OSError(f"The temporary file {path} is cut short or damaged.")
    return arrays


def _restored(described: Any, take: Callable[[int], np.ndarray]) -> Any:
    """Undo `_described`. As a closure that calls itself, this would keep the bytes until a garbage collection."""
    if isinstance(described, dict):
        return {name: _restored(each, take) for name, each in described.items()}
    if len(described) == 6:
        roles, contents, keys, starts, stops = (_restored(each, take) for each in described[:-1])
        return Messages(roles, contents, keys, starts, stops, described[-1])
    if len(described) == 3:
        return Ragged(*(_restored(each, take) for each in described))
    dtype, shape = np.dtype(described[0]), described[1]
    return take(dtype.itemsize * math.prod(shape)).view(dtype).reshape(shape)  # No view can hold objects.


def _described(value: "np.ndarray | Ragged | Messages | Arrays", contents: list[np.ndarray]) -> Any:
    """Return the type and the shape of each array, and add it to `contents`."""
    if isinstance(value, np.ndarray):
        contents.append(np.ascontiguousarray(value))
        return value.dtype.str, value.shape
    if isinstance(value, Ragged):
        return [_described(part, contents) for part in (value.values, value.starts, value.stops)]
    if isinstance(value, Messages):
        parts = (value.roles, value.contents, value.keys, value.starts, value.stops)
        return [*(_described(part, contents) for part in parts), value.speaker]
    return {name: _described(each, contents) for name, each in value.items()}
