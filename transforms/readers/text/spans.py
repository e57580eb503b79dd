"""Reading the lines that start in a span of a file's bytes, without an index."""

from collections.abc import Iterator

import numpy as np

from transforms import storage
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.kernels.lines import PAGE, count_line_ends, find_lines
from transforms.readers.text import lines, streams
from transforms.storage import FileInfo
from transforms.storage.fingerprints import read_piece

Span = tuple[int, int]
_SAMPLED_SPANS = 8
MOST_SAMPLED_BYTES = 1 << 24  # Only very long lines reach this. No further span is then sampled.


def spans_of(file: FileInfo, encoding: str | None) -> list[Span | None]:
    """Cut a file into spans that can be read alone. A single None stands for a file that must be read whole."""
    ranges = [scan for scan in lines.scans_of(file, encoding) if isinstance(scan, lines.RangeScan)]
    return [(scan.start, scan.start + scan.nbytes) for scan in ranges] or [None]


def span_chunks(file: FileInfo, span: Span) -> Iterator[bytes]:
    """Yield the bytes of the lines that start in a span. They are read in the pieces of the file's fingerprint."""
    start, stop = (_next_line_start(file, place) for place in span)
    for at in range(span[0], stop if start < stop else 0, streams.CHUNK_BYTES):
        yield read_piece(file.path, at, min(at + streams.CHUNK_BYTES, stop))[max(start - at, 0) :].tobytes()


def _next_line_start(file: FileInfo, place: int) -> int:
    if place == 0:
        return 0
    for at in range(place - 1, file.size, PAGE):
        line_end = storage.read_range(file.path, at, at + PAGE).tobytes().find(b"\n")
        if line_end >= 0:
            return at + line_end + 1
        if at - place > lines.MAX_LINE_BYTES:
            raise _too_long(file)
    return file.size


def numbered_lines(file: FileInfo, chunks: Iterator[bytes], *, skip: int) -> Iterator[tuple[Ragged, np.ndarray, int]]:
    """Yield batches of lines, their numbers from 1, and the count of all lines so far.

    Empty lines and the first `skip` lines are counted, but left out.
    """
    count = 0
    for batch in all_lines(file, chunks):
        numbers = count + 1 + np.arange(len(batch))
        count += len(batch)
        kept = (batch.lengths > 0) & (numbers > skip)
        yield batch[kept], numbers[kept], count


def all_lines(file: FileInfo, chunks: Iterator[bytes]) -> Iterator[Ragged]:
    """Yield the lines of the chunks in batches."""
    for data in _whole_lines(file, chunks):
        count = int(count_line_ends(data, PAGE).sum()) + int(data[-1] != ord("\n"))
        starts = np.empty(count, np.int64)
        stops = np.empty(count, np.int64)
        find_lines(data, 0, starts, stops)
        yield Ragged(data, starts, stops)


def _whole_lines(file: FileInfo, chunks: Iterator[bytes]) -> Iterator[np.ndarray]:
    """Cut the chunks anew, so that each ends where a line ends."""
    pending = bytearray()
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end:
            pending += memoryview(chunk)[:end]
            yield np.frombuffer(pending, np.uint8)
            pending = bytearray()
        pending += memoryview(chunk)[end:]
        if len(pending) > lines.MAX_LINE_BYTES:
            raise _too_long(file)
    if pending:
        yield np.frombuffer(pending, np.uint8)


def sample_chunks(file: FileInfo, encoding: str | None, nbytes: int) -> list[Iterator[bytes]]:
    """Return about `nbytes` of whole lines: from all over a plain file, and else from its start."""
    if spans_of(file, encoding) != [None]:
        return [span_chunks(file, span) for span in _few_whole_lines(file, _spread_spans(file, nbytes))]
    chunks = streams.read_utf8(file.path, encoding, chunk_bytes=streams.HEAD_BYTES)
    return [_first_lines(chunks, nbytes)]


def _spread_spans(file: FileInfo, nbytes: int) -> list[Span]:
    """Return evenly spaced spans of `nbytes` in all. The first is the start of the file."""
    count = 1
    if file.size > nbytes:
        count = max(1, min(_SAMPLED_SPANS, nbytes // streams.HEAD_BYTES))
    starts = (number * file.size // count for number in range(count))
    return [(start, min(start + nbytes // count, file.size)) for start in starts]


def _few_whole_lines(file: FileInfo, spans: list[Span]) -> Iterator[Span]:
    """Widen the spans to whole lines, until they hold MOST_SAMPLED_BYTES."""
    total = 0
    for span in spans:
        start, stop = (_next_line_start(file, place) for place in span)
        yield start, stop
        total += stop - start
        if total > MOST_SAMPLED_BYTES:
            return


def _first_lines(chunks: Iterator[bytes], nbytes: int) -> Iterator[bytes]:
    for chunk in chunks:
        nbytes -= len(chunk)
        if nbytes <= 0 and b"\n" in chunk:
            yield chunk[: chunk.rfind(b"\n") + 1]
            return
        yield chunk


def _too_long(file: FileInfo) -> InputError:
    return InputError(
        f"{file.path} has a line longer than the limit of {lines.MAX_LINE_BYTES >> 20} MiB. Split or remove it."
    )
