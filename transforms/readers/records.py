"""Formats that a parser must read from the start, a row at a time."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from itertools import takewhile

from transforms.core.errors import InputError
from transforms.readers import lines, streams
from transforms.readers.columns import Record, rows_of_records
from transforms.readers.source import Rows
from transforms.readers.staged import Span, StagedSource


class Feed:
    """A file's text for a parser, which holds a row whole. So the feed stops if too much passes without a row."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding
        self.bytes_read = self._last_row_at = self._last_line = 0

    def chunks(self) -> Iterator[bytes]:
        for chunk in streams.read_utf8(self._path, self._encoding, chunk_bytes=streams.HEAD_BYTES):
            if self.bytes_read - self._last_row_at > lines.MAX_LINE_BYTES:
                raise InputError(
                    f"{self._path}: the row after line {self._last_line:,} is longer than the limit of "
                    f"{lines.MAX_LINE_BYTES >> 20} MiB. Split or remove it, or close its quotes and brackets."
                )
            self.bytes_read += len(chunk)
            yield chunk

    def note_row(self, line: int) -> None:
        self._last_row_at, self._last_line = self.bytes_read, line


class RecordSource(StagedSource):
    @abstractmethod
    def records(self, feed: Feed) -> Iterator[Record]:
        """Call `feed.note_row` for each."""

    def feed(self) -> Feed:
        return Feed(self.file.path, self.encoding)

    def parse(self, span: Span | None) -> Generator[Rows, None, None]:
        yield from rows_of_records(self.records(self.feed()), self.sides)

    def sample(self, nbytes: int) -> tuple[list[Rows], int]:
        feed = self.feed()
        numbered = takewhile(lambda item: not item[0] or feed.bytes_read <= nbytes, enumerate(self.records(feed)))
        return list(rows_of_records((record for _, record in numbered), self.sides)), feed.bytes_read
