"""Arrow and Feather files."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow

from transforms.core.errors import InputError
from transforms.readers.cells import leaves
from transforms.readers.columnar import ArrowBacked, Part
from transforms.readers.fields import Fields
from transforms.readers.source import Rows

MAX_BATCH_BYTES = 2 << 30
_AS_BYTES = {"string": pyarrow.binary(), "large_string": pyarrow.large_binary(), "string_view": pyarrow.binary_view()}


class _LimitedReads:
    """Arrow asks for a batch in one read, so an oversized one is refused before it takes any memory."""

    def __init__(self, stream: BinaryIO, path: str) -> None:
        self._stream, self._path = stream, path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int) -> bytes:
        if size > MAX_BATCH_BYTES:
            raise InputError(
                f"{self._path} has a batch of {size / 1e9:.1f} GB, over the limit of {MAX_BATCH_BYTES >> 30} GiB. "
                "Write it again in smaller batches, as with max_chunksize=10000, or as Parquet."
            )
        return self._stream.read(size)

    read_buffer = read  # Arrow prefers this name


class Arrow(ArrowBacked):
    """Feather files, whose batches can be read alone, and streams, as Hugging Face's `datasets` saves them."""

    magic = (b"ARROW1", b"\xff\xff\xff\xff")
    endings = ("arrow", "feather")

    def _reader(self, stream: BinaryIO, fields: list[int] | None = None) -> Any:
        options = pyarrow.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        stream.seek(0)
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        open_reader = pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream
        is_native = isinstance(stream, pyarrow.NativeFile) and self.file.size <= MAX_BATCH_BYTES
        return open_reader(stream if is_native else _LimitedReads(stream, self.file.path), options=options)

    def choose(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        schema = self._reader(stream).schema
        self._top_names = schema.names
        return self.choose_in(schema, fields)

    def parts(self, stream: BinaryIO) -> Iterator[tuple[Any, int, int]]:
        reader = self._reader(stream)
        if isinstance(reader, pyarrow.ipc.RecordBatchFileReader):
            first = self._reader(stream, fields=[0])  # enough to count the rows
            counts = [len(first.get_batch(number)) for number in range(first.num_record_batches)]
            row_bytes = self.file.size // max(sum(counts), 1)
            yield from ((number, rows, rows * row_bytes) for number, rows in enumerate(counts))
        else:
            yield None, sum(map(len, reader)), self.file.size

    def guess_parts(self, stream: BinaryIO) -> Iterator[tuple[Any, int, int]]:
        reader = self._reader(stream)
        if isinstance(reader, pyarrow.ipc.RecordBatchFileReader):
            count = reader.num_record_batches
            rows = len(reader.get_batch(0)) if count else 0
            return ((number, rows, self.file.size // count) for number in range(count))
        rows = next(filter(None, map(len, reader)), 0)
        return iter([(None, rows * self.file.size // stream.tell(), self.file.size)])

    def load(self, stream: BinaryIO, part: Part, step: int, sides: Sequence[str]) -> Iterator[Rows]:
        names = [self.names[side] for side in sides]
        wanted = [n for n, top in enumerate(self._top_names) if any(f"{name}.".startswith(f"{top}.") for name in names)]
        reader = self._reader(stream, wanted or [0])
        batches = reader if part.address is None else [reader.get_batch(part.address)]
        return self.rows_of(map(_sound, batches), part.first, step, sides)


def _sound(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    """Arrow trusts a file's offsets. Text is checked as bytes, since a row that is not UTF-8 is only dropped."""
    batch.validate()
    for column in leaves(pyarrow.Table.from_batches([batch])).columns:
        for chunk in column.chunks:
            (chunk.view(_AS_BYTES[str(chunk.type)]) if str(chunk.type) in _AS_BYTES else chunk).validate(full=True)
    return batch
