"""Parquet, Arrow and NumPy files.

They know their row counts, so nothing is staged. A row's line is its number from 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow
import pyarrow.parquet

from transforms import storage
from transforms.errors import InputError
from transforms.ragged import Ragged
from transforms.readers.columns import is_prose, leaves, rows_of_arrow
from transforms.readers.fields import VECTOR, Fields
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Rows
from transforms.storage import FileInfo
from transforms.table import Table

_READ_BUFFER = 1 << 20


@dataclass(frozen=True)
class Part:
    source: "Columnar"
    address: Any
    first: int
    rows: int
    nbytes: int

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        step = max(1, self.rows * BLOCK_BYTES // (self.nbytes + self.rows * ROW_WEIGHT))
        with self.source.opened() as stream:
            yield from self.source.load(
                stream, self, step, [side for side in self.source.paths if side in (sides or [side])]
            )


class Columnar(ABC):
    """It is its own survey."""

    def __init__(self, file: FileInfo, fields: Fields) -> None:
        self.file, self.nbytes = file, file.size
        with self.opened() as stream:
            self.paths = dict.fromkeys(self.choose(stream, fields), file.path)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        try:
            with storage.open_seekable(self.file) as stream:
                yield stream
        except (pyarrow.ArrowException, ValueError, EOFError, OSError) as error:
            if isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
                raise
            kind = type(self).__name__
            raise InputError(f"{self.file.path} cannot be read as {kind} ({error}). Copy or export it again.") from None

    @abstractmethod
    def choose(self, stream: BinaryIO, fields: Fields) -> Sequence[str]: ...

    @abstractmethod
    def parts(self, stream: BinaryIO) -> Iterator[tuple[Any, int, int]]:
        """The address, rows and bytes of each part that can be read alone."""

    @abstractmethod
    def load(self, stream: BinaryIO, part: Part, step: int, sides: Sequence[str]) -> Iterator[Rows]: ...

    def surveys(self) -> list["Columnar"]:
        return [self]

    def run(self, temp_folder: str) -> list[tuple[Any, int, int]]:
        with self.opened() as stream:
            return [part for part in self.parts(stream) if part[1]]

    def extents(self, findings: Sequence[list[tuple[Any, int, int]]]) -> list[Part]:
        firsts = np.cumsum([0, *(rows for _, rows, _ in findings[0])]).tolist()
        return [
            Part(self, address, first, rows, size)
            for (address, rows, size), first in zip(findings[0], firsts, strict=False)
        ]


class _ArrowBacked(Columnar):
    def choose_in(self, schema: pyarrow.Schema, fields: Fields) -> Sequence[str]:
        flat = leaves(schema.empty_table()).schema
        chosen = fields.choose(flat.names, [is_prose(kind) for kind in flat.types], self.file.path)
        for side, column in chosen.items():
            kind = getattr(flat.types[column], "storage_type", flat.types[column])
            if pyarrow.types.is_nested(kind) != (side == VECTOR):
                raise InputError(
                    f"{self.file.path}: the field {flat.names[column]} holds {kind}, which is no {side}. Name another."
                )
        self.names = {side: flat.names[column] for side, column in chosen.items()}
        return list(chosen)

    def rows_of(
        self, batches: Iterator[pyarrow.RecordBatch], first: int, step: int, sides: Sequence[str]
    ) -> Iterator[Rows]:
        for batch in batches:
            for at in range(0, len(batch), step):
                table = pyarrow.Table.from_batches([batch.slice(at, step)])
                yield rows_of_arrow(
                    table, {side: self.names[side] for side in sides}, first + 1 + np.arange(len(table))
                )
                first += len(table)


class Parquet(_ArrowBacked):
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


class Arrow(_ArrowBacked):
    """Feather files, whose batches can be read alone, and streams, as Hugging Face's `datasets` saves them."""

    def _reader(self, stream: BinaryIO, fields: list[int] | None = None) -> Any:
        options = pyarrow.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        stream.seek(0)
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        return (pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream)(stream, options=options)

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

    def load(self, stream: BinaryIO, part: Part, step: int, sides: Sequence[str]) -> Iterator[Rows]:
        names = [self.names[side] for side in sides]
        wanted = [n for n, top in enumerate(self._top_names) if any(f"{name}.".startswith(f"{top}.") for name in names)]
        reader = self._reader(stream, wanted or [0])
        return self.rows_of(
            reader if part.address is None else iter([reader.get_batch(part.address)]), part.first, step, sides
        )


class Npy(Columnar):
    """A matrix of embeddings, whose ids are their row numbers."""

    def choose(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        version = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, by_column, self._type = read_header(stream)
        if (
            VECTOR not in fields.named
            or by_column
            or self._type.kind != "f"
            or len(shape) < 2
            or shape[1:-1] not in ((), (1,))
        ):
            raise InputError(
                f"{self.file.path} holds {self._type} of shape {shape}. A .npy file can only be --embeddings: "
                "floats of shape [N, D] or [N, 1, D], in C order."
            )
        self._start, self._rows, self._row_bytes = stream.tell(), shape[0], shape[-1] * self._type.itemsize
        if self._start + self._rows * self._row_bytes > self.file.size:
            raise EOFError("it ends early")
        return [VECTOR]

    def parts(self, stream: BinaryIO) -> Iterator[tuple[Any, int, int]]:
        step = max(1, BLOCK_BYTES // (self._row_bytes + ROW_WEIGHT))
        counts = (min(step, self._rows - first) for first in range(0, self._rows, step))
        return ((None, count, count * self._row_bytes) for count in counts)

    def load(self, stream: BinaryIO, part: Part, step: int, sides: Sequence[str]) -> Iterator[Rows]:
        start, lines = self._start + part.first * self._row_bytes, part.first + 1 + np.arange(part.rows)
        data = storage.read_range(self.file.path, start, start + part.nbytes).view(self._type).astype("<f4", copy=False)
        yield Rows(
            Table({VECTOR: Ragged.from_lengths(data.view(np.uint8), np.full(part.rows, data.nbytes // part.rows))}),
            lines,
        )
