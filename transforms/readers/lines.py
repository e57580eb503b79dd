"""An index of a text file's lines, through which any stretch of them can be read alone.

It holds the number of line ends in each page. A file that must be decompressed or recoded is one
stream, so it is indexed as a plain copy in the temp folder, unless it is small.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from transforms import storage
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels.lines import PAGE, count_line_ends, find_lines
from transforms.readers import streams
from transforms.readers.source import BLOCK_BYTES, ROW_WEIGHT
from transforms.storage import FileInfo

PAGE_BYTES = PAGE
SCAN_BYTES = 1 << 25
SMALL_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 26


@dataclass(frozen=True)
class Text:
    """Where a file's UTF-8 can be read. With no `plain` path, the file is decoded anew, whole."""

    path: str
    encoding: str | None
    plain: str | None

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.plain:
            return storage.read_range(self.plain, start, stop)
        whole = bytearray().join(streams.read_utf8(self.path, self.encoding))
        return np.frombuffer(whole, np.uint8)[start:stop]


@dataclass(frozen=True, eq=False)
class Pages:
    text: Text
    line_ends: np.ndarray
    size: int
    ends_open: bool  # the last byte is not a line end


@dataclass(frozen=True)
class RangeScan:
    path: str
    start: int
    nbytes: int

    def run(self, temp_folder: str) -> Pages:
        stop = self.start + self.nbytes
        spans = ((at, min(at + streams.CHUNK_BYTES, stop)) for at in range(self.start, stop, streams.CHUNK_BYTES))
        chunks = (storage.read_range(self.path, *span) for span in spans)
        return _count_pages(Text(self.path, None, self.path), chunks)


@dataclass(frozen=True)
class StreamScan:
    path: str
    encoding: str | None
    nbytes: int

    def run(self, temp_folder: str) -> Pages:
        raw = storage.read_range(self.path, 0, min(self.nbytes, SMALL_BYTES)).tobytes()
        if self.nbytes <= SMALL_BYTES and streams.is_plain(raw, self.encoding):
            streams.check_is_text(self.path, raw[: streams.HEAD_BYTES])
            check_line_ends(self.path, raw)
            return _count_pages(Text(self.path, None, self.path), iter([_array(raw)]))
        chunks, head = streams.read_utf8(self.path, self.encoding), b""
        while len(head) <= SMALL_BYTES and (chunk := next(chunks, None)) is not None:
            head += chunk
        check_line_ends(self.path, head)
        if len(head) <= SMALL_BYTES:
            return _count_pages(Text(self.path, self.encoding, None), iter([_array(head)]))
        copy = storage.unique_path(temp_folder)
        with storage.create(copy) as writer:
            return _count_pages(Text(self.path, self.encoding, copy), _copied(chain([head], chunks), writer))


def _array(chunk: bytes) -> np.ndarray:
    return np.frombuffer(bytearray(chunk), np.uint8)


def _copied(chunks: Iterator[bytes], writer: storage.Writer) -> Iterator[np.ndarray]:
    for chunk in chunks:
        writer.write(chunk)
        yield _array(chunk)


def _count_pages(text: Text, chunks: Iterator[np.ndarray]) -> Pages:
    counts: list[int] = []
    size, ends_open, last_end = 0, False, 0
    for chunk in filter(len, chunks):
        to_border = -size % PAGE_BYTES
        if to_border:
            counts[-1] += count_line_ends(chunk[:to_border], PAGE_BYTES)[0]
        fresh = count_line_ends(chunk[to_border:], PAGE_BYTES)
        counts += fresh.tolist()
        size, ends_open = size + len(chunk), bool(chunk[-1] != ord("\n"))
        last_end = size if any(counts[-len(fresh) - 1 :]) else last_end
        if size - last_end > MAX_LINE_BYTES + PAGE_BYTES:
            raise _too_long(text.path, sum(counts) + 1)
    return Pages(text, np.array(counts, np.int32), size, ends_open)


