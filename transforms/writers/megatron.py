"""Megatron's indexed datasets: a .bin with the ids of all documents, and an .idx that says where each one starts.

Megatron's own builder needs PyTorch and takes one document at a time, so the two files are written here.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from transforms import storage
from transforms.core.features import Arrays, Columns, Schema
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.writers.base import OutputFormat, ShardFile, Sink, damaged
from transforms.writers.columns import ColumnRecords, gathered

_FEATURE = "input_ids"
_HEADER = struct.Struct("<9sQBQQ")  # the magic, the version, the type of an id, the sequences, the documents plus one
_MAGIC, _VERSION = b"MMIDIDX\0\0", 1
_TYPE_CODES = {"uint16": 8, "int32": 4}
_INDEXED_AT_A_TIME = 1 << 20


class _Writer:
    """Writes each document as one sequence. It keeps four bytes for each, until the index is written."""

    def __init__(self, sink: Sink, dtype: str) -> None:
        self._data, self._index, self._dtype = sink, sink.companion(".idx"), np.dtype(dtype)
        self._lengths: list[np.ndarray] = []

    def write(self, records: Columns) -> None:
        if records:
            feature: Any = records[_FEATURE]
            documents = feature.rows.compact()
            self._data.write(_bytes_of(documents.values.astype(self._dtype, copy=False)))
            self._lengths.append(documents.lengths.astype(np.int32))

    def close(self) -> None:
        count = sum(map(len, self._lengths))
        self._index.write(_HEADER.pack(_MAGIC, _VERSION, _TYPE_CODES[self._dtype.name], count, count + 1))
        for lengths in self._lengths:
            self._index.write(_bytes_of(lengths))
        ids_before = 0
        for lengths in self._lengths:
            starts = ids_before + np.cumsum(lengths, dtype=np.int64) - lengths
            self._index.write(_bytes_of(starts * self._dtype.itemsize))
            ids_before += int(lengths.sum(dtype=np.int64))
        for first in range(0, count + 1, _INDEXED_AT_A_TIME):
            self._index.write(_bytes_of(np.arange(first, min(first + _INDEXED_AT_A_TIME, count + 1), dtype=np.int64)))


def _bytes_of(values: np.ndarray) -> memoryview:
    return values.view(np.uint8).data


@dataclass(frozen=True, eq=False)
class _Index:
    """Document `n` of the file at `path` has the ids from `borders[n]` up to `borders[n + 1]`."""

    path: str
    dtype: np.dtype
    borders: np.ndarray

    def documents(self, first: int, stop: int) -> ColumnRecords:
        borders = self.borders[first : stop + 1]
        start, end = (borders[[0, -1]] * self.dtype.itemsize).tolist()
        data = storage.read_range(self.path, start, end)
        if len(data) < end - start:
            raise damaged(self.path, "it ends early")
        return ColumnRecords(self.path, Table({_FEATURE: Ragged.from_lengths(data.view(self.dtype), np.diff(borders))}))


def _read_index(shard: ShardFile) -> _Index:
    """Read a shard's index, and check it against the manifest and the size of the data."""
    (path,), count = shard.companions, shard.records
    data = storage.info(shard.path)
    if data is None or storage.info(path) is None:
        raise damaged(path if data else shard.path, "it is missing")
    content = storage.read(path)
    types = {_HEADER.pack(_MAGIC, _VERSION, code, count, count + 1): name for name, code in _TYPE_CODES.items()}
    dtype = types.get(content[: _HEADER.size])
    if dtype is None or len(content) != _HEADER.size + 4 * count + 8 * count + 8 * (count + 1):
        raise damaged(path, f"it is no index of {count:,} documents")
    lengths = np.frombuffer(content, np.int32, count, _HEADER.size)
    offsets, documents = np.split(np.frombuffer(content, np.int64, offset=_HEADER.size + lengths.nbytes), [count])
    borders = np.append(0, np.cumsum(lengths, dtype=np.int64))
    byte_borders = borders * np.dtype(dtype).itemsize
    if (lengths < 0).any() or (offsets != byte_borders[:-1]).any() or (documents != np.arange(count + 1)).any():
        raise damaged(path, "its lengths and offsets disagree")
    if data.size != byte_borders[-1]:
        raise damaged(shard.path, f"it has {data.size:,} bytes, and its index counts {byte_borders[-1]:,}")
    return _Index(shard.path, np.dtype(dtype), borders)


class Megatron(OutputFormat):
    name = "megatron"
    allows_empty_shards = False  # Megatron maps each .bin into memory, which fails for an empty file.
    has_own_layout = True

    @property
    def extension(self) -> str:
        return ".bin"

    def open_writer(self, sink: Sink, schema: Schema) -> _Writer:
        return _Writer(sink, schema[_FEATURE].dtype)

    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[ColumnRecords]:
        index = _read_index(shard)
        for first in range(0, shard.records, at_a_time):
            yield index.documents(first, first + at_a_time)

    def gather(self, parts: Iterable[tuple[Any, np.ndarray]], schema: Schema) -> ColumnRecords:
        return gathered(parts)

    def check(self, shard: ShardFile, schema: Schema) -> None:
        """Check the index alone, since the data has no structure of its own."""
        _read_index(shard)

    def open_indexed(self, shard: ShardFile, schema: Schema) -> Callable[[int], Arrays]:
        return partial(_read_document, _read_index(shard), schema)


def _read_document(index: _Index, schema: Schema, number: int) -> Arrays:
    return index.documents(number, number + 1).parse(slice(None), schema)
