"""An index of a text file's lines, through which any range of them can be read alone.

The index holds the number of line ends in each page of bytes. A file that must be decompressed or recoded can only
be read in order, so it is indexed as a plain copy in the temp folder, unless it is small.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from transforms import storage
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels.lines import PAGE, count_line_ends, find_lines, may_be_trimmed
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT
from transforms.readers.text import streams
from transforms.storage import FileInfo
from transforms.storage.fingerprints import read_piece

PAGE_BYTES = PAGE
SCAN_BYTES = 1 << 25
SMALL_BYTES = 1 << 20
MAX_LINE_BYTES = streams.MAX_LINE_BYTES


@dataclass(frozen=True)
class LineCount:
    """The lines of a text. The `finished` ones leave out a last row that has no line end."""

    lines: int
    finished: int


def count_lines(chunks: Iterator[bytes]) -> LineCount:
    line_ends = 0
    ends_inside_line = False
    for chunk in filter(None, chunks):
        line_ends += chunk.count(b"\n")
        ends_inside_line = not chunk.endswith(b"\n")
    return LineCount(line_ends + ends_inside_line, finished=line_ends)


@dataclass(frozen=True)
class TextFile:
    """Says where a file's UTF-8 can be read. Without a `plain_path`, each read decodes the whole file again."""

    path: str
    encoding: str | None
    plain_path: str | None

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.plain_path:
            return storage.read_range(self.plain_path, start, stop)
        whole = bytearray().join(streams.read_utf8(self.path, self.encoding))
        return np.frombuffer(whole, np.uint8)[start:stop]


@dataclass(frozen=True, eq=False)
class PageCounts:
    """The result of a scan: the number of line ends in each page that it read."""

    file: TextFile
    line_ends: np.ndarray
    size: int
    ends_inside_line: bool
    is_trimmed: bool  # whether reading may take a CR or a byte order mark off a line


@dataclass(frozen=True)
class RangeScan:
    """Counts the line ends in a range of bytes of a plain file."""

    path: str
    start: int
    nbytes: int

    def run(self, temp_folder: str) -> PageCounts:
        stop = self.start + self.nbytes
        starts = range(self.start, stop, streams.CHUNK_BYTES)
        chunks = (read_piece(self.path, at, min(at + streams.CHUNK_BYTES, stop)) for at in starts)
        return _count_pages(TextFile(self.path, None, self.path), chunks)


@dataclass(frozen=True)
class StreamScan:
    """Counts the line ends of a whole file that is small, or that can only be read in order."""

    path: str
    encoding: str | None
    nbytes: int

    def run(self, temp_folder: str) -> PageCounts:
        if self.nbytes <= SMALL_BYTES and storage.is_seekable(self.path):
            stored = storage.read_range(self.path, 0, self.nbytes).tobytes()
            if streams.is_plain(stored, self.encoding):
                streams.check_is_text(self.path, stored[: streams.HEAD_BYTES])
                check_line_ends(self.path, stored)
                return _count_pages(TextFile(self.path, None, self.path), iter([_array(stored)]))
        return self._count_decoded(temp_folder)

    def _count_decoded(self, temp_folder: str) -> PageCounts:
        chunks = streams.read_utf8(self.path, self.encoding)
        head = b""
        while len(head) <= SMALL_BYTES and (chunk := next(chunks, None)) is not None:
            head += chunk
        check_line_ends(self.path, head)
        if len(head) <= SMALL_BYTES:
            return _count_pages(TextFile(self.path, self.encoding, None), iter([_array(head)]))
        copy = storage.unique_path(temp_folder)
        with storage.create_private(copy) as writer:
            return _count_pages(TextFile(self.path, self.encoding, copy), _copied(chain([head], chunks), writer))


def _array(chunk: bytes) -> np.ndarray:
    return np.frombuffer(bytearray(chunk), np.uint8)


def _copied(chunks: Iterator[bytes], writer: storage.Writer) -> Iterator[np.ndarray]:
    for chunk in chunks:
        writer.write(chunk)
        yield _array(chunk)


def _count_pages(file: TextFile, chunks: Iterator[np.ndarray]) -> PageCounts:
    counts: list[int] = []
    size = 0
    size_at_last_line_end = 0
    ends_inside_line = is_trimmed = False
    for chunk in filter(len, chunks):
        is_trimmed = is_trimmed or may_be_trimmed(chunk)
        rest_of_page = -size % PAGE_BYTES
        if rest_of_page:
            counts[-1] += count_line_ends(chunk[:rest_of_page], PAGE_BYTES)[0]
        new_counts = count_line_ends(chunk[rest_of_page:], PAGE_BYTES)
        counts += new_counts.tolist()
        size += len(chunk)
        ends_inside_line = bool(chunk[-1] != ord("\n"))
        if any(counts[-len(new_counts) - 1 :]):
            size_at_last_line_end = size
        if size - size_at_last_line_end > MAX_LINE_BYTES + PAGE_BYTES:
            raise _too_long(file.path, sum(counts) + 1)
    return PageCounts(file, np.array(counts, np.int32), size, ends_inside_line, is_trimmed)


