"""Rows whose cells may stand in quotes, between commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

from transforms.core.errors import InputError
from transforms.readers import streams
from transforms.readers.cells import Record
from transforms.readers.fields import Fields
from transforms.readers.layout import Layout, commonest_width, width_of
from transforms.readers.lines import MAX_LINE_BYTES
from transforms.readers.records import Feed, RecordSource
from transforms.readers.streams import head_text

QUOTED_CELL = r'"(?:[^"]|"")*+"'


class Csv(RecordSource):
    endings: ClassVar[tuple[str, ...]] = ("csv",)
    marks = ",;\t|"

    def find_sides(self, fields: Fields) -> list[str]:
        csv.field_size_limit(MAX_LINE_BYTES)
        head = head_text(self.file, self.encoding)
        hint = re.match(r"sep=([,;\t|])\r?\n", head)  # Excel's
        self._mark = hint[1] if hint else max(self.marks, key=lambda mark: _evenness(_first_rows(head, mark)))
        self._spaced = _is_spaced(head, self._mark)
        rows = _first_rows(head, self._mark)
        self._layout = Layout([[], *rows[1:]] if hint else rows, fields, self.file.path)
        self._skipped = int(bool(hint)) if self._layout.header is None else self._layout.header + 1
        return list(self._layout.columns)

    def records(self, feed: Feed) -> Iterator[Record]:
        csv.field_size_limit(MAX_LINE_BYTES)
        text = streams.as_text_file(feed.chunks())
        reader = csv.reader(
            iter(lambda: text.readline(MAX_LINE_BYTES + 2), ""),
            delimiter=self._mark,
            strict=True,
            skipinitialspace=self._spaced,
        )
        wanted, line, number = list(self._layout.columns.values()), 1, 0
        while True:
            try:
                cells = next(reader, None)
            except csv.Error as error:
                if reader.line_num > line or "expected after" not in str(error):
                    raise InputError(
                        f"{self.file.path}, line {line:,}: a quote is not closed properly, "
                        f"or a cell is too long ({error}). "
                        'Put a cell that holds quotes in quotes, and double them as "".'
                    ) from None
                yield line, None
            else:
                if cells is None:
                    return
                if number >= self._skipped and width_of(cells):
                    fits = max(wanted) < len(cells) and width_of(cells) <= self._layout.width
                    yield line, [cells[n] for n in wanted] if fits else None
            feed.note_row(reader.line_num)
            line, number = reader.line_num + 1, number + 1


def _is_spaced(head: str, mark: str) -> bool:
    """Whether every cell stands after a space, as in `a, "b"`."""
    followers = re.findall(rf"{re.escape(mark)}+([^{mark}\r\n])", re.sub(QUOTED_CELL, "x", head))
    return set(followers) == {" "}


def _first_rows(head: str, mark: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head, newline=""), delimiter=mark, skipinitialspace=_is_spaced(head, mark))
    return list(islice(rows, 500))


def _evenness(rows: list[list[str]]) -> tuple[bool, int]:
    width = commonest_width(rows)
    return width > 1, sum(width_of(cells) == width for cells in rows)
