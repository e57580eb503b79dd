"""A whole text file as one row."""

from collections.abc import Generator

import numpy as np

from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers import streams
from transforms.readers.fields import Fields
from transforms.readers.lines import MAX_LINE_BYTES
from transforms.readers.source import Rows
from transforms.readers.staged import Span, StagedSource


class Document(StagedSource):
    empty_file_is_a_row = True

    def find_sides(self, fields: Fields) -> list[str]:
        return list(fields.named)[:1]

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        text = bytearray()
        for chunk in streams.read_utf8(self.file.path, self.encoding):
            text += chunk
            if len(text) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.file.path} is over the limit of {MAX_LINE_BYTES >> 20} MiB for a document. Split it."
                )
        clean = bytes(text).replace(b"\r\n", b"\n")
        yield Rows(Table({self.sides[0]: Ragged.of_text([clean])}), np.array([1]))

    def sample(self, nbytes: int) -> tuple[list[Rows], int]:
        (rows,) = self.parse(None)
        return [rows], rows.text[self.sides[0]].values.nbytes
