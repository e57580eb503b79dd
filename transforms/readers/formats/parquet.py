"""Parquet files, which are shared among workers by row group."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow
import pyarrow.parquet

from transforms.readers.columnar import ArrowBacked, Part

_READ_BUFFER = 1 << 20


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

    def batches(
        self, stream: BinaryIO, address: Any, names: list[str], batch_rows: int
    ) -> Iterator[pyarrow.RecordBatch]:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
        return file.iter_batches(batch_rows, [address], names, use_threads=False)
