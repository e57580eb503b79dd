"""Rewriting whole rows by a user's function, and choosing the fields among those of the new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from transforms.readers.choosing.choice import choose_fields
from transforms.readers.choosing.columns import SAMPLED_ROWS, Outline, titles_of
from transforms.readers.choosing.json_columns import json_outline
from transforms.readers.description import Description
from transforms.readers.fields import ROW, Fields, RewriteRows
from transforms.readers.source import Rows, Source
from transforms.readers.tables.cells import Faulty, Record, rows_of_batch
from transforms.readers.tables.python_rows import plain
from transforms.readers.tables.whole_rows import row_dicts
from transforms.readers.wrapping import RowFunction

_SAMPLED_BYTES = 1 << 16
_BATCH_ROWS = 4096  # Python's objects are large.


class Rewritten(RowFunction):
    """Makes the sides of a source that gives whole rows. Nothing of a row's earlier text goes on."""

    def __init__(
        self, source: Source, outline: Outline | None, fields: Fields, rewrite: RewriteRows, path: str
    ) -> None:
        self._rewrite, self._path = rewrite, path
        parts = (rows.take(slice(SAMPLED_ROWS)) for rows in source.preview(_SAMPLED_BYTES).parts)
        new_rows = (row for rows in parts for row in self._new_rows(rows).values())
        sample = list(islice(new_rows, SAMPLED_ROWS)) or [_stand_in(fields)]
        found = _knowing(outline or Outline([]), json_outline(sample, fields))
        self._choice = choose_fields(found, replace(fields, rewrite_rows=None), path, source.description.format)
        self.findings = self._choice.findings

    def paths(self, read: Mapping[str, str]) -> dict[str, str]:
        return {side: read.get(side, self._path) for side in self._choice.sides if side != ROW}

    def described(self, description: Description) -> Description:
        own = self._choice.description
        sides = list(self.paths({}))
        return replace(own, sides=sides, header_row=description.header_row, is_aligned=description.is_aligned)

    def __call__(self, rows: Rows, sides: Sequence[str]) -> Iterator[Rows]:
        for first in range(0, len(rows.lines), _BATCH_ROWS):
            yield rows_of_batch(list(self._records(rows.take(slice(first, first + _BATCH_ROWS)))), self._choice.sides)

    def _records(self, rows: Rows) -> Iterator[Record]:
        new_rows, blank = self._new_rows(rows), [None] * len(self._choice.sides)
        for place, line in enumerate(rows.lines.tolist()):
            if place in new_rows:
                yield line, self._choice.cells(new_rows[place])
            else:
                yield line, Faulty(blank, min(reason for reason, mask in rows.faults.items() if mask[place]))

    def _new_rows(self, rows: Rows) -> dict[int, Any]:
        """Return what each sound row becomes, by its place."""
        (places,) = (~rows.is_faulty).nonzero()
        if not len(places):
            return {}
        lines = rows.lines[places]
        new_rows = self._rewrite(row_dicts(rows.text[ROW][places]), lambda at: f"{self._path}, line {lines[at]:,}")
        return dict(zip(places.tolist(), map(plain, new_rows), strict=True))


def _stand_in(fields: Fields) -> dict[str, str]:
    """Return a row with the expected fields, for a file that has none to show them."""
    expected = [fields.named[side] or side for side in fields.required]
    return dict.fromkeys(fields.earlier.columns if fields.earlier else expected, "")


def _knowing(before: Outline, after: Outline) -> Outline:
    """Return the outline of the new rows, with what the file declares about the fields that they have kept."""
    titles = map(str.strip, titles_of([column.name for column in before.columns]))
    by_title = dict(zip(titles, before.columns, strict=True))
    columns = []
    for new in after.columns:
        old = by_title.get(new.name, new)
        columns.append(replace(new, is_text=new.is_text and old.is_text, declared_language=old.declared_language))
    return replace(after, columns=columns, declared=before.declared)
