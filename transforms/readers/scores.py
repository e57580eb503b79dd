"""Dropping the rows of a table whose score is too low, as they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.core.arrow import column_to_arrow
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.description import Description
from transforms.readers.fields import SCORE
from transforms.readers.source import Preview, Rows, Source
from transforms.readers.wrapping import WrappedRange, WrappedSource

_NUMBER = r"^\s*(?P<number>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity)))\s*$"
# Scores are often float32, in which 0.7 is a little less than 0.7. That must still count as equal.
_PRECISION = np.float32


def parse_scores(text: Ragged) -> np.ndarray:
    """Return the number in each row, or NaN where it holds none.

    >>> parse_scores(Ragged.of_text([" 0.5", "-1e1", "", "high", b"\\xff"])).tolist()
    [0.5, -10.0, nan, nan, nan]
    """
    (numbers,) = pyarrow.compute.extract_regex(column_to_arrow(text), _NUMBER).flatten()
    without_plus = pyarrow.compute.ascii_ltrim(numbers.cast(pyarrow.large_string()), "+")
    return without_plus.cast(pyarrow.float64()).to_numpy(zero_copy_only=False)


def _judged(rows: Rows, min_score: float) -> Rows:
    """Return the rows without their scores, and mark those that are too low or are no number."""
    columns = dict(rows.text.columns)
    with np.errstate(over="ignore"):
        scores = parse_scores(columns.pop(SCORE)).astype(_PRECISION)
    is_faulty = np.zeros(len(scores), bool)
    for mask in rows.faults.values():
        is_faulty |= mask
    faults = dict(rows.faults)
    faults["malformed"] = faults.get("malformed", False) | (np.isnan(scores) & ~is_faulty)
    faults["low_score"] = (scores < _PRECISION(min_score)) & ~is_faulty
    return Rows(Table(columns), rows.lines, faults)


@dataclass(frozen=True)
class ScoredRange(WrappedRange):
    min_score: float

    def read(self, sides: Sequence[str] | None = None) -> Iterator[Rows]:
        for rows in self.inner.read([*sides, SCORE] if sides else None):
            yield _judged(rows, self.min_score)


class ScoredSource(WrappedSource):
    """Wraps a source that has a score. No later stage sees the scores, or the text of the rows that they drop."""

    def __init__(self, inner: Source, min_score: float) -> None:
        if SCORE not in inner.paths:
            raise InputError(
                f"{next(iter(inner.paths.values()))} has no fields, so --score_field cannot be one of them. "
                "Join the text and the scores into a table, as `paste` does, and give that as --input."
            )
        super().__init__(inner)
        self._min_score = min_score
        self.paths = {side: path for side, path in inner.paths.items() if side != SCORE}

    @property
    def description(self) -> Description:
        return self._inner.description

    def row_ranges(self, scan_results: Sequence[Any]) -> list[ScoredRange]:
        return [ScoredRange(each, self._min_score) for each in self._inner.row_ranges(scan_results)]

    def preview(self, nbytes: int) -> Preview:
        preview = self._inner.preview(nbytes)
        return replace(preview, parts=[_judged(rows, self._min_score) for rows in preview.parts])
