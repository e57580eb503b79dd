"""Reading only the new lines of files that have grown. Their rows keep the line numbers of the whole file."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from transforms.core.origins import Ranges
from transforms.readers.source import Preview, RowRange, Rows, Source
from transforms.readers.text.lines import LineCount
from transforms.readers.wrapping import RowFunction, WrappedSource


@runtime_checkable
class Growable(Protocol):
    """A source whose rows stay as they are when text is added to its files."""

    def count_lines(self, chunks: Iterator[bytes]) -> LineCount:
        """Count the lines of some UTF-8 as the source numbers them."""


@dataclass(frozen=True)
class LineSpan:
    """The lines from `first` to `last`, counted from 1. Without a `last`, they reach to the end of the file."""

    first: int
    last: int | None = None
    only: Ranges | None = None  # those among them that are wanted, if not all are

    def of(self, rows: Rows) -> Rows:
        """Return the rows that start on these lines."""
        if self.only is not None:
            return rows.take(np.flatnonzero(self.only.has(rows.lines)))
        stop = None if self.last is None else int(rows.lines.searchsorted(self.last, "right"))
        return rows.take(slice(int(rows.lines.searchsorted(self.first)), stop))


@dataclass(frozen=True)
class CutRange:
    """The rows of a range that lie within a span of lines."""

    inner: RowRange
    span: LineSpan
    rows: int

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        return (rows for rows in map(self.span.of, self.inner.read(sides)) if len(rows.lines))


class NewLinesSource(WrappedSource):
    """Wraps a source, and gives only the rows within a span of its lines."""

    def __init__(self, inner: Source, span: LineSpan) -> None:
        super().__init__(inner, RowFunction())
        self._span = span

    def row_ranges(self, scan_results: Sequence[Any]) -> list[RowRange]:
        """Find the two ranges that the span's borders cut by bisection, so that few are read for it."""
        ranges = list(self._inner.row_ranges(scan_results))
        start = max(bisect_right(ranges, self._span.first, key=_first_line) - 1, 0)
        stop = len(ranges) if self._span.last is None else bisect_right(ranges, self._span.last, key=_first_line)
        kept = ranges[start:stop]
        for number in {0, len(kept) - 1} if kept and self._span.only is None else range(len(kept)):
            rows = sum(len(self._span.of(part).lines) for part in kept[number].read())
            kept[number] = CutRange(kept[number], self._span, rows)
        return [each for each in kept if each.rows]

    def preview(self, nbytes: int) -> Preview:
        """Let rows from all over the file stand for the new ones."""
        preview = self._inner.preview(nbytes)
        rows = {path: max(count - self._span.first + 1, 1) for path, count in preview.rows_by_file.items()}
        return replace(preview, rows_by_file=rows)


def _first_line(row_range: RowRange) -> int:
    return int(next(row_range.read()).lines[0])
