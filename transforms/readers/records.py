"""The base for formats that a parser must read from the start, one row at a time."""

from abc import abstractmethod
from collections.abc import Generator, Iterator

from transforms.core.errors import InputError
from transforms.readers import lines, streams
from transforms.readers.cells import Record, rows_of_records
from transforms.readers.source import Preview, Rows
from transforms.readers.spans import Span
from transforms.readers.staged import StagedSource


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
