"""NumPy's .npy files."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from transforms import storage
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.fields import VECTOR, Fields
from transforms.readers.formats.columnar import Columnar, Part, PartRange
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Rows


class Npy(Columnar):
    """Reads a matrix of embeddings, whose ids are their row numbers."""

    title = "NumPy"
    magic = (b"\x93NUMPY",)
    endings = ("npy",)

    def find_sides(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        version = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, is_by_column, self._type = read_header(stream)
        is_matrix = len(shape) >= 2 and shape[1:-1] in ((), (1,))
        if VECTOR not in fields.named or is_by_column or self._type.kind != "f" or not is_matrix:
            raise InputError(
                f"{self.file.path} holds {self._type} of shape {shape}. A .npy file can only be --embeddings: "
                "floats of shape [N, D] or [N, 1, D], in C order."
            )
        self._start = stream.tell()
        self._rows = shape[0]
        self._row_bytes = shape[-1] * self._type.itemsize
        if self._start + self._rows * self._row_bytes > self.file.size:
            raise EOFError("it ends early")
        return [VECTOR]

    def parts(self, stream: BinaryIO) -> Iterator[Part]:
        step = max(1, BLOCK_BYTES // (self._row_bytes + ROW_WEIGHT))
        for first in range(0, self._rows, step):
            rows = min(step, self._rows - first)
            yield Part(None, rows, rows * self._row_bytes)

    def load(self, stream: BinaryIO, part: PartRange, block_bytes: int, sides: Sequence[str]) -> Iterator[Rows]:
        start = self._start + part.first * self._row_bytes
        stored = storage.read_range(self.file.path, start, start + part.nbytes)
        floats = stored.view(self._type).astype("<f4", copy=False)
        vectors = Ragged.from_lengths(floats, np.full(part.rows, len(floats) // part.rows))
        yield Rows(Table({VECTOR: vectors}), part.first + 1 + np.arange(part.rows))
