"""ArrayRecord files of `tf.train.Example`s, written and read by the library array-record.

That library opens files by itself, so a shard is written to a local temporary file first, and a remote one is
copied to such a file to be read.
"""

import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from transforms import storage
from transforms.core.errors import missing_extra
from transforms.core.features import Arrays, Columns, Schema, record_count
from transforms.core.ragged import Ragged
from transforms.kernels import parse
from transforms.writers.base import SERIALIZED, OutputFormat, ShardFile, Sink, damaged
from transforms.writers.example_encoding import encode
from transforms.writers.example_parsing import FrameGatherer, Frames

_WRITER_OPTIONS = "group_size:1,uncompressed,max_parallelism:1"  # Grain needs groups of one to read at random.
_READER_OPTIONS = "readahead_buffer_size:0,max_parallelism:0"
_COPIED_BYTES = 1 << 22


def _library() -> Any:
    try:
        from array_record.python import array_record_module
    except ModuleNotFoundError:
        raise missing_extra("ArrayRecord files", "array-record", "array-record") from None
    return array_record_module


def _path_of(file: IO[bytes]) -> str:
    """Return a path that opens a file without a name. Such a file is gone with the process, however that ends."""
    return f"/dev/fd/{file.fileno()}"


class _Writer:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._local = tempfile.TemporaryFile()  # noqa: SIM115 (It stays open until `close`.)
        self._writer = _library().ArrayRecordWriter(_path_of(self._local), _WRITER_OPTIONS)

    def write(self, records: Columns) -> None:
        if not (count := record_count(records)):
            return
        if SERIALIZED in records:
            examples: Any = records[SERIALIZED]
            rows = examples.rows.compact()
            self._write_each(rows.values.tobytes(), rows.starts, rows.stops)
            return
        starts, stops = np.empty(count, np.int64), np.empty(count, np.int64)
        for framed in encode(records):
            found, _, _ = parse.find_records(np.frombuffer(framed, np.uint8), 0, starts, stops)
            self._write_each(bytes(framed), starts[:found], stops[:found])

    def _write_each(self, data: bytes, starts: np.ndarray, stops: np.ndarray) -> None:
        with _as_disk_error():
            for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
                self._writer.write(data[start:stop])

    def close(self) -> None:
        with self._local:
            with _as_disk_error():
                self._writer.close()
            self._local.seek(0)
            while data := self._local.read(_COPIED_BYTES):
                self._sink.write(data)


@contextmanager
def _as_disk_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise OSError(f"A shard could not be written to {tempfile.gettempdir()}, which TMPDIR sets: {error}") from None


class _Reader:
    """An open shard, which threads may share. A pickled copy opens the shard again."""

    def __init__(self, shard: ShardFile, schema: Schema) -> None:
        self._shard, self._schema, self._lock = shard, schema, threading.Lock()
        if storage.info(shard.path) is None:
            raise damaged(shard.path, "it is missing")
        if storage.is_local(shard.path):
            self._open(shard.path)
            return
        with tempfile.TemporaryFile() as local, storage.open_stream(shard.path) as stream:
            shutil.copyfileobj(stream, local, _COPIED_BYTES)
            local.flush()
            self._open(_path_of(local))

    def _open(self, path: str) -> None:
        with self._as_damage():
            self._reader = _library().ArrayRecordReader(path, _READER_OPTIONS)
            count = self._reader.num_records()
        if count != self._shard.records:
            raise damaged(self._shard.path, f"it has {count:,} records in place of {self._shard.records:,}")

    @contextmanager
    def _as_damage(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise damaged(self._shard.path, str(error)) from None

    def frames(self, first: int, stop: int) -> Frames:
        with self._lock, self._as_damage():
            self._reader.seek(first)
            examples = Ragged.of_text(self._reader.read() for _ in range(first, stop))
        return Frames(self._shard.path, examples.values, examples.starts, examples.stops)

    def __call__(self, number: int) -> Arrays:
        return self.frames(number, number + 1).parse(slice(None), self._schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, (self._shard, self._schema)


class ArrayRecord(OutputFormat):
    name = "array_record"

    def __init__(self, compression: str = "none") -> None:
        super().__init__(compression)
        _library()  # Without it, a build is refused before any work.
        self._gatherer = FrameGatherer()

    def open_writer(self, sink: Sink, schema: Schema) -> _Writer:
        return _Writer(sink)

    def read(self, shard: ShardFile, *, at_a_time: int) -> Iterator[Frames]:
        reader = _Reader(shard, {})
        for first in range(0, shard.records, at_a_time):
            yield reader.frames(first, min(first + at_a_time, shard.records))

    def gather(self, parts: Iterable[tuple[Any, np.ndarray]], schema: Schema) -> Frames:
        return self._gatherer.gather(parts)

    def serialized(self, records: Any) -> Ragged:
        return Ragged(records.data, records.starts, records.stops)

    def open_indexed(self, shard: ShardFile, schema: Schema) -> _Reader:
        return _Reader(shard, schema)

    def tfds_incompatibility(self) -> None:
        return None
