"""What Parquet, Arrow and NumPy files share.

They know their row counts, so nothing is staged. A row's line is its number from 1.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow

from transforms import storage
from transforms.core.errors import InputError
from transforms.readers.base import Format
from transforms.readers.cells import is_prose, leaves, rows_of_arrow
from transforms.readers.compression import compression_of
from transforms.readers.fields import VECTOR, Fields
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Preview, Rows
from transforms.storage import FileInfo

_PREVIEWED_PARTS = 8


@dataclass(frozen=True)
class Part:
    source: "Columnar"
    address: Any
    first: int
    rows: int
    nbytes: int

    def read(self, sides: Sequence[str] | None = None, *, block_bytes: int = BLOCK_BYTES) -> Iterator[Rows]:
        step = max(1, self.rows * block_bytes // (self.nbytes + self.rows * ROW_WEIGHT))
        wanted = [side for side in self.source.paths if side in (sides or [side])]
        with self.source.opened() as stream:
            yield from self.source.load(stream, self, step, wanted)


class Columnar(Format, ABC):
    """It is its own scan."""

    def __init__(self, file: FileInfo, fields: Fields) -> None:
        self.file, self.nbytes = file, file.size
        if not storage.is_seekable(file.path) or compression_of(storage.read_range(file.path, 0, 16).tobytes()):
            raise InputError(
                f"{file.path} is {type(self).__name__} inside an archive, which cannot be read in parts. Decompress it."
            )
        with self.opened() as stream:
            self.paths = dict.fromkeys(self.choose(stream, fields), file.path)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        try:
            is_local = storage.is_local(self.file.path)  # Arrow reads its own files without the GIL
            with pyarrow.OSFile(self.file.path) if is_local else storage.open_seekable(self.file) as stream:
                yield stream
        except (pyarrow.ArrowException, ValueError, EOFError, OSError) as error:
            # A damaged length can ask for more memory than any machine has.
            is_absurd = re.search(r"of size -?\d{13}", str(error))
            if (
                isinstance(error, InputError)
                or (isinstance(error, MemoryError) and not is_absurd)
                or getattr(error, "errno", None)
            ):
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

    def scans(self) -> list["Columnar"]:
        return [self]

    def run(self, temp_folder: str) -> list[tuple[Any, int, int]]:
        with self.opened() as stream:
            return [part for part in self.parts(stream) if part[1]]

    def row_ranges(self, scan_results: Sequence[list[tuple[Any, int, int]]]) -> list[Part]:
        firsts = np.cumsum([0, *(rows for _, rows, _ in scan_results[0])]).tolist()
        return [
            Part(self, address, first, rows, size)
            for (address, rows, size), first in zip(scan_results[0], firsts, strict=False)
        ]

    def guess_parts(self, stream: BinaryIO) -> Iterator[tuple[Any, int, int]]:
        """As `parts`, for a format that would have to be read through for them."""
        return self.parts(stream)

    def preview(self, nbytes: int) -> Preview:
        with self.opened() as stream:
            parts = self.row_ranges([[part for part in self.guess_parts(stream) if part[1]]])
        chosen = parts[:: -(-len(parts) // max(1, min(_PREVIEWED_PARTS, nbytes >> 19))) or 1]
        sampled = [rows for part in chosen for rows in islice(part.read(block_bytes=nbytes // len(chosen)), 1)]
        return Preview(sampled, {self.file.path: sum(part.rows for part in parts)}, sum(part.nbytes for part in parts))


class ArrowBacked(Columnar):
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
