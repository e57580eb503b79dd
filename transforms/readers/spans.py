"""Reading the lines that start in a span of a file's bytes, with no index."""

from collections.abc import Iterator

import numpy as np

from transforms import storage
from transforms.errors import InputError
from transforms.kernels.lines import PAGE, count_line_ends, find_lines
from transforms.ragged import Ragged
from transforms.readers import lines, streams
from transforms.storage import FileInfo

Span = tuple[int, int]


def spans_of(file: FileInfo, encoding: str | None) -> list[Span | None]:
    """One None stands for a file that can only be read whole."""
    ranges = [survey for survey in lines.surveys_of(file, encoding) if isinstance(survey, lines.RangeSurvey)]
    return [(survey.start, survey.start + survey.nbytes) for survey in ranges] or [None]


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
    for data in _whole_lines(file, chunks):
        size = int(count_line_ends(data, PAGE).sum()) + int(data[-1] != ord("\n"))
        starts, stops, numbers = np.empty(size, np.int64), np.empty(size, np.int64), count + 1 + np.arange(size)
        find_lines(data, 0, starts, stops)
        kept, count = (stops > starts) & (numbers > skip), count + size
        yield Ragged(data, starts, stops)[kept], numbers[kept], count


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
