"""Dropped rows, and their lines of JSON.

Half of a corpus may be dropped, so the lines are built by column and no row gets a Python object.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow

from transforms.core.arrow import from_arrow
from transforms.core.hashing import hashes_of
from transforms.core.ragged import Ragged, joined
from transforms.kernels.decimal import write_decimals
from transforms.kernels.gather import copy_rows
from transforms.kernels.json_strings import write_json_strings

QUOTED_BYTES = 500
JOINED_ROWS = 100
PLACE_FIELDS = ("split", "file", "line", "reason", "row", "input")  # A reject starts with these.
Field: TypeAlias = str | np.ndarray | Ragged  # one text for all rows, whole numbers, or JSON for each row

REMOVED = "removed"  # the reason of a row that `remove` took out
_ESCAPED = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def as_json(value: Any) -> str:
    """Return JSON that grep can search in any script. What some readers take for a line end stays escaped.

    >>> print(as_json({"text": "Žluť\\u2028"}))
    {"text": "Žluť\\u2028"}
    """
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


@dataclass(frozen=True, eq=False)
class Rejects:
    """Rows that were dropped for one reason."""

    reason: str
    side: str | None
    rows: np.ndarray
    fields: Mapping[str, Field]

    def pieces(self) -> Iterator[Ragged]:
        """Yield the pieces of the rows' lines of JSON, from left to right."""
        between = "{"
        for name, field in self.fields.items():
            if isinstance(field, str):
                between += f"{as_json(name)}: {as_json(field)}, "
            else:
                yield _in_each_row(f"{between}{as_json(name)}: ", len(self.rows))
                yield field if isinstance(field, Ragged) else Ragged(*write_decimals(np.asarray(field, np.int64)))
                between = ", "
        yield _in_each_row(between[:-2] + "}\n", len(self.rows))

    def parsed(self, places: np.ndarray) -> list[dict[str, Any]]:
        """Return a few of the rejects as their lines of JSON give them."""
        return list(map(json.loads, joined(list(self._take(places).pieces())).strings()))

    def with_runs_joined(self) -> list["Rejects"]:
        """Return the rejects with one line for each long run of equal rows. It has their number as `rows`."""
        if len(self.rows) < JOINED_ROWS:
            return [self]
        goes_on = np.diff(self.rows) == 1
        for name, field in self.fields.items():
            if isinstance(field, Ragged):
                goes_on &= ~np.diff(hashes_of(field), axis=0).any(axis=1)
            elif not isinstance(field, str):
                goes_on &= np.diff(field) == (name != "input")  # The row and the line count on.
        starts = np.flatnonzero(np.r_[True, ~goes_on])
        sizes = np.diff(starts, append=len(self.rows))
        is_long = sizes >= JOINED_ROWS
        if not is_long.any():
            return [self]
        single = self._take(np.flatnonzero(np.repeat(~is_long, sizes)))
        return [single, self._take(starts[is_long], rows=sizes[is_long])]

    def _take(self, kept: np.ndarray, **more: Field) -> "Rejects":
        fields = {name: field if isinstance(field, str) else field[kept] for name, field in self.fields.items()}
        return Rejects(self.reason, self.side, self.rows[kept], fields | more)


def _in_each_row(text: str, rows: int) -> Ragged:
    return Ragged.of_text([text])[np.zeros(rows, np.int64)]


def numbers_field(columns: Mapping[str, np.ndarray]) -> Field:
    """Return a field that holds an object of finite numbers for each row.

    >>> numbers_field({"a": np.float32([0.1]), "b": np.float32([2])}).strings()
    ['{"a": 0.1, "b": 2}']
    """
    pieces: list[Ragged] = []
    for name, numbers in columns.items():
        opening = _in_each_row(f"{', ' if pieces else '{'}{as_json(name)}: ", len(numbers))
        pieces += [opening, from_arrow(pyarrow.array(numbers).cast(pyarrow.string()))]
    return joined(pieces).wrap(end=ord("}"))


def choice_field(texts: Sequence[str], choices: np.ndarray) -> Field:
    """Return a field that holds `texts[choice]` for each row."""
    used = np.flatnonzero(np.bincount(choices))
    if len(used) == 1:
        return texts[used[0]]
    return Ragged.of_text(as_json(texts[choice]) for choice in used.tolist())[used.searchsorted(choices)]


def quoted_field(text: Ragged) -> Field:
    """Return a field that holds the start of each row's text."""
    start = text.cut(QUOTED_BYTES)
    return Ragged.from_lengths(*write_json_strings(start.values, start.starts, start.stops))


def in_input_order(all_rejects: Sequence[Rejects]) -> memoryview:
    """Return the lines of JSON of all rejects, in the order of their rows."""
    pieces = [list(rejects.pieces()) for rejects in all_rejects]
    order = np.argsort(np.concatenate([rejects.rows for rejects in all_rejects]), kind="stable")
    lengths = np.concatenate([sum(piece.lengths for piece in each) for each in pieces])
    lines = Ragged.from_lengths(np.empty(lengths.sum(), np.uint8), lengths[order])
    starts = np.empty_like(order)
    starts[order] = lines.starts
    for each, places in zip(pieces, np.split(starts, np.cumsum([len(each[0]) for each in pieces])), strict=False):
        for piece in each:
            copy_rows(piece.values, piece.starts, piece.stops, lines.values, places)
            places += piece.lengths
    return lines.values.data
