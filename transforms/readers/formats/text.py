"""Plain text, with one row on each line or in each file."""

from collections.abc import Generator, Iterator

import numpy as np

from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.choosing.choice import only_side
from transforms.readers.fields import Fields
from transforms.readers.formats.aligned import AlignedFiles
from transforms.readers.formats.base import Fit, Format, Probe
from transforms.readers.formats.staged import WholeFileSource, read_whole
from transforms.readers.source import Rows
from transforms.readers.text.spans import Span, numbered_lines
from transforms.readers.text.streams import read_utf8
from transforms.storage import FileInfo


class PlainText(AlignedFiles, Format):
    """Reads a text file as a table of one column. Any file that no other format fits is read this way."""

    @classmethod
    def fit(cls, probe: Probe) -> Fit:
        return Fit.FALLBACK

    def __init__(self, file: FileInfo, fields: Fields) -> None:
        super().__init__({only_side(fields, file.path): file}, encoding=fields.encoding)

    def all_rows(self) -> Iterator[Rows]:
        ((side, file),) = self._files.items()
        for lines, numbers, _ in numbered_lines(file, read_utf8(file.path, self._encoding), skip=0):
            yield Rows(Table({side: lines}), numbers)


class Document(WholeFileSource):
    """Reads a whole file as one row. No file is recognized as a document: only --format chooses this."""

    title = "documents"
    empty_file_is_a_row = True

    def find_sides(self, fields: Fields) -> list[str]:
        return [only_side(fields, self.file.path)]

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        text = read_whole(self.file.path, self.encoding, "a document").replace(b"\r\n", b"\n")
        yield Rows(Table(dict.fromkeys(self.sides, Ragged.of_text([text]))), np.array([1]))
