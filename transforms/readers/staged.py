"""Formats whose rows can be counted only by parsing them. The first pass keeps what it parsed in the temp folder."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from transforms import storage
from transforms.core.activity import ACTIVITY
from transforms.core.ragged import Ragged
from transforms.readers import lines as line_files
from transforms.readers import streams
from transforms.readers.fields import Fields
from transforms.readers.source import Preview, Rows
from transforms.readers.spans import Span, numbered_lines, sample_chunks, span_chunks, spans_of
from transforms.storage import FileInfo, pickling


@dataclass(frozen=True)
class StagedRange:
    path: str
    start: int
    nbytes: int
    rows: int
    lines_before: int = 0

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        rows = pickling.load(self.path, self.start, self.start + self.nbytes)
        yield replace(rows, lines=rows.lines + self.lines_before)


class StagedSource(ABC):
    def __init__(self, file: FileInfo, fields: Fields) -> None:
        self.file, self.encoding = file, fields.encoding
        self.sides = self.choose(fields)
        self.paths = dict.fromkeys(self.sides, file.path)

    @abstractmethod
    def choose(self, fields: Fields) -> list[str]:
        """Look at the start of the file, note where each side is, and return the sides."""

    @abstractmethod
    def parse(self, span: Span | None) -> Generator[Rows, None, int | None]:
        """The rows of a span of bytes, or of the whole file. A span returns how many lines it had."""

    @abstractmethod
    def sample(self, nbytes: int) -> tuple[list[Rows], int]:
        """The rows of about `nbytes` of text, and how many bytes that was."""

    def preview(self, nbytes: int) -> Preview:
        parts, read = self.sample(nbytes)
        size = streams.estimate_size(self.file, self.encoding, looked_at=4 * nbytes)
        return Preview(parts, {self.file.path: sum(len(rows.lines) for rows in parts) * size // max(read, 1)}, size)

    def spans(self) -> Sequence[Span | None]:
        return [None]

    def scans(self) -> list["ParseScan"]:
        return [ParseScan(self, span, span[1] - span[0] if span else self.file.size) for span in self.spans()]

    def row_ranges(self, scan_results: Sequence[tuple[list[StagedRange], int]]) -> list[StagedRange]:
        firsts = np.cumsum([0, *(lines for _, lines in scan_results)]).tolist()
        return [
            replace(row_range, lines_before=first)
            for (found, _), first in zip(scan_results, firsts, strict=False)
            for row_range in found
        ]


@dataclass(frozen=True)
class ParseScan:
    source: StagedSource
    span: Span | None
    nbytes: int

    def run(self, temp_folder: str) -> tuple[list[StagedRange], int]:
        row_ranges: list[StagedRange] = []
        path, offset, parsed = storage.unique_path(temp_folder), 0, self.source.parse(self.span)
        with storage.create(path) as writer:
            while True:
                ACTIVITY.check()
                try:
                    rows = next(parsed)
                except StopIteration as end:
                    return row_ranges, end.value or 0
                if len(rows.lines):
                    size = pickling.dump(rows, writer)
                    row_ranges.append(StagedRange(path, offset, size, len(rows.lines)))
                    offset += size


class LineSource(StagedSource):
    """A row a line, so a plain file is parsed by many workers at once. Blank lines are no rows."""

    skipped_lines = 0  # a header, and what stands above it

    @abstractmethod
    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]: ...

    def spans(self) -> Sequence[Span | None]:
        return spans_of(self.file, self.encoding)

    def parse(self, span: Span | None) -> Generator[Rows, None, int]:
        chunks = span_chunks(self.file, span) if span else streams.read_utf8(self.file.path, self.encoding)
        return self._parse(chunks, is_start=not (span and span[0]))

    def _parse(self, chunks: Iterator[bytes], *, is_start: bool) -> Generator[Rows, None, int]:
        count = 0
        for lines, numbers, so_far in numbered_lines(self.file, chunks, skip=self.skipped_lines * is_start):
            count = so_far
            if len(lines):
                yield from self.parse_lines(lines, numbers)
        return count

    def sample(self, nbytes: int) -> tuple[list[Rows], int]:
        stretches = [b"".join(chunks) for chunks in sample_chunks(self.file, self.encoding, nbytes)]
        parsed = (self._parse(iter([text]), is_start=not number) for number, text in enumerate(stretches))
        return [rows for each in parsed for rows in each], sum(map(len, stretches))


def head_text(file: FileInfo, encoding: str | None, size: int = 1 << 16) -> str:
    """The file's first whole lines: about `size` bytes of them, and at least one."""
    head, chunks = b"", streams.read_utf8(file.path, encoding, chunk_bytes=1 << 18)
    for chunk in chunks:
        head += chunk
        if len(head) >= size and (b"\n" in head.lstrip() or len(head) > line_files.SMALL_BYTES * 8):
            head = head[: head.rfind(b"\n") + 1] or head
            break
    return head.decode(errors="replace").removeprefix("\ufeff")