def check_line_ends(path: str, head: bytes) -> None:
    """Refuse a file whose lines end with CR alone, because it would be read as a single line."""
    if head.find(b"\n", 0, len(head) - 1) >= 0:
        return
    allowed = 2 if head.endswith(b"\r\n") else 1
    if head.count(b"\r") > allowed:
        raise InputError(
            f"{path} ends its lines with CR alone, so it reads as one line. Convert it first, as with: tr '\\r' '\\n'"
        )


def _too_long(path: str, line: int) -> InputError:
    return InputError(
        f"{path}, line {line:,}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "Split or remove it, or check that this is the right file."
    )


def scans_of(file: FileInfo, encoding: str | None) -> list[RangeScan | StreamScan]:
    """Return the scans of a file: several for a large plain file that can be read at any offset, and else one."""
    if file.size > SMALL_BYTES and storage.is_seekable(file.path):
        head = storage.read_range(file.path, 0, streams.HEAD_BYTES).tobytes()
        if streams.is_plain(head, encoding):
            streams.check_is_text(file.path, head)
            if b"\n" not in head:
                head = storage.read_range(file.path, 0, SMALL_BYTES).tobytes()
            check_line_ends(file.path, head)
            return [RangeScan(file.path, at, min(SCAN_BYTES, file.size - at)) for at in range(0, file.size, SCAN_BYTES)]
    return [StreamScan(file.path, encoding, file.size)]


@dataclass(frozen=True)
class LineRange:
    """Stands for `count` lines, which start after the first `skip` of the `line_ends` in a range of bytes."""

    file: TextFile
    start: int
    stop: int
    line_ends: int
    skip: int
    count: int

    def read(self) -> Ragged:
        data = self.file.read(self.start, self.stop)
        starts = np.empty(self.count, np.int64)
        stops = np.empty(self.count, np.int64)
        unchanged = len(data) == self.stop - self.start and count_line_ends(data, PAGE_BYTES).sum() == self.line_ends
        if not unchanged or find_lines(data, self.skip, starts, stops) != self.count:
            raise InputError(f"{self.file.path} changed while it was being read. Run again once it is complete.")
        return Ragged(data, starts, stops)


class LineIndex:
    """Finds the bytes of any range of lines, given the results of all scans of a file."""

    def __init__(self, scan_results: Sequence[PageCounts]) -> None:
        self.file = scan_results[0].file
        self.size = sum(counts.size for counts in scan_results)
        # ends_before[n] is the number of line ends before page n.
        self.ends_before = np.cumsum(np.concatenate([[0], *(counts.line_ends for counts in scan_results)]))
        self.lines = int(self.ends_before[-1]) + int(scan_results[-1].ends_inside_line)
        if self.size > MAX_LINE_BYTES:
            self._check_longest_line()

    def _check_longest_line(self) -> None:
        """Refuse a line past the limit. A single scan misses one that reaches into the next scan's bytes."""
        lines, pages = np.unique(self.ends_before, return_counts=True)
        if (pages.max() - 2) * PAGE_BYTES > MAX_LINE_BYTES:
            raise _too_long(self.file.path, lines[pages.argmax()] + 1)

    def bytes_before(self, lines: np.ndarray) -> np.ndarray:
        """Return about where each line starts. The answer is at most a page early."""
        return np.maximum(np.searchsorted(self.ends_before, lines) - 1, 0) * PAGE_BYTES

    def line_range(self, first: int, stop: int) -> LineRange:
        """Return the range of the lines `first` up to `stop`, counted from 0."""
        first_page, stop_page = self.ends_before.searchsorted((first, stop)).tolist()
        first_page = max(first_page - 1, 0)
        stop_page = min(stop_page, len(self.ends_before) - 1)
        ends_before_start = int(self.ends_before[first_page])
        return LineRange(
            self.file,
            start=first_page * PAGE_BYTES,
            stop=min(stop_page * PAGE_BYTES, self.size),
            line_ends=int(self.ends_before[stop_page]) - ends_before_start,
            skip=first - ends_before_start,
            count=stop - first,
        )


def block_spans(indexes: Sequence[LineIndex], first: int, stop: int) -> list[tuple[int, int]]:
    """Cut the lines `first` up to `stop` into spans, each of which fits one block with all its sides."""
    if stop <= first:
        return []
    if sum(index.size for index in indexes) + (stop - first) * ROW_WEIGHT <= BLOCK_BYTES:
        return [(first, stop)]
    page_borders = np.concatenate([[first, stop], *(index.ends_before for index in indexes)])
    lines = np.unique(page_borders.clip(first, stop))
    weights = sum(index.bytes_before(lines) for index in indexes) + lines * ROW_WEIGHT
    _, first_of_each_block = np.unique(weights // BLOCK_BYTES, return_index=True)
    return list(pairwise(sorted({*lines[first_of_each_block].tolist(), stop})))
