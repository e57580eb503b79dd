"""Arrow and Feather files."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow

from transforms.core.errors import InputError
from transforms.readers.formats.arrow_tables import ArrowBacked
from transforms.readers.formats.columnar import Part
from transforms.readers.tables.cells import flattened

MAX_BATCH_BYTES = 2 << 30
_FILE_MAGIC = b"ARROW1"
_AS_BYTES = {"string": pyarrow.binary(), "large_string": pyarrow.large_binary(), "string_view": pyarrow.binary_view()}


class _LimitedReads:
    """Refuses an oversized batch before it takes any memory. This works because Arrow reads a batch in one call."""

    def __init__(self, stream: BinaryIO, path: str) -> None:
        self._stream = stream
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int) -> bytes:
        if size > MAX_BATCH_BYTES:
            raise InputError(
                f"{self._path} has a batch of {size / 1e9:.1f} GB, over the limit of {MAX_BATCH_BYTES >> 30} GiB. "
                "Write it again in smaller batches, as with max_chunksize=10000, or as Parquet."
            )
        return self._stream.read(size)

    read_buffer = read  # Arrow calls this method where a stream has it.


class Arrow(ArrowBacked):
    """Reads Feather files, whose batches can be read alone, and streams, as Hugging Face's `datasets` saves them."""

    title = "Arrow"
    magic = (_FILE_MAGIC, b"\xff\xff\xff\xff")
    endings = ("arrow", "feather")

    def _reader(self, stream: BinaryIO, fields: list[int] | None = None) -> Any:
        options = pyarrow.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        stream.seek(0)
        is_file = stream.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        stream.seek(0)
        open_reader = pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream
        if isinstance(stream, pyarrow.NativeFile) and self.file.size <= MAX_BATCH_BYTES:
            return open_reader(stream, options=options)
        return open_reader(_LimitedReads(stream, self.file.path), options=options)

    def schema(self, stream: BinaryIO) -> pyarrow.Schema:
        return self._reader(stream).schema

    def parts(self, stream: BinaryIO) -> Iterator[Part]:
        reader = self._reader(stream)
        if not isinstance(reader, pyarrow.ipc.RecordBatchFileReader):
            yield Part(None, sum(map(len, reader)), self.file.size)
            return
        first_field = self._reader(stream, fields=[0])  # One field is enough to count the rows.
        counts = [len(first_field.get_batch(number)) for number in range(first_field.num_record_batches)]
        row_bytes = self.file.size // max(sum(counts), 1)
        for number, rows in enumerate(counts):
            yield Part(number, rows, rows * row_bytes)

    def estimate_parts(self, stream: BinaryIO) -> Iterator[Part]:
        """Yield the parts as if every batch were like the first."""
        reader = self._reader(stream)
        if not isinstance(reader, pyarrow.ipc.RecordBatchFileReader):
            rows = next(filter(None, map(len, reader)), 0)
            yield Part(None, rows * self.file.size // stream.tell(), self.file.size)
            return
        count = reader.num_record_batches
        rows = len(reader.get_batch(0)) if count else 0
        for number in range(count):
            yield Part(number, rows, self.file.size // count)

    def batches(
        self, stream: BinaryIO, address: Any, names: list[str], batch_bytes: int
    ) -> Iterator[pyarrow.RecordBatch]:
        wanted = [
            number
            for number, top_name in enumerate(self.schema(stream).names)
            if any(f"{name}.".startswith(f"{top_name}.") for name in names)
        ]
        reader = self._reader(stream, wanted or [0])
        return map(_validated, reader if address is None else [reader.get_batch(address)])


def _validated(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    """Check a batch, because Arrow trusts the offsets in a file.

    Text is checked as bytes, since a row that is not UTF-8 is only dropped.
    """
    batch.validate()
    for column in flattened(pyarrow.Table.from_batches([batch])).columns:
        for chunk in column.chunks:
            as_bytes = _AS_BYTES.get(str(chunk.type))
            checked = chunk if as_bytes is None else chunk.view(as_bytes)
            checked.validate(full=True)
    return batch
