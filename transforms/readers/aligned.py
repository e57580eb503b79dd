"""Line-aligned text: line n of each side's file is one row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transforms import text
from transforms.errors import InputError
from transforms.readers.drift import describe_drift
from transforms.readers.lines import LineIndex, Pages, Stretch, block_spans, surveys_of
from transforms.readers.source import Rows, Survey
from transforms.storage import FileInfo
from transforms.table import Table


@dataclass(frozen=True)
class AlignedExtent:
    stretches: Mapping[str, Stretch]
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
        self.paths = {side: file.path for side, file in files.items()}
        self._surveys = {side: surveys_of(file, encoding) for side, file in files.items()}

    def surveys(self) -> list[Survey]:
        return [survey for surveys in self._surveys.values() for survey in surveys]

    def extents(self, findings: Sequence[Pages]) -> list[AlignedExtent]:
        remaining = iter(findings)
        indexes = {side: LineIndex([next(remaining) for _ in surveys]) for side, surveys in self._surveys.items()}
        rows = _common_lines(list(indexes.values()))
        return [
            AlignedExtent({side: index.stretch(first, stop) for side, index in indexes.items()}, first, stop - first)
            for first, stop in block_spans(list(indexes.values()), 0, rows)
        ]


def _common_lines(indexes: list[LineIndex]) -> int:
    """The number of rows. One side may go on after the other ends, but only with blank lines."""
    shortest = min(indexes, key=lambda index: index.lines)
    for index in indexes:
        for span in block_spans([index], shortest.lines, index.lines) if index.lines > shortest.lines else []:
            extra = index.stretch(*span).read()
            if text.is_invalid(extra).any() or not text.is_blank(extra).all():
                raise _unequal(*sorted([shortest, index], key=indexes.index))
    return shortest.lines


def _unequal(one: LineIndex, other: LineIndex) -> InputError:
    return InputError(
        f"{one.text.path} has {one.lines:,} lines but {other.text.path} has {other.lines:,}.\n"
        + describe_drift(one, other)
    )
