"""TFRecord files of `tf.train.Example`s, plain or with GZIP."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow

from transforms import storage
from transforms.core.features import Arrays, Columns, Schema
from transforms.core.ragged import Ragged
from transforms.kernels import example, parse
from transforms.writers.base import SERIALIZED, OutputFormat, ShardFile, Sink, damaged
from transforms.writers.example_encoding import encode
from transforms.writers.example_parsing import FrameGatherer, FrameReader, Frames

_INDEXED_AT_A_TIME = 1 << 14


@dataclass(frozen=True)
class _Writer:
    sink: Sink
    gzip: bool

    def write(self, records: Columns) -> None:
        for data in _framed(records):
            self.sink.write(gzip_member(data) if self.gzip else data)

    def close(self) -> None:
        """Do nothing, since a TFRecord file has no footer."""


def _framed(records: Columns) -> Iterable[memoryview]:
    if SERIALIZED in records:
        frames: Any = records[SERIALIZED]
        return [frames.rows.compact().values.data]
    return encode(records) if records else [memoryview(b"")]


def gzip_member(data: memoryview) -> bytes:
    """Compress with the zlib inside pyarrow. Python's own differs among machines, and so would the bytes."""
    return pyarrow.Codec("gzip", compression_level=3).compress(data, asbytes=True)


class TFRecord(OutputFormat):
    name = "tfrecord"
    compressions = ("none", "gzip")

    def __init__(self, compression: str = "none") -> None:
        super().__init__(compression)
        self._gzip = compression == "gzip"
        self._reader = FrameReader()
        self._gatherer = FrameGatherer()

    @property
    def extension(self) -> str:
        return ".tfrecord.gz" if self._gzip else ".tfrecord"

    def open_writer(self, sink: Sink, schema: Schema) -> _Writer:
        return _Writer(sink, self._gzip)

    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[Frames]:
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(storage.open_stream(shard.path))
                if self._gzip:
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
                yield from self._reader.read(shard, stream, at_a_time=at_a_time)
        except FileNotFoundError:
            raise damaged(shard.path, "it is missing") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(shard.path, str(error)) from None

    def gather(self, parts: Iterable[tuple[Any, np.ndarray]], schema: Schema) -> Frames:
        return self._gatherer.gather(parts)

    def serialized(self, records: Any) -> Ragged:
        """Return each record in its frame."""
        return Ragged(records.data, records.starts - example.HEADER_BYTES, records.stops + example.FOOTER_BYTES)

    def open_indexed(self, shard: ShardFile, schema: Schema) -> Callable[[int], Arrays]:
        """Read the shard through once to find its records. The index takes 8 bytes for each record."""
        buffers = TFRecord().read(
            shard, at_a_time=_INDEXED_AT_A_TIME
        )  # It has its own buffer, as threads may call this.
        sizes = np.concatenate([frames.stops - frames.starts for frames in buffers])
        offsets = np.append(0, np.cumsum(sizes + example.HEADER_BYTES + example.FOOTER_BYTES))
        return partial(_read_record, shard.path, offsets, schema)

    def tfds_incompatibility(self) -> str | None:
        return "it reads no GZIP shards" if self._gzip else None


def _read_record(path: str, offsets: np.ndarray, schema: Schema, number: int) -> Arrays:
    data = storage.read_range(path, int(offsets[number]), int(offsets[number + 1]))
    frames = Frames(path, data, np.empty(1, np.int64), np.empty(1, np.int64))
    found, _, _ = parse.find_records(data, 0, frames.starts, frames.stops)
    if not found:
        raise damaged(path, f"record {number + 1:,} fails its checksum")
    return frames.parse(slice(None), schema)