def check_line_ends(path: str, head: bytes) -> None:
    if head.find(b"\n", 0, len(head) - 1) < 0 and head.rstrip(b"\n").count(b"\r") > 1 + head.endswith(b"\r\n"):
        raise InputError(
            f"{path} ends its lines with CR alone, so it reads as one line. Convert it first, as with: tr '\\r' '\\n'"
        )


def _too_long(path: str, line: int) -> InputError:
    return InputError(
        f"{path}, line {line:,}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
        "Split or remove it, or check that this is the right file."
    )


def scans_of(file: FileInfo, encoding: str | None) -> list[RangeScan | StreamScan]:
    if file.size > SMALL_BYTES:
        head = storage.read_range(file.path, 0, streams.HEAD_BYTES).tobytes()
        if streams.is_plain(head, encoding):
            streams.check_is_text(file.path, head)
            check_line_ends(
                file.path, head if b"\n" in head else storage.read_range(file.path, 0, SMALL_BYTES).tobytes()
            )
            return [RangeScan(file.path, at, min(SCAN_BYTES, file.size - at)) for at in range(0, file.size, SCAN_BYTES)]
    return [StreamScan(file.path, encoding, file.size)]


@dataclass(frozen=True)
class LineRange:
    """`count` lines, which start after `skip` of the `line_ends` in a range of bytes."""

    text: Text
    start: int
    stop: int
    line_ends: int
    skip: int
    count: int

    def read(self) -> Ragged:
        data = self.text.read(self.start, self.stop)
        starts, stops = np.empty(self.count, np.int64), np.empty(self.count, np.int64)
        unchanged = len(data) == self.stop - self.start and count_line_ends(data, PAGE_BYTES).sum() == self.line_ends
        if not unchanged or find_lines(data, self.skip, starts, stops) != self.count:
            raise InputError(f"{self.text.path} changed while it was being read. Run again once it is complete.")
        return Ragged(data, starts, stops)


class LineIndex:
    def __init__(self, scan_results: Sequence[Pages]) -> None:
        self.text = scan_results[0].text
        self.size = sum(pages.size for pages in scan_results)
        # ends_before[n] line ends stand before page n.
        self.ends_before = np.cumsum(np.concatenate([[0], *(pages.line_ends for pages in scan_results)]))
        self.lines = int(self.ends_before[-1]) + scan_results[-1].ends_open
        if self.size > MAX_LINE_BYTES:
            counts, pages = np.unique(self.ends_before, return_counts=True)
            if (pages.max() - 2) * PAGE_BYTES > MAX_LINE_BYTES:
                raise _too_long(self.text.path, counts[pages.argmax()] + 1)

    def bytes_before(self, lines: np.ndarray) -> np.ndarray:
        """About where each line starts: at most a page early."""
        return np.maximum(np.searchsorted(self.ends_before, lines) - 1, 0) * PAGE_BYTES

    def stretch(self, first: int, stop: int) -> LineRange:
        """Lines `first` up to `stop`, counted from 0."""
        first_page, stop_page = self.ends_before.searchsorted((first, stop)).tolist()
        first_page, stop_page = max(first_page - 1, 0), min(stop_page, len(self.ends_before) - 1)
        before, after = int(self.ends_before[first_page]), int(self.ends_before[stop_page])
        start, end = first_page * PAGE_BYTES, min(stop_page * PAGE_BYTES, self.size)
        return LineRange(self.text, start, end, after - before, first - before, stop - first)


def block_spans(indexes: Sequence[LineIndex], first: int, stop: int) -> list[tuple[int, int]]:
    """Cut lines `first` up to `stop` into spans that fit a block on all sides together."""
    if sum(index.size for index in indexes) + (stop - first) * ROW_WEIGHT <= BLOCK_BYTES:
        return [(first, stop)] if stop > first else []
    lines = np.unique(np.concatenate([[first, stop], *(index.ends_before for index in indexes)]).clip(first, stop))
    weight = sum(index.bytes_before(lines) for index in indexes) + lines * ROW_WEIGHT
    cuts = lines[np.unique(weight // BLOCK_BYTES, return_index=True)[1]].tolist()
    return list(pairwise(sorted({*cuts, stop})))
