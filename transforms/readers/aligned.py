"""Line-aligned text: line n of each side's file is one row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transforms.core import text
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.drift import describe_drift
from transforms.readers.lines import LineIndex, LineRange, PageCounts, block_spans, scans_of
from transforms.readers.source import Preview, Rows, Scan
from transforms.readers.spans import all_lines, sample_chunks
from transforms.readers.streams import estimate_size
from transforms.storage import FileInfo


@dataclass(frozen=True)
class AlignedRange:
    stretches: Mapping[str, LineRange]
    first: int
    rows: int

    @property
    def nbytes(self) -> int:
        return sum(stretch.stop - stretch.start for stretch in self.stretches.values())

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        columns = Table({side: stretch.read() for side, stretch in self.stretches.items()})
        yield Rows(columns, np.arange(self.first + 1, self.first + self.rows + 1))


class AlignedFiles:
    def __init__(self, files: Mapping[str, FileInfo], *, encoding: str | None = None) -> None:
        self._files, self._encoding = files, encoding
        self.paths = {side: file.path for side, file in files.items()}
        self._scans = {side: scans_of(file, encoding) for side, file in files.items()}

    def scans(self) -> list[Scan]:
        return [scan for scans in self._scans.values() for scan in scans]

    def row_ranges(self, scan_results: Sequence[PageCounts]) -> list[AlignedRange]:
        remaining = iter(scan_results)
        indexes = {side: LineIndex([next(remaining) for _ in scans]) for side, scans in self._scans.items()}
        rows = _common_lines(list(indexes.values()))
        return [
            AlignedRange({side: index.line_range(first, stop) for side, index in indexes.items()}, first, stop - first)
            for first, stop in block_spans(list(indexes.values()), 0, rows)
        ]

    def preview(self, nbytes: int) -> Preview:
        sampled, rows, size = {}, {}, 0
        for side, file in self._files.items():
            stretches = (
                list(all_lines(file, each)) for each in sample_chunks(file, self._encoding, nbytes // len(self._files))
            )
            parts = sampled[side] = [Ragged.concatenate(found) for found in stretches if found]
            whole = estimate_size(file, self._encoding, looked_at=4 * nbytes)
            densities = [len(part) / len(part.values) for part in parts]
            rows[file.path], size = round(whole * sum(densities) / max(len(parts), 1)), size + whole
        stretches_by_side = (dict(zip(sampled, each, strict=True)) for each in zip(*sampled.values(), strict=False))
        return Preview([_paired(each, is_start=not n) for n, each in enumerate(stretches_by_side)], rows, size)


def _paired(sides: Mapping[str, Ragged], *, is_start: bool) -> Rows:
    """Without a count, lines pair up only at the start. Further on, lines of like length stand in for pairs."""
    count = min(map(len, sides.values()))
    columns = {side: lines[:count] for side, lines in sides.items()}
    if not is_start:
        ranks = next(iter(columns.values())).lengths.argsort(kind="stable").argsort()
        columns = {side: lines[lines.lengths.argsort(kind="stable")[ranks]] for side, lines in columns.items()}
    return Rows(Table(columns), np.arange(1, count + 1))


def _common_lines(indexes: list[LineIndex]) -> int:
    """The number of rows. One side may go on after the other ends, but only with blank lines."""
    shortest = min(indexes, key=lambda index: index.lines)
    for index in indexes:
        for span in block_spans([index], shortest.lines, index.lines) if index.lines > shortest.lines else []:
            extra = index.line_range(*span).read()
            if text.is_invalid(extra).any() or not text.is_blank(extra).all():
                raise _unequal(*sorted([shortest, index], key=indexes.index))
    return shortest.lines


def _unequal(one: LineIndex, other: LineIndex) -> InputError:
    return InputError(
        f"{one.file.path} has {one.lines:,} lines but {other.file.path} has {other.lines:,}.\n"
        + describe_drift(one, other)
    )
