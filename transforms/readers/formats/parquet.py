"""Parquet files."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow
import pyarrow.parquet

from transforms.readers.columnar import ArrowBacked, Part
from transforms.readers.fields import Fields
from transforms.readers.source import Rows

_READ_BUFFER = 1 << 20


class Parquet(ArrowBacked):
    magic = (b"PAR1",)
    endings = ("parquet",)

    def choose(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        return self.choose_in(pyarrow.parquet.ParquetFile(stream).schema_arrow, fields)

    def parts(self, stream: BinaryIO) -> Iterator[tuple[Any, int, int]]:
        about = pyarrow.parquet.ParquetFile(stream).metadata
        for number in range(about.num_row_groups):
            group = about.row_group(number)
            values = sum(group.column(column).num_values for column in range(group.num_columns))
            yield number, group.num_rows, max(group.total_byte_size, 4 * values)  # encoded columns grow when read

    def load(self, stream: BinaryIO, part: Part, step: int, sides: Sequence[str]) -> Iterator[Rows]:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=_READ_BUFFER, pre_buffer=False)
        names = list(dict.fromkeys(self.names[side] for side in sides))
        return self.rows_of(file.iter_batches(step, [part.address], names, use_threads=False), part.first, step, sides)
