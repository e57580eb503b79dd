"""Parquet files, which are shared among workers by row group."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow
import pyarrow.parquet

from transforms.readers.arrow_sizes import decoded_bytes
from transforms.readers.columnar import ArrowBacked, Part
from transforms.readers.formats.parquet_footer import string_bytes

_READ_BUFFER = 1 << 20
_MAX_BATCH_ROWS = 1024  # This bounds the batch in which short rows give way to long ones.
_TAIL_BYTES = 8  # After the footer come its size and the magic.
_FOOTER_COST = 100  # A byte of the footer takes about as long to read as so many of the rows.
_SMALL_FOOTER_BYTES = 1 << 16


class Parquet(ArrowBacked):
    title = "Parquet"
    magic = (b"PAR1",)
    endings = ("parquet",)

    def schema(self, stream: BinaryIO) -> pyarrow.Schema:
        return pyarrow.parquet.ParquetFile(stream).schema_arrow

    def parts(self, stream: BinaryIO) -> Iterator[Part]:
        metadata = pyarrow.parquet.ParquetFile(stream).metadata
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            # An encoded column grows when it is read, to at least four bytes for each value.
            values = sum(group.column(column).num_values for column in range(group.num_columns))
            yield Part(number, group.num_rows, max(group.total_byte_size, 4 * values))

    def run(self, temp_folder: str) -> list[Part]:
        """List the row groups with the size of their text, if the footer has it. That spares a pass over the file."""
        with self.opened() as stream:
            parts, file = list(self.parts(stream)), pyarrow.parquet.ParquetFile(stream)
            names, size = self.string_fields(file.schema_arrow), file.metadata.serialized_size
            if names is None or size > max(_SMALL_FOOTER_BYTES, self.file.size // _FOOTER_COST):
                return parts
            stream.seek(self.file.size - _TAIL_BYTES - size)
            by_group = string_bytes(stream.read(size))
        for number, (part, sizes) in enumerate(zip(parts, by_group, strict=False)):
            if sizes.keys() >= set(names):
                parts[number] = part._replace(text_bytes=part.rows + sum(sizes[name] for name in names))
        return parts

    def batches(
        self, stream: BinaryIO, address: Any, names: list[str], batch_bytes: int
    ) -> Iterator[pyarrow.RecordBatch]:
        """Size each batch by the one before, because an encoded row says nothing of what it takes once it is read."""
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
        rows = 1
        for batch in file.iter_batches(rows, [address], names, use_threads=False):
            rows = max(1, min(4 * rows, _MAX_BATCH_ROWS, len(batch) * batch_bytes // max(decoded_bytes(batch), 1)))
            file.reader.set_batch_size(rows)
            yield batch
