"""Parquet files, which are shared among workers by row group.

pyarrow writes the sizes of strings into the footer, but does not show them, so they are read here. The footer is a
struct in Thrift's compact protocol, whose fields go by the numbers in parquet.thrift.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO

import pyarrow
import pyarrow.parquet

from transforms.readers.formats.arrow_sizes import decoded_bytes
from transforms.readers.formats.arrow_tables import ArrowBacked
from transforms.readers.formats.columnar import Part

_READ_BUFFER = 1 << 20
_MAX_BATCH_ROWS = 1024  # This bounds the batch in which short rows give way to long ones.
_TAIL_BYTES = 8  # After the footer come its size and the magic.
_FOOTER_COST = 100  # A byte of the footer takes about as long to read as so many of the rows.
_SMALL_FOOTER_BYTES = 1 << 16
_ROW_GROUPS, _COLUMNS, _METADATA = 4, 1, 3
_PATH, _SIZE_STATISTICS, _UNENCODED_BYTES = 3, 16, 1
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
_LONG_LIST = 15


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


def string_bytes(footer: bytes) -> list[dict[str, int]]:
    """Return, for each row group, the bytes of all strings of each field for which the writer has counted any."""
    try:
        return list(map(_sizes_in, _struct(iter(footer))[_ROW_GROUPS]))
    except (LookupError, StopIteration, TypeError, AttributeError, RecursionError):
        return []  # pyarrow skips a field that has an unknown type, and the rows can be measured instead.


def _sizes_in(group: dict[int, Any]) -> dict[str, int]:
    columns = [chunk[_METADATA] for chunk in group[_COLUMNS]]
    sizes = {b".".join(each[_PATH]): each.get(_SIZE_STATISTICS, {}).get(_UNENCODED_BYTES) for each in columns}
    return {name.decode(errors="replace"): size for name, size in sizes.items() if isinstance(size, int) and size > 0}


def _struct(data: Iterator[int]) -> dict[int, Any]:
    fields = {}
    number = 0
    while head := next(data):
        step, kind = divmod(head, 16)
        number = number + step if step else _value(data, _I16)
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(data, kind)
    return fields


def _value(data: Iterator[int], kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(data)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        return _struct(data)
    if kind in (_LIST, _SET):
        count, inner = divmod(next(data), 16)
        return [_value(data, inner) for _ in range(_varint(data) if count == _LONG_LIST else count)]
    if kind in (_BINARY, _DOUBLE):
        return bytes(islice(data, _varint(data) if kind == _BINARY else 8))
    if kind in (_TRUE, _FALSE, _BYTE):
        return next(data)
    raise LookupError(f"Parquet has no field of Thrift's type {kind}.")


def _varint(data: Iterator[int]) -> int:
    number = shift = 0
    while (byte := next(data)) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift
