"""Text files that are one row each."""

from collections.abc import Generator

import numpy as np

from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.choosing.choice import only_side
from transforms.readers.fields import Fields
from transforms.readers.source import Rows
from transforms.readers.spans import Span
from transforms.readers.whole import WholeFileSource, read_whole


class Document(WholeFileSource):
    """Reads a whole file as one row. No file is recognized as a document: only --format chooses this."""

    title = "documents"
    empty_file_is_a_row = True

    def find_sides(self, fields: Fields) -> list[str]:
        return [only_side(fields, self.file.path)]

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        text = read_whole(self.file.path, self.encoding, "a document").replace(b"\r\n", b"\n")
        yield Rows(Table(dict.fromkeys(self.sides, Ragged.of_text([text]))), np.array([1]))
