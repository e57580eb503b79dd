"""Reading the scores that a table has for its rows."""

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
class Scores(RowFunction):
    """Turns each side that holds a score into a column of numbers. A row that has no number there is malformed."""

    names: Mapping[str, str]  # the field of each side, as the user named it

    def paths(self, read: Mapping[str, str]) -> dict[str, str]:
        if not read.keys() >= self.names.keys():
            raise InputError(
                f"{next(iter(read.values()))} has no fields, so --score_field cannot be one of them. "
                "Join the text and the scores into a table, as `paste` does, and give that as --input. "
                "If it is a table already, name its format with --format."
            )
        return {side: path for side, path in read.items() if side not in self.names}

    def inputs(self, sides: Sequence[str]) -> list[str]:
        return [*sides, *self.names]

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        columns = dict(rows.text.columns)
        with np.errstate(over="ignore"):
            scores = {f"{SCORE}/{name}": parse_scores(columns.pop(side)) for side, name in self.names.items()}
            scores = {name: numbers.astype(_PRECISION) for name, numbers in scores.items()}
        lacks_one = np.isnan(list(scores.values())).any(axis=0) & ~rows.is_faulty
        faults = {**rows.faults, "malformed": rows.faults.get("malformed", False) | lacks_one}
        yield replace(rows, text=Table(columns | scores), faults=faults)
