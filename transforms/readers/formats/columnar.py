"""Bases for binary formats that know their numbers of rows, so that nothing needs to be staged.

A row's line is its number from 1.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import pyarrow

from transforms import storage
from transforms.core.errors import InputError, file_error
from transforms.readers.fields import Fields
from transforms.readers.formats.base import Format
from transforms.readers.source import BLOCK_BYTES, Preview, Rows
from transforms.readers.text.compression import compression_of
from transforms.storage import FileInfo

# This is how pyarrow says that a file lacks its end.
_ENDS_EARLY = r"magic bytes not found in footer|file size is \d+ bytes|Not an Arrow file|too small|Expected to .*read"
_PREVIEWED_PARTS = 8
_MIN_PREVIEWED_BYTES = 1 << 19  # Each previewed part gives at least this much.


class Part(NamedTuple):
    """A part of a file that can be read alone, such as a row group. Only its format knows what the address means."""

    address: Any
    rows: int
    nbytes: int
    text_bytes: int | None = None  # those of the chosen fields and one for each row, where the file states them


@dataclass(frozen=True)
class PartRange:
    """The rows of one part. `first` is the number of rows before it."""

    source: "Columnar"
    address: Any
    first: int
    rows: int
    nbytes: int

    def read(self, sides: Sequence[str] | None = None, *, block_bytes: int = BLOCK_BYTES) -> Iterator[Rows]:
        wanted = [side for side in self.source.paths if not sides or side in sides]
        with self.source.opened() as stream:
            yield from self.source.load(stream, self, block_bytes, wanted)


class Columnar(Format, ABC):
    """A format that lists its parts. The source is also its own scan."""

    def __init__(self, file: FileInfo, fields: Fields) -> None:
        self.file = file
        self.nbytes = file.size
        if compression_of(storage.read_range(file.path, 0, 16).tobytes()):
            raise InputError(f"{file.path} is compressed {self.title}, which cannot be read in parts. Decompress it.")
        with self.opened() as stream:
            self.paths = dict.fromkeys(self.find_sides(stream, fields), file.path)

    @abstractmethod
    def find_sides(self, stream: BinaryIO, fields: Fields) -> Sequence[str]:
        """Read the file's schema, remember where each side is, and return the sides."""

    @abstractmethod
    def parts(self, stream: BinaryIO) -> Iterator[Part]:
        """Yield the parts of the file."""

    @abstractmethod
    def load(self, stream: BinaryIO, part: PartRange, block_bytes: int, sides: Sequence[str]) -> Iterator[Rows]:
        """Yield the rows of a part, about `block_bytes` at a time."""

    def estimate_parts(self, stream: BinaryIO) -> Iterator[Part]:
        """Yield the parts for a preview. A format that must read everything to count them overrides this."""
        return self.parts(stream)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Open the file, and turn the errors that a damaged file causes into an InputError."""
        try:
            is_local = storage.is_local(self.file.path)  # Arrow reads its own files without holding the GIL.
            with pyarrow.OSFile(self.file.path) if is_local else storage.open_seekable(self.file) as stream:
                yield stream
        except (pyarrow.ArrowException, ValueError, EOFError, OSError) as error:
            if not _shows_damage(error):
                raise
            raise file_error(
                f"{self.file.path} cannot be read as {self.title} ({error}). Copy or export it again.",
                ends_early=re.search(_ENDS_EARLY, str(error)) is not None,
            ) from None

    def all_rows(self) -> Iterator[Rows]:
        return (rows for part in self.row_ranges([self.run("")]) for rows in part.read())

    def scans(self) -> list["Columnar"]:
        return [self]

    def run(self, temp_folder: str) -> list[Part]:
        with self.opened() as stream:
            return list(self.parts(stream))

    def text_bytes(self, scan_results: Sequence[list[Part]]) -> int | None:
        sizes = [part.text_bytes for part in scan_results[0] if part.rows]
        return None if None in sizes else sum(filter(None, sizes))

    def row_ranges(self, scan_results: Sequence[list[Part]]) -> list[PartRange]:
        row_ranges = []
        first = 0
        for part in scan_results[0]:
            if part.rows:
                row_ranges.append(PartRange(self, part.address, first, part.rows, part.nbytes))
            first += part.rows
        return row_ranges

    def preview(self, nbytes: int) -> Preview:
        with self.opened() as stream:
            parts = self.row_ranges([list(self.estimate_parts(stream))])
        count = max(1, min(_PREVIEWED_PARTS, nbytes // _MIN_PREVIEWED_BYTES))
        chosen = parts[:: max(1, -(-len(parts) // count))]
        sampled = [rows for part in chosen for rows in islice(part.read(block_bytes=nbytes // len(chosen)), 1)]
        total_rows = sum(part.rows for part in parts)
        row_bytes = sum(rows.text.compact().nbytes for rows in sampled) // max(
            sum(len(rows.lines) for rows in sampled), 1
        )
        total_bytes = max(sum(part.nbytes for part in parts), total_rows * row_bytes)  # A dictionary hides the size.
        return Preview(sampled, {self.file.path: total_rows}, total_bytes)


def _shows_damage(error: Exception) -> bool:
    """Return whether an error comes from the file's content, and not from the machine or from our own checks."""
    if isinstance(error, InputError) or getattr(error, "errno", None):
        return False
    if isinstance(error, MemoryError):
        # A damaged length can ask for more memory than any machine has.
        return re.search(r"of size -?\d{13}", str(error)) is not None
    return True
