"""Line-aligned text, in which line n of each side's file belongs to row n."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.core import text
from transforms.core.errors import file_error
from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.description import Description
from transforms.readers.row_functions.markup import is_markup, is_markup_pair
from transforms.readers.source import Preview, Rows, Scan
from transforms.readers.text.drift import describe_drift, ends_match
from transforms.readers.text.lines import LineIndex, LineRange, PageCounts, block_spans, count_lines, scans_of
from transforms.readers.text.spans import all_lines, sample_chunks
from transforms.readers.text.streams import HEAD_BYTES, estimate_size
from transforms.storage import FileInfo


@dataclass(frozen=True)
class AlignedRange:
    """The same range of lines in each side's file. `first` is the number of lines before it."""

    line_ranges: Mapping[str, LineRange]
    first: int
    rows: int

    @property
    def nbytes(self) -> int:
        return sum(lines.stop - lines.start for lines in self.line_ranges.values())

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        columns = {side: lines.read() for side, lines in self.line_ranges.items()}
        yield _rows_of(columns, self.first)


class AlignedFiles:
    """The source that takes each side from a text file of its own."""

    count_lines = staticmethod(count_lines)

    def __init__(self, files: Mapping[str, FileInfo], *, encoding: str | None = None) -> None:
        self._files = files
        self._encoding = encoding
        self._scans = {side: scans_of(file, encoding) for side, file in files.items()}
        self.paths = {side: file.path for side, file in files.items()}

    @property
    def description(self) -> Description:
        title = "aligned text" if len(self._files) > 1 else "text"
        return Description(title, list(self.paths), is_aligned=True)

    def findings(self) -> list[Finding]:
        """Warn of markup among the first lines that is read as text, as it is where the other side has words."""
        heads = {side: self._sampled_lines(file, HEAD_BYTES)[:1] for side, file in self._files.items()}
        if not all(heads.values()):
            return []
        columns = _paired({side: head[0] for side, head in heads.items()}, is_start=True)
        is_dropped = is_markup_pair(columns["source"], columns["target"]) if "target" in columns else np.False_
        for side, lines in columns.items():
            if len(found := np.flatnonzero(is_markup(lines) & ~is_dropped)):
                example = lines[found[:1]].cut(60).strings("ignore")[0]
                message = (
                    f"{self.paths[side]} has lines of markup, such as line {found[0] + 1:,}: {example!r}. "
                    "They are read as text. Pass --drop_markup_lines to drop them."
                )
                return [Finding.warning("markup", message)]
        return []

    def scans(self) -> list[Scan]:
        return [scan for scans in self._scans.values() for scan in scans]

    def _indexes(self, scan_results: Sequence[PageCounts]) -> dict[str, LineIndex]:
        remaining = iter(scan_results)
        return {side: LineIndex([next(remaining) for _ in scans]) for side, scans in self._scans.items()}

    def text_bytes(self, scan_results: Sequence[PageCounts]) -> int | None:
        indexes = self._indexes(scan_results).values()
        lines = {index.lines for index in indexes}
        if len(lines) > 1 or any(counts.is_trimmed for counts in scan_results):
            return None
        return lines.pop() + sum(index.size - int(index.ends_before[-1]) for index in indexes)

    def row_ranges(self, scan_results: Sequence[PageCounts]) -> list[AlignedRange]:
        indexes = self._indexes(scan_results)
        rows = _count_rows(list(indexes.values()))
        row_ranges = []
        for first, stop in block_spans(list(indexes.values()), 0, rows):
            line_ranges = {side: index.line_range(first, stop) for side, index in indexes.items()}
            row_ranges.append(AlignedRange(line_ranges, first, stop - first))
        return row_ranges

    def preview(self, nbytes: int) -> Preview:
        samples = {}
        rows_by_file = {}
        total_size = 0
        for side, file in self._files.items():
            samples[side] = self._sampled_lines(file, nbytes // len(self._files))
            size = estimate_size(file, self._encoding, looked_at=4 * nbytes)
            lines_per_byte = [len(lines) / len(lines.values) for lines in samples[side]]
            rows_by_file[file.path] = round(size * sum(lines_per_byte) / max(len(lines_per_byte), 1))
            total_size += size
        parts = []
        for number, sides in enumerate(zip(*samples.values(), strict=False)):
            columns = _paired(dict(zip(samples, sides, strict=True)), is_start=number == 0)
            parts.append(_rows_of(columns, 0))
        return Preview(parts, rows_by_file, total_size)

    def _sampled_lines(self, file: FileInfo, nbytes: int) -> list[Ragged]:
        """Return some runs of consecutive lines, of about `nbytes` in all. The first is the start of the file."""
        runs = (list(all_lines(file, chunks)) for chunks in sample_chunks(file, self._encoding, nbytes))
        return [Ragged.concatenate(batches) if len(batches) > 1 else batches[0] for batches in runs if batches]


def _rows_of(columns: dict[str, Ragged], first: int) -> Rows:
    table = Table(columns)
    return Rows(table, first + 1 + np.arange(len(table)))


def _paired(sides: Mapping[str, Ragged], *, is_start: bool) -> dict[str, Ragged]:
    """Pair up sampled lines.

    Without a count of the lines, true pairs are known only at the start. Further on, lines of similar length stand
    in for pairs.
    """
    count = min(map(len, sides.values()))
    columns = {side: lines[:count] for side, lines in sides.items()}
    if is_start:
        return columns
    ranks = next(iter(columns.values())).lengths.argsort(kind="stable").argsort()
    return {side: lines[lines.lengths.argsort(kind="stable")[ranks]] for side, lines in columns.items()}


def _count_rows(indexes: list[LineIndex]) -> int:
    """Return the number of rows. One side may go on after another ends, but only with blank lines."""
    shortest = min(indexes, key=lambda index: index.lines)
    for index in indexes:
        for first, stop in block_spans([index], shortest.lines, index.lines):
            extra = index.line_range(first, stop).read()
            if text.is_invalid(extra).any() or not text.is_blank(extra).all():
                one, other = sorted([shortest, index], key=indexes.index)
                raise file_error(
                    f"{one.file.path} has {one.lines:,} lines but {other.file.path} has {other.lines:,}.\n"
                    + describe_drift(one, other),
                    ends_early=not ends_match(one, other),
                )
    return shortest.lines
