"""The protocols that let a file be read in parallel.

The first pass runs a source's scans, which count its rows. From their results the source makes row ranges, and the
second pass reads each range on any worker.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from transforms.core.findings import Finding
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.description import Description

BLOCK_BYTES = 8 << 20
ROW_WEIGHT = 64  # The bytes that a row costs beside its text, so that a block of empty lines is bounded too.


@dataclass(frozen=True, eq=False)
class Rows:
    """Holds a column for each field, each row's line in its file, and for each reason a mask of the rows to drop."""

    text: Table
    lines: np.ndarray
    faults: Mapping[str, np.ndarray] = field(default_factory=dict)
    original: Table | None = None  # the sides before their templates were filled in, if they have any
    details: Table | None = None  # what the list of rejects says about each faulty row in place of its sides

    @property
    def is_faulty(self) -> np.ndarray:
        return np.logical_or.reduce([np.zeros(len(self.lines), bool), *self.faults.values()])

    def with_columns(self, columns: Mapping[str, Any]) -> "Rows":
        return replace(self, text=self.text.with_columns(**columns))

    def take(self, rows: slice | np.ndarray) -> "Rows":
        original, details = (None if each is None else each.take(rows) for each in (self.original, self.details))
        faults = {reason: mask[rows] for reason, mask in self.faults.items()}
        return Rows(self.text.take(rows), self.lines[rows], faults, original, details)

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        faults = {
            reason: np.concatenate([rows.faults.get(reason, np.zeros(len(rows.lines), bool)) for rows in parts])
            for reason in {reason for rows in parts for reason in rows.faults}
        }
        original = details = None
        if any(rows.original is not None for rows in parts):
            original = Table.concatenate([rows.original or rows.text for rows in parts])
        if names := next((list(rows.details.columns) for rows in parts if rows.details), None):
            blanks = (Table(dict.fromkeys(names, Ragged.of_text([b""] * len(rows.lines)))) for rows in parts)
            details = Table.concatenate([rows.details or blank for rows, blank in zip(parts, blanks, strict=True)])
        text, lines = Table.concatenate([rows.text for rows in parts]), np.concatenate([rows.lines for rows in parts])
        return cls(text, lines, faults, original, details)


@dataclass(frozen=True, eq=False)
class Preview:
    """Holds some rows of a source, and estimates for all of it. Only the first part is sure to have true lines."""

    parts: Sequence[Rows]
    rows_by_file: Mapping[str, int]
    nbytes: int  # The size of the whole source, once it is decompressed.


class Scan(Protocol):
    """One unit of work of the first pass."""

    @property
    def nbytes(self) -> int:
        """The stored bytes that the scan reads."""

    def run(self, temp_folder: str) -> Any:
        """Count the rows, and return what the source needs to make row ranges of them."""


class RowRange(Protocol):
    """One unit of work of the second pass: consecutive rows."""

    @property
    def rows(self) -> int:
        """The number of rows."""

    @property
    def nbytes(self) -> int:
        """About how many bytes the rows take."""

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        """Yield the rows, at most a block at a time. Columns other than `sides` may be left out."""


class Source(Protocol):
    """A file of rows, or a set of aligned files."""

    @property
    def paths(self) -> Mapping[str, str]:
        """The file that holds each side."""

    @property
    def description(self) -> Description:
        """How the source is read."""

    def findings(self) -> Sequence[Finding]:
        """Return what is doubtful about how the source is read. This may read the start of its files."""

    def scans(self) -> Sequence[Scan]:
        """Return the work of the first pass."""

    def row_ranges(self, scan_results: Sequence[Any]) -> Sequence[RowRange]:
        """Cut the rows into ranges, given what each scan returned."""

    def preview(self, nbytes: int) -> Preview:
        """Read about `nbytes`, however large the source is."""


@runtime_checkable
class MeasuredSource(Protocol):
    """A source whose scans may show the size of its text, which spares a pass over it."""

    def text_bytes(self, scan_results: Sequence[Any]) -> int | None:
        """Return the bytes of the rows' text and one for each row, or None if the rows must be read for that."""
