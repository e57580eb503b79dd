"""What a format must offer to be read in parallel."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from transforms.core.table import Table

BLOCK_BYTES = 8 << 20
ROW_WEIGHT = 64  # what a row costs beside its text, so that a block of empty lines is bounded too


@dataclass(frozen=True, eq=False)
class Rows:
    """Text by side, each row's line in its file, and for each reason the rows that could not be read."""

    text: Table
    lines: np.ndarray
    faults: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Preview:
    """Some rows of a source, and estimates for all of it. Only the first part is sure to have its true lines."""

    parts: Sequence[Rows]
    rows_by_file: Mapping[str, int]
    nbytes: int  # unpacked


class Scan(Protocol):
    """A share of the first pass."""

    @property
    def nbytes(self) -> int: ...

    def run(self, temp_folder: str) -> Any: ...


class RowRange(Protocol):
    """A share of the second pass: consecutive rows."""

    @property
    def rows(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        """The rows, a block at most at a time. Other columns than `sides` may be left out."""


class Source(Protocol):
    """A file of rows, or a set of line-aligned files."""

    @property
    def paths(self) -> Mapping[str, str]:
        """The file that holds each side."""

    def scans(self) -> Sequence[Scan]: ...

    def row_ranges(self, scan_results: Sequence[Any]) -> Sequence[RowRange]:
        """Cut the rows into row_ranges, given what each scan returned."""

    def preview(self, nbytes: int) -> Preview:
        """Read about `nbytes`, however large the source is."""
