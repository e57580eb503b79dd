"""Finding, gathering and parsing framed `tf.train.Example`s, with every checksum checked."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from transforms.core.features import ABSENT, Arrays, Schema
from transforms.kernels import parse
from transforms.kernels.gather import copy_rows
from transforms.storage.base import fill
from transforms.writers.base import ShardFile, damaged

_LEAST_READ = 1 << 16
_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Frames:
    """Consecutive records of a shard, still as bytes. Record `n` is `data[starts[n]:stops[n]]`."""

    path: str
    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def parse(self, rows: np.ndarray | slice, schema: Schema) -> Arrays:
        starts, stops, parsed = self.starts[rows], self.stops[rows], {}
        for name, feature in schema.items():
            out = _aligned_matrix(len(starts), feature.size, feature.dtype)
            key = np.frombuffer(bytearray(name.encode()), np.uint8)
            if feature.ragged:
                failed = parse.read_ragged_ints(self.data, starts, stops, key, out, ABSENT)
            elif feature.dtype == "int64":
                failed = parse.read_ints(self.data, starts, stops, key, out)
            else:
                failed = parse.read_floats(self.data, starts, stops, key, out.view(np.uint8))
            if failed >= 0:
                shape = f"at most {feature.size:,} values" if feature.ragged else f"shape {list(feature.shape)}"
                raise damaged(self.path, f"a record has no {name} of {shape}")
            parsed[name] = out.reshape(len(starts), *feature.shape)
        return parsed


def _aligned_matrix(rows: int, columns: int, dtype: str) -> np.ndarray:
    """Allocate an aligned array, which TensorFlow takes without copying it."""
    raw = np.empty(rows * columns * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray((rows, columns), dtype, raw, -raw.ctypes.data % _ALIGNMENT)


class FrameReader:
    """Reads frames into one buffer that it reuses. The system takes as long to clear fresh pages as to fill them."""

    def __init__(self) -> None:
        self._buffer = np.empty(0, np.uint8)

    def read(self, shard: ShardFile, stream: BinaryIO, *, at_a_time: int) -> Iterator[Frames]:
        rest = np.empty(0, np.uint8)
        for first in range(0, shard.records, at_a_time):
            frames, rest = self._next_frames(shard, stream, rest, first, min(at_a_time, shard.records - first))
            yield frames
        if len(rest) or stream.read(1):
            raise damaged(shard.path, f"it goes on after its {shard.records:,} records")

    def _next_frames(
        self, shard: ShardFile, stream: BinaryIO, data: np.ndarray, first: int, count: int
    ) -> tuple[Frames, np.ndarray]:
        """Read on after `data` until it holds `count` records. Return those, and the bytes that follow them."""
        starts, stops = np.empty(count, np.int64), np.empty(count, np.int64)
        expected = shard.size * count // shard.records
        found = end = 0
        while True:
            more, end, is_damaged = parse.find_records(data, end, starts[found:], stops[found:])
            found += more
            if is_damaged:
                raise damaged(shard.path, f"record {first + found + 1:,} fails its checksum")
            if found == count:
                return Frames(shard.path, data, starts, stops), data[end:].copy()
            larger = self._extended(data, max(expected + expected // 16, 2 * len(data)) + _LEAST_READ)
            added = fill(larger[len(data) :].data, stream)
            if not added:
                raise damaged(shard.path, f"it ends after {first + found:,} records")
            data = larger[: len(data) + added]

    def _extended(self, data: np.ndarray, size: int) -> np.ndarray:
        """Return `size` bytes of the buffer that start with `data`."""
        if len(self._buffer) < size:
            self._buffer = np.empty(size + size // 16, np.uint8)
        self._buffer[: len(data)] = data
        return self._buffer[:size]


class FrameGatherer:
    """Gathers into one buffer that it reuses, so each result overwrites the one before."""

    def __init__(self) -> None:
        self._buffer = np.empty(0, np.uint8)

    def gather(self, parts: Iterable[tuple[Frames, np.ndarray]]) -> Frames:
        all_places, end = [], 0
        for frames, rows in parts:
            starts, stops = frames.starts[rows], frames.stops[rows]
            lengths = stops - starts
            ends = lengths.cumsum() + end
            self._make_room(int(ends[-1]), keep=end)
            all_places.append(ends - lengths)
            copy_rows(frames.data, starts, stops, self._buffer, all_places[-1])
            end = int(ends[-1])
        borders = np.concatenate([*all_places, [end]])
        return Frames("A shard of the mix", self._buffer[:end], borders[:-1], borders[1:])

    def _make_room(self, size: int, *, keep: int) -> None:
        if len(self._buffer) < size:
            larger = np.empty(4 * size, np.uint8)  # The system gives memory only to the part that is written.
            larger[:keep] = self._buffer[:keep]
            self._buffer = larger
