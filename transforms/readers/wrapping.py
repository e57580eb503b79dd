"""A source that changes the rows of another as they are read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from transforms.core.findings import Finding
from transforms.readers.description import Description
from transforms.readers.source import Preview, RowRange, Rows, Scan, Source


class RowFunction:
    """Changes rows or marks them as faulty, but keeps each of them. By default it changes nothing."""

    added_bytes = 0  # about what it adds to a row
    settles: tuple[str, ...] = ()  # the codes of the findings that it makes needless
    findings: Sequence[Finding] = ()  # its own

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        """Yield the changed rows, which have at least these sides."""
        yield rows

    def paths(self, read: Mapping[str, str]) -> Mapping[str, str]:
        """Return the file of each side that it gives, given the file of each side that is read."""
        return read

    def inputs(self, sides: Sequence[str]) -> Sequence[str] | None:
        """Return the sides that must be read to give these, or None for all."""
        return None

    def described(self, description: Description) -> Description:
        return description


@dataclass(frozen=True)
class _ChangedRange:
    inner: RowRange
    function: RowFunction
    sides: tuple[str, ...]

    @property
    def rows(self) -> int:
        return self.inner.rows

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self.rows * self.function.added_bytes

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        wanted = [side for side in self.sides if not sides or side in sides]
        for rows in self.inner.read(self.function.inputs(wanted)):
            yield from self.function(rows, wanted)


class WrappedSource:
    """Applies a function to the rows of another source."""

    def __init__(self, inner: Source, function: RowFunction) -> None:
        self._inner, self._function = inner, function
        self.paths = function.paths(inner.paths)

    @property
    def description(self) -> Description:
        return self._function.described(self._inner.description)

    def findings(self) -> Sequence[Finding]:
        inner = [finding for finding in self._inner.findings() if finding.code not in self._function.settles]
        return [*inner, *self._function.findings]

    def scans(self) -> Sequence[Scan]:
        return self._inner.scans()

    def row_ranges(self, scan_results: Sequence[Any]) -> Sequence[RowRange]:
        return [_ChangedRange(each, self._function, tuple(self.paths)) for each in self._inner.row_ranges(scan_results)]

    def preview(self, nbytes: int) -> Preview:
        preview = self._inner.preview(nbytes)
        return replace(
            preview, parts=[part for rows in preview.parts for part in self._function(rows, list(self.paths))]
        )


def unwrapped(source: Source) -> Source:
    """Return the source that reads the file itself."""
    return unwrapped(source._inner) if isinstance(source, WrappedSource) else source
