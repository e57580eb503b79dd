"""NumPy's .npy files."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from transforms import storage
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.columnar import Columnar, Part
from transforms.readers.fields import VECTOR, Fields
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT, Rows


class Npy(Columnar):
    """A matrix of embeddings, whose ids are their row numbers."""

    magic = (b"\x93NUMPY",)
    endings = ("npy",)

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
        vectors = Ragged.from_lengths(data.view(np.uint8), np.full(part.rows, data.nbytes // part.rows))
        yield Rows(Table({VECTOR: vectors}), lines)
