"""Reading one shard, with every checksum checked."""

import gzip
import math
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from transforms import storage
from transforms.kernels import parse
from transforms.storage.base import fill

_LEAST_READ = 1 << 16
_ALIGNMENT = 64


class DamagedShardError(OSError):
    """A shard is not as the manifest says."""


def damaged(path: str, how: str) -> DamagedShardError:
    return DamagedShardError(
        f"{path} is damaged: {how}. Restore it from a copy, or rebuild the dataset with --overwrite."
    )


@dataclass(frozen=True, eq=False)
class Frames:
    """Consecutive records of a shard, still as bytes."""

    path: str
    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def parse(self, rows: np.ndarray | slice, features: Mapping[str, Any]) -> dict[str, np.ndarray]:
        starts, stops, parsed = self.starts[rows], self.stops[rows], {}
        for name, feature in features.items():
            out = _aligned_matrix(len(starts), math.prod(feature["shape"]), feature["dtype"])
            read, target = (
                (parse.read_ints, out) if feature["dtype"] == "int64" else (parse.read_floats, out.view(np.uint8))
            )
            if read(self.data, starts, stops, np.frombuffer(bytearray(name.encode()), np.uint8), target) >= 0:
                raise damaged(self.path, f"a record has no {name} of shape {feature['shape']}")
            parsed[name] = out.reshape(len(starts), *feature["shape"])
        return parsed


def _aligned_matrix(rows: int, columns: int, dtype: str) -> np.ndarray:
    """TensorFlow takes an aligned array without copying it."""
    raw = np.empty(rows * columns * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray((rows, columns), dtype, raw, -raw.ctypes.data % _ALIGNMENT)


class Room:
    """Memory for one `Frames` after another. The system would take as long to clear fresh pages as to fill them."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def holding(self, start: np.ndarray, size: int) -> np.ndarray:
        if len(self._bytes) < size:
            self._bytes = np.empty(size + size // 16, np.uint8)
        self._bytes[: len(start)] = start
        return self._bytes[:size]


def read_frames(path: str, entry: Mapping[str, Any], *, at_a_time: int, room: Room | None = None) -> Iterator[Frames]:
    """The records of the manifest's `entry`, `at_a_time` and then the rest. Each overwrites those before it."""
    room = room or Room()
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(storage.open_stream(path))
            if path.endswith(".gz"):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            rest, records = np.empty(0, np.uint8), entry["records"]
            for first in range(0, records, at_a_time):
                count = min(at_a_time, records - first)
                guess = entry["bytes"] * count // records
                frames, rest = _next_frames(path, stream, rest, room, first=first, count=count, guess=guess)
                yield frames
            if len(rest) or stream.read(1):
                raise damaged(path, f"it goes on after its {records:,} records")
    except FileNotFoundError:
        raise damaged(path, "it is missing") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(path, str(error)) from None


def _next_frames(
    path: str, stream: BinaryIO, data: np.ndarray, room: Room, *, first: int, count: int, guess: int
) -> tuple[Frames, np.ndarray]:
    starts, stops = np.empty(count, np.int64), np.empty(count, np.int64)
    found, end, wanted = 0, 0, guess + guess // 16
    while True:
        more, end, is_damaged = parse.find_records(data, end, starts[found:], stops[found:])
        found += more
        if is_damaged:
            raise damaged(path, f"record {first + found + 1:,} fails its checksum")
        if found == count:
            return Frames(path, data, starts, stops), data[end:].copy()
        larger = room.holding(data, max(wanted, 2 * len(data)) + _LEAST_READ)
        if not (added := fill(larger[len(data) :].data, stream)):
            raise damaged(path, f"it ends after {first + found:,} records")
        data = larger[: len(data) + added]
