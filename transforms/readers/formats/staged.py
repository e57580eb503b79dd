"""Bases for formats whose rows can only be counted by parsing them.

The first pass stages the rows that it parsed in the temp folder, so that the second need not parse them again.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from transforms import storage
from transforms.core.activity import current_activity
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.fields import ROW, Fields
from transforms.readers.formats.base import Format
from transforms.readers.source import Preview, Rows
from transforms.readers.tables.cells import Record, rows_of_records
from transforms.readers.text import lines, streams
from transforms.readers.text.lines import count_lines
from transforms.readers.text.spans import Span, numbered_lines, sample_chunks, span_chunks, spans_of
from transforms.storage import FileInfo, arrays

_TABLES = ("text", "original", "details")


@dataclass(frozen=True)
class StagedRange:
    """Points to parsed rows in the temp folder. Their line numbers count from the start of their span."""

    path: str
    start: int
    nbytes: int
    rows: int
    text_bytes: int | None
    lines_before: int = 0

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        found = arrays.loads(storage.read_range(self.path, self.start, self.start + self.nbytes), self.path)
        tables = {name: Table(found[name]) for name in _TABLES if name in found}
        yield Rows(lines=found["lines"] + self.lines_before, faults=found["faults"], **tables)


def _as_arrays(rows: Rows) -> arrays.Arrays:
    tables = {name: table.columns for name in _TABLES if (table := getattr(rows, name)) is not None}
    return {"lines": rows.lines, "faults": rows.faults, **tables}


def _text_bytes(rows: Rows) -> int | None:
    """Return what `ReadTask.measure_text` would find in these rows, if they hold nothing but text."""
    columns = [column for name, column in rows.text.columns.items() if name != ROW]
    if not all(isinstance(column, Ragged) and column.values.dtype == np.uint8 for column in columns):
        return None
    is_sound = ~rows.is_faulty
    return int(is_sound.sum() + sum(column.lengths[is_sound].sum() for column in columns))


class StagedSource(Format, ABC):
    """A format that parses its file in the first pass."""

    def __init__(self, file: FileInfo, fields: Fields) -> None:
        self.file = file
        self.encoding = fields.encoding
        self.sides = self.find_sides(fields)
        self.paths = {side: file.path for side in self.sides if side != ROW}

    @abstractmethod
    def find_sides(self, fields: Fields) -> Collection[str]:
        """Look at the start of the file, remember where each side is, and return the sides."""

    @abstractmethod
    def parse(self, span: Span | None) -> Generator[Rows, None, int | None]:
        """Yield the rows of a span of bytes, or of the whole file. For a span, return how many lines it had."""

    def spans(self) -> Sequence[Span | None]:
        """Return the spans of bytes that can be parsed alone. None stands for the whole file."""
        return [None]

    @abstractmethod
    def preview(self, nbytes: int) -> Preview:
        """Read about `nbytes`, and estimate the rest."""

    def extrapolated(self, parts: list[Rows], bytes_read: int, nbytes: int) -> Preview:
        """Return the preview of about `nbytes` in which these parts came from `bytes_read` of the file's text."""
        rows_read = sum(len(rows.lines) for rows in parts)
        size = streams.estimate_size(self.file, self.encoding, looked_at=4 * nbytes)
        return Preview(parts, {self.file.path: rows_read * size // max(bytes_read, 1)}, size)

    def all_rows(self) -> Iterator[Rows]:
        return self.parse(None)

    def scans(self) -> list["ParseScan"]:
        return [ParseScan(self, span) for span in self.spans()]

    def text_bytes(self, scan_results: Sequence[tuple[list[StagedRange], int]]) -> int | None:
        sizes = [row_range.text_bytes for staged, _ in scan_results for row_range in staged]
        return None if None in sizes else sum(filter(None, sizes))

    def row_ranges(self, scan_results: Sequence[tuple[list[StagedRange], int]]) -> list[StagedRange]:
        row_ranges = []
        lines_before = 0
        for staged, count in scan_results:
            row_ranges += [replace(row_range, lines_before=lines_before) for row_range in staged]
            lines_before += count
        return row_ranges


@dataclass(frozen=True)
class ParseScan:
    """Parses a span of a file, and stages its rows."""

    source: StagedSource
    span: Span | None

    @property
    def nbytes(self) -> int:
        start, stop = self.span or (0, self.source.file.size)
        return stop - start

    def run(self, temp_folder: str) -> tuple[list[StagedRange], int]:
        """Return where the rows are staged, and how many lines the span had."""
        row_ranges: list[StagedRange] = []
        path = storage.unique_path(temp_folder)
        offset = 0
        parsed = self.source.parse(self.span)
        with storage.create_private(path) as writer:
            while True:
                current_activity().check()
                try:
                    rows = next(parsed)
                except StopIteration as end:
                    return row_ranges, end.value or 0
                if len(rows.lines):
                    size = arrays.dump(_as_arrays(rows), writer)
                    row_ranges.append(StagedRange(path, offset, size, len(rows.lines), _text_bytes(rows)))
                    offset += size


class LineSource(StagedSource):
    """A format with one row on each line, so that many workers can parse a plain file. Blank lines are not rows."""

    skipped_lines = 0  # The header, and whatever stands above it.
    count_lines = staticmethod(count_lines)

    @abstractmethod
    def parse_lines(self, lines: Ragged, numbers: np.ndarray) -> Iterator[Rows]:
        """Yield the rows of a batch of lines that have these line numbers."""

    def spans(self) -> Sequence[Span | None]:
        return spans_of(self.file, self.encoding)

    def parse(self, span: Span | None) -> Generator[Rows, None, int]:
        if span is None:
            return self._parse_chunks(streams.read_utf8(self.file.path, self.encoding), is_start=True)
        return self._parse_chunks(span_chunks(self.file, span), is_start=span[0] == 0)

    def _parse_chunks(self, chunks: Iterator[bytes], *, is_start: bool) -> Generator[Rows, None, int]:
        count = 0
        skip = self.skipped_lines if is_start else 0
        for batch, numbers, lines_so_far in numbered_lines(self.file, chunks, skip=skip):
            count = lines_so_far
            if len(batch):
                yield from self.parse_lines(batch, numbers)
        return count

    def preview(self, nbytes: int) -> Preview:
        samples = [b"".join(chunks) for chunks in sample_chunks(self.file, self.encoding, nbytes)]
        parts: list[Rows] = []
        for number, text in enumerate(samples):
            parts += self._parse_chunks(iter([text]), is_start=number == 0)
        return self.extrapolated(parts, sum(map(len, samples)), nbytes)


class ParserInput:
    """Gives a file's UTF-8 to a parser, and stops if too much passes without a row.

    A parser holds a whole row in memory, so this is what bounds its memory.
    """

    def __init__(self, path: str, encoding: str | None) -> None:
        self._path = path
        self._encoding = encoding
        self.bytes_read = 0
        self._bytes_at_last_row = 0
        self._last_line = 0

    def chunks(self) -> Iterator[bytes]:
        for chunk in streams.read_utf8(self._path, self._encoding, chunk_bytes=streams.HEAD_BYTES):
            if self.bytes_read - self._bytes_at_last_row > lines.MAX_LINE_BYTES:
                raise InputError(
                    f"{self._path}: the row after line {self._last_line:,} is longer than the limit of "
                    f"{lines.MAX_LINE_BYTES >> 20} MiB. Split or remove it, or close its quotes and brackets."
                )
            self.bytes_read += len(chunk)
            yield chunk

    def note_row(self, line: int) -> None:
        """Record that the parser has finished a row on this line."""
        self._bytes_at_last_row = self.bytes_read
        self._last_line = line


class RecordSource(StagedSource):
    """A format whose parser yields one record for each row."""

    @abstractmethod
    def records(self, feed: ParserInput) -> Iterator[Record]:
        """Yield the file's records, and call `feed.note_row` for each."""

    def feed(self) -> ParserInput:
        return ParserInput(self.file.path, self.encoding)

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        yield from rows_of_records(self.records(self.feed()), self.sides)

    def preview(self, nbytes: int) -> Preview:
        feed = self.feed()
        records: list[Record] = []
        for record in self.records(feed):
            if records and feed.bytes_read > nbytes:
                break
            records.append(record)
        return self.extrapolated(list(rows_of_records(records, self.sides)), feed.bytes_read, nbytes)


def read_whole(path: str, encoding: str | None, noun: str) -> bytes:
    """Return all of a file's UTF-8. `noun` says what the file is, for the error if it is over the limit."""
    text = bytearray()
    for chunk in streams.read_utf8(path, encoding):
        text += chunk
        if len(text) > lines.MAX_LINE_BYTES:
            raise InputError(f"{path} is over the limit of {lines.MAX_LINE_BYTES >> 20} MiB for {noun}. Split it.")
    return bytes(text)


class WholeFileSource(StagedSource):
    """A format that cannot parse part of a file, so that its preview holds every row."""

    def preview(self, nbytes: int) -> Preview:
        parts: list[Rows] = list(self.parse(None))
        size = sum(int(column.lengths.sum()) for rows in parts for column in rows.text.texts().columns.values())
        return Preview(parts, {self.file.path: sum(len(rows.lines) for rows in parts)}, size)
