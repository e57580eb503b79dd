"""Plain text, with one row on each line."""

from collections.abc import Iterator

from transforms.core.table import Table
from transforms.readers.aligned import AlignedFiles
from transforms.readers.base import Fit, Format, Probe
from transforms.readers.choosing.choice import only_side
from transforms.readers.fields import Fields
from transforms.readers.source import Rows
from transforms.readers.spans import numbered_lines
from transforms.readers.streams import read_utf8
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
