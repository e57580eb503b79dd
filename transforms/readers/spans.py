"""Reading the lines that start in a span of a file's bytes, with no index."""

from collections.abc import Iterator

import numpy as np

from transforms import storage
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels.lines import PAGE, count_line_ends, find_lines
from transforms.readers import lines, streams
from transforms.storage import FileInfo

Span = tuple[int, int]
_SPREAD = 8


def spans_of(file: FileInfo, encoding: str | None) -> list[Span | None]:
    """One None stands for a file that can only be read whole."""
    ranges = [scan for scan in lines.scans_of(file, encoding) if isinstance(scan, lines.RangeScan)]
    return [(scan.start, scan.start + scan.nbytes) for scan in ranges] or [None]


def spread_spans(file: FileInfo, nbytes: int) -> list[Span]:
    """Short spans all over a plain file, of `nbytes` together. The first is its start."""
    count = max(1, min(_SPREAD, nbytes // streams.HEAD_BYTES)) if file.size > nbytes else 1
    starts = (number * file.size // count for number in range(count))
    return [(start, min(start + nbytes // count, file.size)) for start in starts]


def span_chunks(file: FileInfo, span: Span) -> Iterator[bytes]:
    start, stop = (_line_start(file, place) if place else 0 for place in span)
    for at in range(start, stop, streams.CHUNK_BYTES):
        yield storage.read_range(file.path, at, min(at + streams.CHUNK_BYTES, stop)).tobytes()


def _line_start(file: FileInfo, place: int) -> int:
    for at in range(place - 1, file.size, PAGE):
        if (found := storage.read_range(file.path, at, at + PAGE).tobytes().find(b"\n")) >= 0:
            return at + found + 1
        if at - place > lines.MAX_LINE_BYTES:
            raise _too_long(file)
    return file.size


def numbered_lines(file: FileInfo, chunks: Iterator[bytes], *, skip: int) -> Iterator[tuple[Ragged, np.ndarray, int]]:
    """The lines after the first `skip` that are not empty, their numbers from 1, and the count of all so far."""
    count = 0
    for found in all_lines(file, chunks):
        numbers, count = count + 1 + np.arange(len(found)), count + len(found)
        kept = (found.lengths > 0) & (numbers > skip)
        yield found[kept], numbers[kept], count


def all_lines(file: FileInfo, chunks: Iterator[bytes]) -> Iterator[Ragged]:
    for data in _whole_lines(file, chunks):
        size = int(count_line_ends(data, PAGE).sum()) + int(data[-1] != ord("\n"))
        starts, stops = np.empty(size, np.int64), np.empty(size, np.int64)
        find_lines(data, 0, starts, stops)
        yield Ragged(data, starts, stops)


def sample_chunks(file: FileInfo, encoding: str | None, nbytes: int) -> list[Iterator[bytes]]:
    """Whole lines of about `nbytes`: from all over a plain file, and else from the start."""
    if spans_of(file, encoding) != [None]:
        return [span_chunks(file, span) for span in spread_spans(file, nbytes)]
    return [_first_lines(streams.read_utf8(file.path, encoding, chunk_bytes=streams.HEAD_BYTES), nbytes)]


def _first_lines(chunks: Iterator[bytes], nbytes: int) -> Iterator[bytes]:
    for chunk in chunks:
        nbytes -= len(chunk)
        if nbytes <= 0 and b"\n" in chunk:
            yield chunk[: chunk.rfind(b"\n") + 1]
            return
        yield chunk


def _whole_lines(file: FileInfo, chunks: Iterator[bytes]) -> Iterator[np.ndarray]:
    pending = bytearray()
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            pending += memoryview(chunk)[:end]
            yield np.frombuffer(pending, np.uint8)
            pending = bytearray()
        pending += memoryview(chunk)[end:]
        if len(pending) > lines.MAX_LINE_BYTES:
            raise _too_long(file)
    if pending:
        yield np.frombuffer(pending, np.uint8)


def _too_long(file: FileInfo) -> InputError:
    return InputError(
        f"{file.path} has a line longer than the limit of {lines.MAX_LINE_BYTES >> 20} MiB. Split or remove it."
    )
