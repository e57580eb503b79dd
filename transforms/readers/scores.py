"""Dropping the rows of a table whose score is too low, as they are read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow
import pyarrow.compute

from transforms.core.arrow import column_to_arrow
from transforms.core.errors import InputError
from transforms.core.ragged import Ragged
from transforms.core.table import Table
from transforms.readers.fields import SCORE
from transforms.readers.source import Rows
from transforms.readers.wrapping import RowFunction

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


@dataclass(frozen=True)
class MinScore(RowFunction):
    """Marks the rows whose score is too low or is no number. No later stage sees the scores."""

    least: float

    def paths(self, read: Mapping[str, str]) -> dict[str, str]:
        if SCORE not in read:
            raise InputError(
                f"{next(iter(read.values()))} has no fields, so --score_field cannot be one of them. "
                "Join the text and the scores into a table, as `paste` does, and give that as --input."
            )
        return {side: path for side, path in read.items() if side != SCORE}

    def inputs(self, sides: Sequence[str]) -> list[str]:
        return [*sides, SCORE]

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        columns, faults = dict(rows.text.columns), dict(rows.faults)
        with np.errstate(over="ignore"):
            scores = parse_scores(columns.pop(SCORE)).astype(_PRECISION)
        is_faulty = np.logical_or.reduce([np.zeros(len(scores), bool), *faults.values()])
        faults["malformed"] = faults.get("malformed", False) | (np.isnan(scores) & ~is_faulty)
        faults["low_score"] = (scores < _PRECISION(self.least)) & ~is_faulty
        yield replace(rows, text=Table(columns), faults=faults)
